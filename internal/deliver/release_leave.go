package deliver

import (
	"context"
	"maps"
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
)

// leaveRelease deals with a release that has left the Description. Its outcome is Ready once it is gone, kept or somebody else's.
func (p *pass) leaveRelease(ctx context.Context, v *releaseVisit) error {
	entry, last := p.entry(v.ref), v.history.last
	if p.ownClaim().Retains(entry.Helm.Chart) {
		return nil
	}
	if last == nil || last.Owner != plan.OwnerLabel(p.owner) {
		if last != nil && last.Owner == "" {
			p.dropObjectsOf(v.ref)
		}
		v.held = false
		// The heir may have labelled it first.
		claims, err := p.claims(ctx, func(string) bool { return true })
		if err != nil {
			return err
		}
		if v.heir, _ = plan.Heir(v.ref, claims); last == nil {
			v.heir = ""
		}
		if !p.hasObjectsOf(v.ref) || v.heir == "" {
			p.dropEntry(v.ref)
			delete(p.state.releases, v.ref)
		} else {
			p.retry(time.Now().Add(time.Second)) // its entry goes after its objects
		}
		return nil
	}
	if entry.Kept {
		return nil
	}
	claims, err := p.claims(ctx, func(string) bool { return true })
	if err != nil {
		return err
	}
	if err := p.list(ctx, v.history.manifest.index); err != nil {
		return err
	}
	switch heir, ready := plan.Heir(v.ref, claims); {
	case heir != "" && !ready:
		v.waits("stays until Subscription %s is ready to own it", heir)
	case heir != "":
		v.heir, v.held = heir, false
		v.waits("goes to Subscription %s", heir)
		p.retry(time.Now())
		return p.labelRelease(ctx, v, heir)
	case p.description.Spec.PreserveOnDeletion || plan.Spared(v.ref, entry.Prune):
		p.dropObjectsOf(v.ref)
		p.setEntry(plan.Entry{ObjectRef: v.ref, UID: v.history.uid, Kept: true})
	case !p.backsOff(v):
		v.waits("is being uninstalled")
		v.start = func(ctx context.Context) { p.startRemoval(ctx, v, entry.Helm) }
	}
	return nil
}

func (p *pass) hasObjectsOf(release appsapi.ObjectRef) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.state.entries)), func(entry plan.Entry) bool { return entry.Release == release })
}

func (p *pass) dropObjectsOf(release appsapi.ObjectRef) {
	maps.DeleteFunc(p.state.entries, func(_ appsapi.ObjectRef, entry plan.Entry) bool { return entry.Release == release })
}
