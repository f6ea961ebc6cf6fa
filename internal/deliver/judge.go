package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-fleet/atoll/internal/deliver/plan"
)

// deliver makes one object match its rendering, with no request if the watch shows that it does.
func (p *pass) deliver(ctx context.Context, t target) plan.Outcome {
	seen := p.seen(ctx, t.kind, t.ref)
	if outcome, sure := p.judgeFromWatch(ctx, t, seen); sure {
		p.memory(t.ref).succeed()
		return outcome
	}
	outcome := p.withBackoff(t.ref, t.object.Digest, seen, func() (plan.Outcome, bool) {
		defer p.objectLocks.lock(t.ref)()
		var outcome plan.Outcome
		err := untilStill(func() (err error) {
			outcome, err = p.judgeFromMember(ctx, t)
			return err
		})
		if errors.Is(err, errNotServed) {
			p.discovery.forget(t.kind)
		}
		if err != nil {
			return failure(t.ref, t.kind.gvk(), err), true
		}
		return outcome, slices.Contains([]string{plan.ReasonNotOwned, plan.ReasonImmutable, plan.ReasonDeleting, plan.ReasonIndivisible}, outcome.Reason)
	})
	// What ran before a refused update still runs, and must not read as scaled to zero.
	if outcome.State == plan.Failed && seen != nil {
		running := plan.HealthOf(t.ref, seen)
		outcome.Replicas, outcome.ReadyReplicas = running.Replicas, running.ReadyReplicas
		if seen.Owner == p.owner && !seen.Terminating() {
			outcome.Serving = running.Serving
		}
	}
	return outcome
}

// untilStill repeats a read, a decision and a write while the object changes under them.
func untilStill(attempt func() error) (err error) {
	for range maxAttempts {
		if err = attempt(); !apierrors.IsConflict(err) && !errors.Is(err, errRestless) {
			break
		}
	}
	return err
}

func (p *pass) judgeFromWatch(ctx context.Context, t target, seen *plan.Live) (plan.Outcome, bool) {
	if seen == nil || len(plan.Reprieved(p.entry(t.ref), t.share)) > 0 {
		return plan.Outcome{}, false
	}
	live := *seen
	if remembered := p.memory(t.ref); remembered.seenFields == live.Fields {
		live.Fields = remembered.checkedFields
	}
	s, err := p.situation(ctx, t, &live)
	// A watch that has not seen the last write would show the health of what came before.
	if err != nil || live.Generation < s.Entry.Generation || s.Rival != nil && live.Generation < s.Rival.Entry.Generation {
		return plan.Outcome{}, false
	}
	if t.object.Divided || plan.Rescaled(s.Entry, &live) {
		s.Autoscaled = p.use(ctx, watchKey{kind: autoscalers}).scales(t.ref)
	}
	if action := plan.Decide(s); action == plan.Settled || action == plan.Share {
		return p.observed(ctx, t, s, action), true
	}
	return plan.Outcome{}, false
}

func (p *pass) judgeFromMember(ctx context.Context, t target) (plan.Outcome, error) {
	if t.share != nil && t.share.Path != t.kind.replicas {
		p.discovery.forget(t.kind)
		return plan.Outcome{
			Ref: t.ref, State: plan.Failed, Reason: plan.ReasonIndivisible,
			Message: fmt.Sprintf("is divided at %s, but the member does not scale its kind there; give the member's definition of %s a scale subresource with that specReplicasPath", t.share.Path, t.ref.Kind),
		}, nil
	}
	if err := p.reprieve(ctx, t.ref, t.share); err != nil {
		return plan.Outcome{}, err
	}
	current, err := p.client.get(ctx, t.kind, t.ref)
	if err != nil {
		return plan.Outcome{}, err
	}
	var live *plan.Live
	if current != nil {
		if live, err = p.observe(t, current); err != nil {
			return plan.Outcome{}, err
		}
	}
	s, err := p.situation(ctx, t, live)
	if err != nil {
		return plan.Outcome{}, err
	}
	action := plan.Decide(s)
	if t.object.Divided || (action == plan.Update || action == plan.Repair) && live != nil && live.Replicas != nil {
		if s.Autoscaled, err = p.client.autoscaled(ctx, t.ref); err != nil {
			return plan.Outcome{}, err
		}
		if s.Autoscaled || t.object.Divided {
			p.use(ctx, watchKey{kind: autoscalers})
		}
		action = plan.Decide(s)
	}
	switch action {
	case plan.Create, plan.Update:
		return p.write(ctx, t, s, current)
	case plan.Repair:
		return p.repair(ctx, t, s, current)
	case plan.Use:
		return p.useNamespace(t, s, current), nil
	default:
		return p.observed(ctx, t, s, action), nil
	}
}

// observe summarizes an object, leaving its ignored fields out of the fingerprint.
func (p *pass) observe(t target, object *unstructured.Unstructured) (*plan.Live, error) {
	_, live := t.kind.observe(object)
	remembered, seenFields := p.memory(t.ref), live.Fields
	if len(t.object.Ignored) > 0 {
		rendered, err := p.content(t)
		if err != nil {
			return nil, err
		}
		live.Fields = plan.Fingerprint(object, rendered, append([]string{t.kind.replicas}, t.object.Ignored...))
	}
	remembered.seenFields, remembered.checkedFields = seenFields, live.Fields
	return live, nil
}

func (p *pass) situation(ctx context.Context, t target, live *plan.Live) (plan.Situation, error) {
	s := plan.Situation{Owner: p.owner, Adopt: p.description.Spec.Adopt, Object: t.object, Entry: p.entry(t.ref), Live: live}
	if live != nil && live.Owner == p.owner {
		return s, nil
	}
	others := p.inventories.others(p.owner, t.ref)
	holder := plan.Holder(p.owner, s.Entry, live, others)
	if holder == "" {
		return s, nil
	}
	claims, err := p.claims(ctx, func(owner string) bool { return owner == holder })
	if err != nil || len(claims) == 0 {
		return s, err
	}
	theirs := others[holder]
	if digest, wanted := claims[0].Wants(t.ref); wanted {
		s.Rival = &plan.Rival{Owner: holder, Digest: digest, Entry: theirs, Divided: plan.ShareOf(claims[0].Spec.Shares, t.ref) != nil}
	}
	if live == nil && theirs.Expires && theirs.Digest == t.object.Digest {
		s.Entry = sharing(s.Entry, theirs) // a Job that ran for another Subscription has run
	}
	return s, nil
}

// unowned is the entry of an object in which the Description has no part.
func unowned(entry plan.Entry) plan.Entry {
	return plan.Entry{ObjectRef: entry.ObjectRef, Version: entry.Version, Prune: entry.Prune, Release: entry.Release, Marked: entry.Marked}
}

// sharing is the entry of an object that another Subscription owns.
func sharing(entry, theirs plan.Entry) plan.Entry {
	entry = unowned(entry)
	entry.Shared, entry.UID, entry.Digest, entry.Expires, entry.Failure = true, theirs.UID, theirs.Digest, theirs.Expires, theirs.Failure
	return entry
}

// observed records and reports an action that writes nothing.
func (p *pass) observed(ctx context.Context, t target, s plan.Situation, action plan.Action) plan.Outcome {
	unready := func(state plan.State, reason, format string, args ...any) plan.Outcome {
		return plan.Outcome{Ref: t.ref, State: state, Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
	switch action {
	case plan.Expired:
		if last := p.use(ctx, watchKey{t.kind, deliveredObjects}).failedJob(t.ref); last != nil && last.UID == s.Entry.UID {
			s.Entry.Failure = last.HealthMessage
		}
		p.setEntry(s.Entry)
		if s.Entry.Failure != "" {
			return unready(plan.Unhealthy, plan.ReasonFailed, "%s; it has expired, and runs again when its template changes", s.Entry.Failure)
		}
		return plan.Outcome{Ref: t.ref}
	case plan.AwaitDeletion:
		return plan.Deleting(t.ref, s.Live)
	case plan.Refuse:
		p.setEntry(unowned(s.Entry))
		return unready(plan.Failed, plan.ReasonNotOwned, "%s", errNotOurs)
	case plan.AwaitOwner:
		p.setEntry(sharing(s.Entry, plan.Entry{UID: s.Rival.Entry.UID}))
		return unready(plan.Waiting, plan.ReasonInProgress, "waits for its owner, Subscription %s, to deliver it", s.Rival.Owner)
	case plan.Clash:
		p.setEntry(sharing(s.Entry, plan.Entry{UID: s.Rival.Entry.UID}))
		if t.object.Divided || s.Rival.Divided {
			return unready(plan.Failed, plan.ReasonClash, "belongs to Subscription %s, and a divided workload cannot be shared; drop it from one of the two", s.Rival.Owner)
		}
		return unready(plan.Failed, plan.ReasonClash, "belongs to Subscription %s, which renders it differently; make them agree, or drop it from one", s.Rival.Owner)
	case plan.Yield:
		return unready(plan.Failed, plan.ReasonAutoscaled, "is divided, but a HorizontalPodAutoscaler in the member targets it, so it is left as it is; delete the autoscaler, or use schedulingStrategy: Replication")
	case plan.Share:
		p.setEntry(sharing(s.Entry, s.Rival.Entry))
		return plan.HealthOf(t.ref, s.Live)
	default:
		return plan.HealthOf(t.ref, s.Live)
	}
}

// useNamespace points out when a Namespace that was there before lacks what its template would have given it.
func (p *pass) useNamespace(t target, s plan.Situation, current *unstructured.Unstructured) plan.Outcome {
	p.setEntry(unowned(s.Entry))
	outcome := plan.Outcome{Ref: t.ref}
	for key, value := range t.object.Labels {
		if got, found := current.GetLabels()[key]; !found || got != value {
			outcome.Message = "existed already and is used as it is, without its template's labels"
		}
	}
	return outcome
}
