package deliver

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/metrics"
)

// repair undoes drift, ever more slowly if it keeps coming back.
func (p *pass) repair(ctx context.Context, t target, s plan.Situation, current *unstructured.Unstructured) (plan.Outcome, error) {
	remembered, now := p.memory(t.ref), time.Now()
	if at := remembered.repairAt(now); at.After(now) {
		p.retry(at)
		return plan.Outcome{
			Ref: t.ref, State: plan.Failed, Reason: plan.ReasonContested,
			Message: "keeps being changed in the member, so repairs are slowed down; stop what changes it, or list the field in spec.ignoreFields",
		}, nil
	}
	outcome, err := p.write(ctx, t, s, current)
	if err == nil && outcome.State != plan.Failed {
		remembered.repaired(time.Now())
		metrics.DriftRepaired()
		p.log.Info("Undid a change in the member", "description", p.description.Name, "object", t.ref.String())
		p.shared.Lock()
		defer p.shared.Unlock()
		p.drift = &appsapi.Drift{ObjectRef: t.ref, Time: metav1.NewTime(now).Rfc3339Copy()}
	}
	return outcome, err
}

// write applies an object, which is absent if current is nil.
func (p *pass) write(ctx context.Context, t target, s plan.Situation, current *unstructured.Unstructured) (plan.Outcome, error) {
	rendered, err := p.content(t)
	if err != nil {
		return plan.Outcome{}, err
	}
	template := &unstructured.Unstructured{Object: rendered}
	steered, err := p.steer(ctx, t, s.Live)
	if err != nil {
		return plan.Outcome{}, err
	}
	if !steered {
		outcome := plan.HealthOf(t.ref, s.Live)
		outcome.State, outcome.Reason, outcome.Message = plan.Waiting, plan.ReasonInProgress, "is scaled down once the member has seen which pods are to go"
		return outcome, nil
	}
	if current == nil || current.GetUID() != s.Entry.UID {
		if err := p.intend(ctx, t.ref); err != nil {
			return plan.Outcome{}, err
		}
	}
	if t.object.Replace && current != nil && s.Entry.Holds() && s.Entry.Digest != t.object.Digest {
		if replaced, err := p.client.replace(ctx, t.kind, p.body(t, template, current, s.Autoscaled), current); err == nil {
			current = replaced
		} else if len(plan.ImmutableFields(t.ref, err)) == 0 { // the apply shows what is to be done about those
			return plan.Outcome{}, err
		}
	}
	applied, err := p.client.apply(ctx, t.kind, p.body(t, template, current, s.Autoscaled), current)
	// A namespace that has a template is never made without it: its labels may be what confines its pods.
	if lacksNamespace(err) && p.wanted.Find(appsapi.ObjectRef{Kind: plan.NamespaceKind.Kind, Name: t.ref.Namespace}) == nil {
		if err = p.client.createNamespace(ctx, t.ref.Namespace, p.owner); err == nil {
			applied, err = p.client.apply(ctx, t.kind, p.body(t, template, current, s.Autoscaled), current)
		}
	}
	if fields := plan.ImmutableFields(t.ref, err); len(fields) > 0 && current != nil {
		return p.recreate(ctx, t, template, current, fields)
	}
	if err == nil && t.object.Release.Name != "" {
		err = p.client.dropHelmsClaims(ctx, t.kind, applied)
	}
	if err != nil {
		return plan.Outcome{}, err
	}
	live, err := p.observe(t, applied)
	if err != nil {
		return plan.Outcome{}, err
	}
	entry := unowned(p.entry(t.ref))
	entry.UID, entry.Generation, entry.Fields, entry.Expires = live.UID, live.Generation, live.Fields, live.Expires
	entry.Digest, entry.Ignored = t.object.Digest, t.object.Ignored
	if replicas := plan.ReplicasOf(template.Object, t.kind.replicas); replicas != nil && (t.object.Divided || !plan.Ignores(t.object.Ignored, t.kind.replicas)) {
		// Admission may have changed the count, and would do so again.
		if entry.Replicas = live.Replicas; s.Autoscaled {
			entry.Replicas = replicas
		}
	}
	p.setEntry(entry)
	p.log.V(1).Info("Applied", "description", p.description.Name, "object", t.ref.String())
	return plan.HealthOf(t.ref, live), nil
}

func (p *pass) body(t target, template, current *unstructured.Unstructured, autoscaled bool) *unstructured.Unstructured {
	body := template.DeepCopy()
	body.SetNamespace(t.ref.Namespace)
	if current != nil {
		pointers := plan.IgnoredPointers(t.ref, p.description.Spec.IgnoreFields)
		if autoscaled {
			pointers = append(slices.Clip(pointers), t.kind.replicas)
		}
		plan.Preserve(body, current, pointers)
		if t.share != nil {
			_ = plan.Overlay(body.Object, t.share) // it beats ignoreFields, and the template has shown that it has a place
		}
	}
	plan.Mark(body, p.owner)
	return body
}

// recreate deals with an update that was refused for fields which may be immutable.
func (p *pass) recreate(ctx context.Context, t target, template, current *unstructured.Unstructured, fields []string) (plan.Outcome, error) {
	if err := p.client.validate(ctx, t.kind, p.body(t, template, nil, false)); err != nil {
		return plan.Outcome{}, err
	}
	if !t.object.Recreate {
		return plan.Outcome{
			Ref: t.ref, State: plan.Failed, Reason: plan.ReasonImmutable,
			Message: fmt.Sprintf(`%s cannot be changed; undo the change, or annotate the template %s: "true" to have the object deleted and made again`,
				strings.Join(fields, ", "), appsapi.AnnotationRecreate),
		}, nil
	}
	if err := p.intend(ctx, t.ref); err != nil {
		return plan.Outcome{}, err
	}
	if err := p.client.delete(ctx, t.kind, current); err != nil {
		return plan.Outcome{}, err
	}
	p.log.Info("Deleted, to change immutable fields", "description", p.description.Name, "object", t.ref.String(), "fields", fields)
	return plan.Outcome{}, errRestless
}
