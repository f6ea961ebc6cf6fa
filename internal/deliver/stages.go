package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
)

// Discovery lags behind a definition that is established. It is given this many tries.
const discoveryTries = 7

// target is a wanted object whose kind the member serves.
type target struct {
	object *plan.Object
	ref    appsapi.ObjectRef
	kind   kind
	// share is nil unless the object is divided.
	share *appsapi.Share
}

// content reads an object from the payload, or from its release's manifest.
func (p *pass) content(t target) (map[string]any, error) {
	objects, err := p.sources[t.object.Release]()
	if err != nil {
		return nil, err
	}
	return objects[t.object.Position], nil
}

// applyAll returns an outcome for each wanted object.
func (p *pass) applyAll(ctx context.Context) ([]plan.Outcome, error) {
	stages, unresolved := p.resolve(ctx)
	if err := p.saveInventory(ctx); err != nil {
		return nil, err
	}
	var outcomes []plan.Outcome
	awaitsDefinition := p.comingRelease() != nil
	for stage, targets := range stages {
		outcomes = append(outcomes, inParallel(targets, func(t target) plan.Outcome {
			if plan.Stage(stage) == plan.StageAdmission && awaitsDefinition && p.entry(t.ref).UID == "" {
				return plan.Outcome{Ref: t.ref, State: plan.Waiting, Reason: plan.ReasonInProgress, Message: "is applied after the charts and custom resources"}
			}
			return p.deliver(ctx, t)
		})...)
		if plan.Stage(stage) != plan.StageDefinitions {
			continue
		}
		for i, outcome := range unresolved {
			if definition, coming := p.comingDefinition(outcome, outcomes); coming {
				awaitsDefinition = true
				unresolved[i] = plan.Outcome{Ref: outcome.Ref, State: plan.Waiting, Reason: plan.ReasonInProgress, Message: "waits for " + definition.String()}
			} else if bringer := p.busyRelease(); bringer != nil && outcome.Reason == plan.ReasonUnknownKind {
				unresolved[i] = plan.Outcome{Ref: outcome.Ref, State: plan.Waiting, Reason: plan.ReasonInProgress, Message: "waits for " + bringer.ref.String() + ", which may define its kind"}
			}
		}
	}
	return append(outcomes, unresolved...), nil
}

// resolve finds each object's kind, and lists the object in the inventory.
func (p *pass) resolve(ctx context.Context) (stages [plan.Stages][]target, unresolved []plan.Outcome) {
	failures := map[schema.GroupVersionKind]error{}
	for i := range p.wanted.Objects {
		t := target{object: &p.wanted.Objects[i]}
		written := t.object.Ref
		gvk := plan.KindOf(written).WithVersion(t.object.Version)
		find := func() (plan.Outcome, bool) {
			if failures[gvk] == nil {
				t.kind, failures[gvk] = p.discovery.find(ctx, gvk)
			}
			if err := failures[gvk]; err != nil {
				return failure(written, gvk, err), true
			}
			return plan.Outcome{}, false
		}
		if known, ok := p.discovery.known.Load(gvk); ok {
			t.kind = known.(kind)
		} else if outcome := p.withBackoff(written, t.object.Digest, nil, find); outcome.State != plan.Ready {
			unresolved = append(unresolved, outcome)
			continue
		}
		t.ref = plan.Scope(written, t.kind.namespaced)
		if p.wanted.Find(t.ref) != t.object {
			unresolved = append(unresolved, plan.Outcome{
				Ref: written, State: plan.Failed, Reason: plan.ReasonClash,
				Message: fmt.Sprintf("is a second template for the member's %s; delete one of them", t.ref),
			})
			continue
		}
		t.share = plan.ShareOf(p.description.Spec.Shares, written)
		p.state.entries.List(t.ref, t.object)
		p.use(ctx, watchKey{t.kind, deliveredObjects})
		stage := plan.StageOf(t.ref)
		stages[stage] = append(stages[stage], t)
	}
	return stages, unresolved
}

func failure(ref appsapi.ObjectRef, gvk schema.GroupVersionKind, err error) plan.Outcome {
	if !errors.Is(err, errNotServed) {
		return plan.Failure(ref, err)
	}
	return plan.Outcome{
		Ref: ref, State: plan.Failed, Reason: plan.ReasonUnknownKind,
		Message: fmt.Sprintf("the member does not serve %s in %s; deliver its CustomResourceDefinition, or use a version that is served", gvk.Kind, gvk.GroupVersion()),
	}
}

// comingDefinition returns the Description's own definition of an unknown kind, while there is hope for it.
func (p *pass) comingDefinition(unknown plan.Outcome, definitions []plan.Outcome) (appsapi.ObjectRef, bool) {
	i := slices.IndexFunc(definitions, func(o plan.Outcome) bool { return p.wanted.Find(o.Ref).Defines == plan.KindOf(unknown.Ref) })
	if i < 0 || unknown.Reason != plan.ReasonUnknownKind {
		return appsapi.ObjectRef{}, false
	}
	state := definitions[i].State
	return definitions[i].Ref, state == plan.Waiting || state == plan.Ready && p.memory(unknown.Ref).failures < discoveryTries
}
