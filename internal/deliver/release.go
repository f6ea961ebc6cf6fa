package deliver

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/metrics"
)

// releaseState is what is remembered about one release between passes.
type releaseState struct {
	// history is nil when it has to be read.
	history   *history
	operation *operation
	// setback is a failure that made no revision, so that trying again is free.
	setback memory
	repairs memory
}

// releaseVisit is what one pass does about one release.
type releaseVisit struct {
	*releaseState
	ref appsapi.ObjectRef
	// wanted is nil for a release that has left the Description.
	wanted  *plan.Release
	outcome plan.Outcome
	// objects are delivered with the plain ones. While it is nil and held is set, those in the inventory are left as they are.
	objects *manifest
	held    bool
	// coming is set while the release is yet to bring its new objects.
	coming bool
	// heir takes the objects of a release that has left.
	heir string
	// request is what the operation waits for, and start what to begin once the inventory is saved.
	request *request
	start   func(context.Context)
}

func (v *releaseVisit) waits(format string, args ...any) {
	v.outcome = plan.Outcome{Ref: v.ref, State: plan.Waiting, Reason: plan.ReasonInProgress, Message: fmt.Sprintf(format, args...)}
}

// visitReleases decides about the wanted releases and those that have left, and adds their objects to the wanted ones.
func (p *pass) visitReleases(ctx context.Context) {
	refs := slices.Collect(maps.Keys(p.state.releases))
	for ref := range p.state.entries {
		if plan.KindOf(ref) == plan.ReleaseKind {
			refs = append(refs, ref)
		}
	}
	if p.wanted != nil {
		for _, release := range p.wanted.Releases {
			refs = append(refs, release.Ref)
		}
	}
	slices.SortFunc(refs, fleet.CompareRefs)
	for _, ref := range slices.Compact(refs) {
		if p.state.releases[ref] == nil {
			p.state.releases[ref] = &releaseState{}
		}
		v := &releaseVisit{releaseState: p.state.releases[ref], ref: ref, wanted: p.wanted.Release(ref), held: true}
		if err := p.visitRelease(ctx, v); err != nil {
			v.outcome, v.history, v.start = plan.Failure(ref, err), nil, nil
			v.objects, v.held, v.coming = nil, true, v.wanted != nil
			p.retry(time.Now().Add(retryDelay(v.setback.failures)))
			v.setback.failures++
		}
		p.releases = append(p.releases, v)
	}
	// An object that two releases have goes to the one that is being deployed.
	for _, fresh := range []bool{true, false} {
		for _, v := range p.releases {
			if v.objects != nil && v.wanted != nil && (v.request != nil) == fresh {
				p.wanted, p.sources[v.ref] = p.wanted.With(v.objects.index, v.wanted), v.objects.reader(ctx)
			}
		}
	}
}

func (p *pass) visitRelease(ctx context.Context, v *releaseVisit) error {
	attempt := ""
	if v.wanted != nil {
		attempt = v.wanted.Attempt(&p.description.Spec)
		p.state.entries.ListRelease(v.wanted, attempt)
	}
	watch := p.use(ctx, watchKey{secrets, plan.LabelReleaseOwner})
	if p.followOperation(v, attempt) {
		return nil
	}
	if other, busy := p.operations.Load(v.ref); busy {
		v.coming = v.wanted != nil
		v.waits("waits for Helm to finish with it for Subscription %s", other)
		p.retry(time.Now().Add(maxRetryDelay))
		return nil
	}
	if err := p.readHistory(ctx, v, watch); err != nil {
		return err
	}
	if v.wanted == nil {
		return p.leaveRelease(ctx, v)
	}
	return p.wantRelease(ctx, v, attempt)
}

func (p *pass) wantRelease(ctx context.Context, v *releaseVisit, attempt string) error {
	last, entry := v.history.last, p.entry(v.ref)
	s := plan.ReleaseSituation{Owner: p.owner, Adopt: p.description.Spec.Adopt, Release: v.wanted, Entry: entry, Last: last, Now: time.Now()}
	if last != nil && last.Owner != "" && last.Owner != plan.OwnerLabel(p.owner) {
		claims, err := p.claims(ctx, func(owner string) bool { return plan.OwnerLabel(owner) == last.Owner })
		if err != nil {
			return err
		}
		for _, claim := range claims {
			if key, wanted := claim.Wants(v.ref); wanted {
				s.Rival = &plan.Rival{Owner: claim.Spec.Subscription.String(), Digest: key}
			}
		}
	}
	step := plan.DecideRelease(s)
	if step.Claim {
		if err := p.labelRelease(ctx, v, p.owner); err != nil {
			return err
		}
	}
	if entry.Shared = s.Rival != nil; step.Mine {
		entry.UID = v.history.uid
	}
	if step.Outcome.State == plan.Ready {
		entry.Failure, entry.Helm.Attempt, entry.Helm.Failures, entry.Helm.FailedAt = "", "", 0, 0
	}
	p.setEntry(entry)
	v.outcome, v.coming = step.Outcome, step.Outcome.State != plan.Ready
	switch {
	case step.Follow:
		v.objects = v.history.manifest
	case step.Mine:
		if err := p.list(ctx, v.history.manifest.index); err != nil {
			return err
		}
	case step.Outcome.Reason == plan.ReasonNotOwned:
		p.dropObjectsOf(v.ref)
		p.retry(time.Now().Add(maxRetryDelay)) // no event comes from somebody else's release
	}
	if !step.Until.IsZero() {
		p.retry(step.Until)
	}
	if step.Deploy && !p.backsOff(v) && (!step.Drift || p.mayRepair(v)) {
		v.start = func(ctx context.Context) { p.startDeployment(ctx, v, attempt) }
	}
	return nil
}

func (p *pass) backsOff(v *releaseVisit) bool {
	if !v.setback.backingOff(p.circumstances(), time.Now()) {
		return false
	}
	v.outcome = v.setback.failure
	p.retry(v.setback.retryAt)
	return true
}

// mayRepair slows down a fight with another Helm controller.
func (p *pass) mayRepair(v *releaseVisit) bool {
	now := time.Now()
	if at := v.repairs.repairAt(now); at.After(now) {
		p.retry(at)
		v.outcome = plan.Outcome{Ref: v.ref, State: plan.Failed, Reason: plan.ReasonContested, Message: "keeps being changed with Helm in the member, so repairs are slowed down; stop what changes it"}
		return false
	}
	v.repairs.repaired(now)
	metrics.DriftRepaired()
	p.log.Info("Undoing a change of a release in the member", "description", p.description.Name, "object", v.ref.String())
	p.drift = &appsapi.Drift{ObjectRef: v.ref, Time: metav1.NewTime(now).Rfc3339Copy()}
	return true
}

// labelRelease changes the owner without a new revision. It fails if the last one is no longer as it was read.
func (p *pass) labelRelease(ctx context.Context, v *releaseVisit, owner string) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"resourceVersion": v.history.version, "labels": map[string]string{plan.LabelReleaseOwner: plan.OwnerLabel(owner)},
	}})
	if err != nil {
		return err
	}
	v.history.stale = true
	_, err = p.client.core.Secrets(v.ref.Namespace).Patch(ctx, v.history.last.Secret, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: plan.FieldManager})
	return err
}

// releaseOf returns the visit of the release that an object belongs to, or nil.
func (p *pass) releaseOf(entry plan.Entry) *releaseVisit {
	if i := slices.IndexFunc(p.releases, func(v *releaseVisit) bool { return v.ref == entry.Release }); i >= 0 {
		return p.releases[i]
	}
	return nil
}

// comingRelease returns a release that may yet bring an object, or nil.
func (p *pass) comingRelease() *releaseVisit {
	if i := slices.IndexFunc(p.releases, func(v *releaseVisit) bool { return v.coming }); i >= 0 {
		return p.releases[i]
	}
	return nil
}

// busyRelease returns a wanted release that is being deployed, or nil.
func (p *pass) busyRelease() *releaseVisit {
	if i := slices.IndexFunc(p.releases, func(v *releaseVisit) bool { return v.wanted != nil && v.outcome.State == plan.Waiting }); i >= 0 {
		return p.releases[i]
	}
	return nil
}

// reportReleases answers the operations that wait for this pass, and adds each release's own outcome.
func (p *pass) reportReleases(report *plan.Report) {
	for _, v := range p.releases {
		if v.request != nil {
			v.request.answer(plan.Handed(
				slices.DeleteFunc(slices.Clone(report.Wanted), func(o plan.Outcome) bool { return p.wanted.Find(o.Ref).Release != v.ref }),
				slices.DeleteFunc(slices.Clone(report.Departing), func(o plan.Outcome) bool { return p.entry(o.Ref).Release != v.ref }),
			))
		}
	}
	coming := p.comingRelease()
	for _, v := range p.releases {
		if v.wanted == nil && v.start != nil && coming != nil {
			v.start, v.outcome = nil, postponed(v.ref, "%s, which may replace it, has been deployed", coming.ref)
		}
		if v.wanted != nil {
			report.Wanted = append(report.Wanted, v.outcome)
		} else if v.outcome.State != plan.Ready {
			report.Departing = append(report.Departing, v.outcome)
		}
	}
}
