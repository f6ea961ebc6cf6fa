package deliver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// finalizerGrace is how long workloads outlive a custom resource whose finalizer they may have to run.
const finalizerGrace = 5 * time.Minute

// listUnrecorded begins a removal by adding what the payload has and the inventory lacks, as after the loss
// of the inventory. Such an object is deleted only if it names this Subscription as its owner.
func (p *pass) listUnrecorded(ctx context.Context, read func() (*delivery, error)) error {
	if p.state.generation == p.description.Generation && p.state.failures == 0 {
		return nil
	}
	index, err := p.index(p.description, read)
	if err != nil {
		p.log.V(1).Info("Removing by the inventory alone", "description", p.description.Name, "error", err.Error())
		return nil
	}
	for _, release := range index.Releases {
		if _, listed := p.state.entries[release.Ref]; !listed {
			p.state.entries.ListRelease(&release, "")
		}
	}
	return p.list(ctx, index)
}

// list adds to the inventory the objects that it lacks, without writing to them.
func (p *pass) list(ctx context.Context, index *plan.Index) error {
	for _, object := range index.Objects {
		if _, listed := p.state.entries[object.Ref]; listed {
			continue
		}
		k, err := p.discovery.findAnyVersion(ctx, plan.KindOf(object.Ref).WithVersion(object.Version))
		if errors.Is(err, errNotServed) {
			continue
		}
		if err != nil {
			return err
		}
		ref := plan.Scope(object.Ref, k.namespaced)
		if _, listed := p.state.entries[ref]; !listed {
			p.state.entries[ref] = plan.Entry{ObjectRef: ref, Version: object.Version, Prune: object.Prune, Release: object.Release}
		}
	}
	return nil
}

func (p *pass) ownClaim() plan.Claim { return plan.Claim{Spec: &p.description.Spec, Index: p.wanted} }

// pruneAll returns an outcome for each object that left the Description and is not dealt with yet.
func (p *pass) pruneAll(ctx context.Context, wanted []plan.Outcome) (departing []plan.Outcome) {
	var stages [plan.Stages][]plan.Entry
	own := p.ownClaim()
	inventory := maps.Clone(p.state.entries)
	for ref, entry := range inventory {
		release := p.releaseOf(entry)
		held := plan.KindOf(ref) == plan.ReleaseKind || release != nil && release.held && release.objects == nil
		if _, stays := own.Wants(ref); !stays && !held && !own.Retains(ref) {
			stages[plan.StageOf(ref)] = append(stages[plan.StageOf(ref)], entry)
		}
	}
	// A release that is being uninstalled needs its namespace, unless that is one of its own objects.
	var leaving []plan.Outcome
	for _, v := range p.releases {
		if v.wanted == nil && v.outcome.State != plan.Ready {
			leaving = append(leaving, v.outcome)
		}
	}
	var finalizing *appsapi.ObjectRef
	for stage, entries := range slices.Backward(stages[:]) {
		outcomes := inParallel(entries, func(entry plan.Entry) plan.Outcome {
			if replacement, failed := plan.Replacement(entry.ObjectRef, wanted, inventory); failed && !entry.Kept {
				return postponed(entry.ObjectRef, "%s, which may replace it, has been created", replacement)
			}
			if coming := p.comingRelease(); coming != nil && p.releaseOf(entry) == nil && !entry.Kept {
				return postponed(entry.ObjectRef, "%s, which may replace it, has been deployed", coming.ref)
			}
			if finalizing != nil && !entry.Kept {
				return postponed(entry.ObjectRef, "%s is gone", *finalizing)
			}
			return p.prune(ctx, entry, slices.Concat(departing, leaving))
		})
		outcomes = slices.DeleteFunc(outcomes, func(o plan.Outcome) bool { return o.State == plan.Ready })
		slices.SortFunc(outcomes, func(a, b plan.Outcome) int { return fleet.CompareRefs(a.Ref, b.Ref) })
		departing = append(departing, outcomes...)
		if plan.Stage(stage) == plan.StageCustom && len(stages[plan.StageWorkloads]) > 0 {
			finalizing = p.firstFinalizing(outcomes)
		}
	}
	return departing
}

func (p *pass) firstFinalizing(outcomes []plan.Outcome) *appsapi.ObjectRef {
	for _, outcome := range outcomes {
		if until := outcome.Deleted.Add(finalizerGrace); time.Now().Before(until) {
			p.retry(until)
			return &outcome.Ref
		}
	}
	return nil
}

func postponed(ref appsapi.ObjectRef, condition string, args ...any) plan.Outcome {
	return plan.Outcome{Ref: ref, State: plan.Waiting, Reason: plan.ReasonInProgress, Message: "stays until " + fmt.Sprintf(condition, args...)}
}

// prune returns a Ready outcome once the object is gone, kept or somebody else's.
// later holds the objects of later stages that are not dealt with yet.
func (p *pass) prune(ctx context.Context, entry plan.Entry, later []plan.Outcome) plan.Outcome {
	ref := entry.ObjectRef
	gvk := plan.KindOf(ref).WithVersion(entry.Version)
	var seen *plan.Live
	k, err := p.discovery.findAnyVersion(ctx, gvk)
	if err == nil {
		seen = p.seen(ctx, k, ref)
	}
	if entry.Kept && (err != nil && !errors.Is(err, errNotServed) || seen != nil && seen.UID == entry.UID && seen.Owner == p.owner) {
		return plan.Outcome{}
	}
	return p.withBackoff(ref, "", seen, func() (plan.Outcome, bool) {
		if errors.Is(err, errNotServed) {
			p.dropEntry(ref)
			return plan.Outcome{}, false
		}
		var outcome plan.Outcome
		if err == nil {
			defer p.objectLocks.lock(ref)()
			err = untilStill(func() (err error) {
				outcome, err = p.depart(ctx, k, entry, later)
				return err
			})
		}
		if errors.Is(err, errNotServed) {
			// Discovery was out of date. Another version may still be served.
			p.discovery.forget(k)
			return postponed(ref, "its kind has been looked up again"), true
		}
		if err != nil {
			outcome = plan.Failure(ref, err)
			outcome.Message = "cannot be removed: " + outcome.Message
			return outcome, true
		}
		if outcome.State != plan.Ready {
			p.retry(time.Now().Add(maxRetryDelay)) // no event comes from an object that has lost its label
		}
		return outcome, false
	})
}

func (p *pass) dropEntry(ref appsapi.ObjectRef) {
	p.shared.Lock()
	defer p.shared.Unlock()
	delete(p.state.entries, ref)
}

func (p *pass) depart(ctx context.Context, k kind, entry plan.Entry, later []plan.Outcome) (plan.Outcome, error) {
	ref := entry.ObjectRef
	if err := p.reprieve(ctx, ref, nil); err != nil {
		return plan.Outcome{}, err
	}
	current, err := p.client.get(ctx, k, ref)
	if err != nil {
		return plan.Outcome{}, err
	}
	d := plan.Departure{Owner: p.owner, Preserve: p.description.Spec.PreserveOnDeletion, Entry: entry}
	if current != nil {
		_, d.Live = k.observe(current)
	}
	var claims []plan.Claim
	if d.Ours() {
		if claims, err = p.claims(ctx, func(string) bool { return true }); err != nil {
			return plan.Outcome{}, err
		}
	}
	heir, heirReady := plan.Heir(ref, claims)
	if release := p.releaseOf(entry); release != nil && release.heir != "" {
		heir, heirReady = release.heir, true
	}
	d.Wanted = heir != ""
	if plan.DecideFate(d) == plan.Delete && plan.StageOf(ref) == plan.StageDefinitions {
		inside := func(other appsapi.ObjectRef) bool { return plan.Contains(ref, d.Live.Defines, other) }
		if d.Occupied, err = p.occupied(ctx, ref, inside, claims); err != nil {
			return plan.Outcome{}, err
		}
		if i := slices.IndexFunc(later, func(o plan.Outcome) bool { return inside(o.Ref) && o.Ref != entry.Release }); i >= 0 && !d.Occupied {
			return postponed(ref, "%s is gone", later[i].Ref), nil
		}
	}
	switch plan.DecideFate(d) {
	case plan.Forget:
		p.dropEntry(ref)
	case plan.HandOver:
		if !heirReady {
			return postponed(ref, "Subscription %s is ready to own it", heir), nil
		}
		return plan.Outcome{}, p.handOver(ctx, k, ref, current, heir)
	case plan.Keep:
		p.setEntry(plan.Entry{ObjectRef: ref, Version: entry.Version, UID: d.Live.UID, Kept: true})
	case plan.AwaitFinalizers:
		return plan.Deleting(ref, d.Live), nil
	case plan.Delete:
		if err := p.client.delete(ctx, k, current); err != nil {
			return plan.Outcome{}, err
		}
		p.log.V(1).Info("Deleted", "description", p.description.Name, "object", ref.String())
		return plan.Outcome{}, errRestless // only reading it again shows that it is gone
	}
	return plan.Outcome{}, nil
}

// handOver changes the owner in one write, so that at any moment exactly one Subscription is to delete the object.
func (p *pass) handOver(ctx context.Context, k kind, ref appsapi.ObjectRef, current *unstructured.Unstructured, heir string) error {
	if err := p.client.setOwner(ctx, k, current, heir); err != nil {
		return err
	}
	p.dropEntry(ref)
	return nil
}

// occupied tells whether a Namespace or CustomResourceDefinition holds an object that must stay.
func (p *pass) occupied(ctx context.Context, container appsapi.ObjectRef, inside func(appsapi.ObjectRef) bool, claims []plan.Claim) (bool, error) {
	own := p.ownClaim()
	p.shared.Lock()
	own.Inventory = maps.Clone(p.state.entries)
	p.shared.Unlock()
	// A release that waits for its next owner has its history in its namespace.
	if slices.ContainsFunc(p.releases, func(v *releaseVisit) bool {
		return v.wanted == nil && v.held && inside(v.ref) && p.ownClaim().Retains(own.Inventory[v.ref].Helm.Chart)
	}) {
		return true, nil
	}
	if own.Needs(inside) || slices.ContainsFunc(claims, func(c plan.Claim) bool { return c.Needs(inside) || c.WouldKeep(inside) }) {
		return true, nil
	}
	// What a vanished Description delivered keeps running.
	vanished := func(owner string) bool {
		return owner != p.owner && !slices.ContainsFunc(claims, func(c plan.Claim) bool { return c.Spec.Subscription.String() == owner })
	}
	if p.inventories.lists(vanished, inside) {
		return true, nil
	}
	if plan.KindOf(container) != plan.NamespaceKind {
		return false, nil
	}
	if found, err := p.client.holdsKeptClaim(ctx, container.Name); found || err != nil {
		return found, err
	}
	return p.client.hostsHub(ctx, container.Name)
}
