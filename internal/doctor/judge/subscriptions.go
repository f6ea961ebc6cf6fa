package judge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/release"
)

// patient is one Subscription under examination.
type patient struct {
	*hearing
	sub *appsapi.Subscription
	// clusters are by namespace.
	clusters map[string]Member
}

func (h *hearing) subscriptions() string {
	clusters := make(map[string]Member, len(h.Members))
	for _, member := range h.Members {
		clusters[member.Namespace] = member
	}
	deliveries := map[appsapi.SubscriptionRef][]Delivery{}
	for _, d := range h.Deliveries {
		deliveries[d.Subscription] = append(deliveries[d.Subscription], d)
	}
	ready, cutOff := 0, 0
	for _, sub := range h.Subscriptions {
		p := patient{h, sub, clusters}
		if meta.IsStatusConditionTrue(sub.Status.Conditions, appsapi.ConditionReady) && sub.Status.ObservedGeneration == sub.Generation {
			ready++
		} else if c := meta.FindStatusCondition(sub.Status.Conditions, appsapi.ConditionReady); c != nil && c.Reason == appsapi.ReasonUnreachable {
			cutOff++
		}
		p.applies()
		explained := p.deliveries(deliveries[fleet.RefTo(sub)])
		if sub.DeletionTimestamp != nil {
			p.deletion(deliveries[fleet.RefTo(sub)])
			continue
		}
		p.rollout()
		p.verdict(explained)
	}
	summary := fmt.Sprintf("%d of %s Ready, with %s", ready, phrase.Count(len(h.Subscriptions), "Subscription"), phrase.Count(h.Descriptions, "Description"))
	if cutOff > 0 {
		summary += fmt.Sprintf("; unreachable members hold up %d, and are checked above", cutOff)
	}
	return summary
}

func (p patient) note(status Status, reason, command, format string, args ...any) {
	p.find(status, reason, "Subscription "+fleet.RefTo(p.sub).String(), command, format, args...)
}

func (p patient) command(verb string) string {
	return strings.Trim(release.Command(verb, fleet.RefTo(p.sub)), "'")
}

func (p patient) applies() {
	for _, key := range release.Applies(p.sub) {
		var mark struct {
			Since  time.Time
			Source string
		}
		if json.Unmarshal([]byte(p.sub.Annotations[key]), &mark) != nil || mark.Since.IsZero() {
			mark.Since = p.sub.CreationTimestamp.Time
		}
		if p.stuck(mark.Since) {
			p.note(Failure, appsapi.ReasonApplyUnfinished, p.command("sync"), "a change (%s) began %s ago and never finished, so no cluster moves; run it again, or release what it wrote",
				cmp.Or(mark.Source, "of unknown source"), p.age(mark.Since))
		}
	}
}

// deliveries makes one finding for each kind of trouble, however many clusters have it. It tells whether any has failed.
func (p patient) deliveries(all []Delivery) (failed bool) {
	const unreported = "Unreported"
	names, examples := map[string][]string{}, map[string]string{}
	slices.SortFunc(all, func(a, b Delivery) int { return cmp.Compare(a.Namespace, b.Namespace) })
	for _, d := range all {
		cluster, known := p.clusters[d.Namespace]
		if known && !cluster.ready() { // it has a finding of its own, and its reports are old
			continue
		}
		reason := cmp.Or(d.Reason, unreported)
		switch reason {
		case appsapi.ReasonDeliveryFailed, appsapi.ReasonUnhealthy:
			failed = true
		case unreported, appsapi.ReasonProgressing, appsapi.ReasonRemoving:
			if !p.stuck(d.Since) || p.hubStopped() && !cluster.pulls() {
				continue
			}
		default:
			continue
		}
		names[reason], examples[reason] = append(names[reason], cmp.Or(cluster.Name, d.Namespace)), cmp.Or(examples[reason], d.Message)
	}
	for reason, in := range names {
		status, where := Warning, fmt.Sprintf("%s (%s)", phrase.Count(len(in), "cluster"), phrase.FirstFew(in, namesShown))
		text := "has been " + reason + " for too long in " + where + ": " + examples[reason]
		switch reason {
		case appsapi.ReasonDeliveryFailed, appsapi.ReasonUnhealthy:
			status, text = Failure, "fails in "+where+": "+examples[reason]
		case unreported:
			text = "has no report on its latest change from " + where
		}
		p.note(status, reason, p.command("status"), "it %s", text)
	}
	return failed
}

func (p patient) deletion(deliveries []Delivery) {
	since := p.sub.DeletionTimestamp.Time
	if !p.stuck(since) {
		return
	}
	if !slices.Contains(p.sub.Finalizers, appsapi.Finalizer) {
		p.finalizers(Object{
			Kind: appsapi.KindSubscription, Resource: "subscriptions." + appsapi.GroupVersion.Group,
			Namespace: p.sub.Namespace, Name: p.sub.Name, Deleted: since, Finalizers: p.sub.Finalizers,
		})
		return
	}
	command, why := p.command("status"), "the hub has not let it go"
	if ready := meta.FindStatusCondition(p.sub.Status.Conditions, appsapi.ConditionReady); p.hubStopped() {
		why = "only a running hub lets it go"
	} else if ready != nil && ready.Status != metav1.ConditionTrue {
		why = ready.Message
	}
	for _, d := range deliveries {
		if cluster, known := p.clusters[d.Namespace]; known && !cluster.ready() && !p.hubStopped() {
			command, why = "atoll leave "+cluster.Name+" --force", "it waits for "+cluster.Name+", which is not Ready; bring that back, or give the cluster up and leave the objects there"
			break
		}
	}
	p.note(Failure, reasonFinalizers, command, "its deletion began %s ago: %s", p.age(since), why)
}

// rollout reads the fields and not the Ready condition, which has room for one cause only.
// The command for a failed one only looks, since a pasted 'atoll resume' would spread the revision that failed.
func (p patient) rollout() {
	status := &p.sub.Status
	if removal := status.AwaitingRemoval; removal != nil {
		p.note(Warning, appsapi.ReasonAwaitingApproval, p.command("promote"), "%s would lose it (%s); undo the change of selectors or labels, or approve it",
			phrase.Count(removal.Count, "cluster"), phrase.FirstFew(removal.Clusters, namesShown))
	}
	if status.HeldClusters > 0 {
		p.note(Warning, appsapi.ReasonHeld, p.command("resume"), "a rollback holds %s, which no change reaches; correct the cause first", phrase.Count(status.HeldClusters, "cluster"))
	}
	switch rollout := status.Rollout; {
	case rollout == nil:
	case rollout.Phase == appsapi.RolloutPaused:
		p.note(Failure, appsapi.ReasonRolloutPaused, p.command("status"), "revision %d is paused, since %s; apply a correction, go back with '%s', or go on with '%s'",
			rollout.Revision, rollout.Message, p.command("abort"), p.command("resume"))
	case rollout.Phase == appsapi.RolloutRolledBack:
		p.note(Failure, appsapi.ReasonRolledBack, p.command("status"), "revision %d is rolled back, since %s; apply a correction, or try it again with '%s'",
			rollout.Revision, rollout.Message, p.command("resume"))
	case rollout.Phase == appsapi.RolloutProgressing:
		for _, stage := range rollout.Stages {
			if stage.State == appsapi.StageAwaitingApproval {
				p.note(Warning, appsapi.ReasonAwaitingApproval, p.command("promote"), "revision %d waits for approval to enter stage %s", rollout.Revision, stage.Name)
			}
		}
	}
}

// verdict passes on what only the Ready condition tells. explained says that a Description accounts for a failure.
func (p patient) verdict(explained bool) {
	ready := meta.FindStatusCondition(p.sub.Status.Conditions, appsapi.ConditionReady)
	if ready == nil {
		if created := p.sub.CreationTimestamp.Time; p.stuck(created) && !p.hubStopped() {
			p.note(Failure, "NeverSeen", hubLogs, "it was created %s ago, and the hub has not reported on it; read the hub's log", p.age(created))
		}
		return
	}
	if ready.Status == metav1.ConditionTrue {
		return
	}
	status, command := Failure, p.command("status")
	switch ready.Reason {
	case appsapi.ReasonFeedNotFound:
		command = "atoll apply -f TEMPLATES"
	case appsapi.ReasonInvalid, appsapi.ReasonUnsupported, appsapi.ReasonRenderFailed, appsapi.ReasonFetchFailed:
	case appsapi.ReasonDeliveryFailed, appsapi.ReasonUnhealthy:
		if explained {
			return
		}
	case appsapi.ReasonSuspended:
		status, command = Warning, p.command("patch subscription")+` --type merge -p '{"spec":{"suspend":false}}'`
	case appsapi.ReasonNoClusters:
		status, command = Warning, "atoll clusters"
	case appsapi.ReasonUnplaced, appsapi.ReasonScheduling, appsapi.ReasonFetchingChart:
		if status = Warning; !p.stuck(ready.LastTransitionTime.Time) {
			return
		}
	default: // under way, or found elsewhere
		return
	}
	p.note(status, ready.Reason, command, "%s", ready.Message)
}
