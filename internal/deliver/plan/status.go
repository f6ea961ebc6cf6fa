package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// State is how an object is doing. A greater one is worse.
type State int

// The states.
const (
	Ready State = iota
	Waiting
	Unhealthy
	Failed
)

// Reasons why one object is not ready.
const (
	ReasonInProgress  = "InProgress"
	ReasonFailed      = "Failed"
	ReasonDeleting    = "Deleting"
	ReasonNotOwned    = "NotOwned"
	ReasonClash       = "Clash"
	ReasonImmutable   = "Immutable"
	ReasonContested   = "Contested"
	ReasonAutoscaled  = "Autoscaled"
	ReasonIndivisible = "Indivisible"
	ReasonUnknownKind = "UnknownKind"
	ReasonRejected    = "Rejected"
	ReasonError       = "Error"
)

// Outcome is the result for one object. A Ready one has a message only if there is something to point out.
type Outcome struct {
	Ref                     appsapi.ObjectRef
	State                   State
	Reason, Message         string
	Replicas, ReadyReplicas int64
	// Serving is the Live's, if the object is this Description's.
	Serving int64
	// Passing marks a refusal for which the member blames itself, as it does for a webhook that is not up yet.
	Passing bool
	// Deleted is when the deletion that is awaited began.
	Deleted time.Time
}

// HealthOf reports an object that is delivered.
func HealthOf(ref appsapi.ObjectRef, live *Live) Outcome {
	return Outcome{
		Ref: ref, State: live.Health, Message: live.HealthMessage,
		Reason:   map[State]string{Waiting: ReasonInProgress, Unhealthy: ReasonFailed}[live.Health],
		Replicas: ptr.Deref(live.Replicas, 0), ReadyReplicas: live.ReadyReplicas, Serving: live.Serving,
	}
}

// Deleting reports an object whose deletion has begun.
func Deleting(ref appsapi.ObjectRef, live *Live) Outcome {
	message := "is being deleted"
	if len(live.Finalizers) > 0 {
		message += " and waits for finalizer " + strings.Join(live.Finalizers, ", ")
	}
	return Outcome{Ref: ref, State: Waiting, Reason: ReasonDeleting, Message: message, Deleted: live.Deleted}
}

// Report is the result of one pass over a Description.
type Report struct {
	// Wanted has one outcome for each object in the payload, and Departing one for each that left and is not dealt with yet.
	Wanted, Departing []Outcome
	Kept              []appsapi.ObjectRef
	// Drift is the last object that was repaired, if any.
	Drift *appsapi.Drift
	// Err is what stopped the pass.
	Err error
}

// Removed tells whether a report confirms a Description's removal.
func (r Report) Removed(spec appsapi.DescriptionSpec) bool {
	return spec.Remove && !spec.Suspend && r.Err == nil && len(r.Departing) == 0 && len(spec.Retain) == 0
}

// Status turns a report into the Description's next status.
func Status(d *appsapi.Description, previous appsapi.DescriptionStatus, report Report, now time.Time) appsapi.DescriptionStatus {
	status := *previous.DeepCopy()
	if report.Drift != nil {
		status.LastDrift = report.Drift
	}
	unready := slices.DeleteFunc(slices.Concat(report.Wanted, report.Departing), func(o Outcome) bool { return o.State == Ready })
	slices.SortFunc(unready, func(a, b Outcome) int { return cmp.Or(cmp.Compare(b.State, a.State), fleet.CompareRefs(a.Ref, b.Ref)) })
	// A pass that looked at no object leaves the last counts standing.
	if !d.Spec.Suspend && report.Err == nil {
		count(&status, report, unready)
	}
	status.Shares = reportShares(d.Spec.Shares, report.Wanted)
	reason, message := verdict(d.Spec, report, unready)
	ready := condition.New(appsapi.ConditionReady, reason == appsapi.ReasonReady, reason, message)
	status.Observation = condition.Observe(previous.Observation, d.Generation, now, ready)
	return status
}

func count(status *appsapi.DescriptionStatus, report Report, unready []Outcome) {
	var ready, replicas, readyReplicas int64
	for _, outcome := range report.Wanted {
		if outcome.State == Ready {
			ready++
		}
		replicas, readyReplicas = replicas+outcome.Replicas, readyReplicas+outcome.ReadyReplicas
	}
	status.Objects, status.ReadyObjects = clamp(int64(len(report.Wanted))), clamp(ready)
	status.Replicas, status.ReadyReplicas = clamp(replicas), clamp(readyReplicas)
	status.Kept, status.KeptObjects = report.Kept[:min(len(report.Kept), appsapi.MaxListedObjects)], clamp(int64(len(report.Kept)))
	status.Unready = nil
	for _, outcome := range unready[:min(len(unready), appsapi.MaxListedObjects)] {
		status.Unready = append(status.Unready, appsapi.ObjectStatus{ObjectRef: outcome.Ref, Reason: outcome.Reason, Message: condition.Clip(outcome.Message)})
	}
}

func verdict(spec appsapi.DescriptionSpec, report Report, unready []Outcome) (reason, message string) {
	switch {
	case spec.Suspend:
		return appsapi.ReasonSuspended, "nothing is written to the member until the Subscription's spec.suspend is cleared"
	case report.Removed(spec):
		return appsapi.ReasonRemoved, "removed" + keptNote(report.Kept)
	case report.Err != nil:
		reason, message = appsapi.ReasonDeliveryFailed, report.Err.Error()
	case len(unready) > 0:
		reason = map[State]string{Waiting: appsapi.ReasonProgressing, Unhealthy: appsapi.ReasonUnhealthy, Failed: appsapi.ReasonDeliveryFailed}[unready[0].State]
		message = unready[0].Ref.String() + ": " + unready[0].Message + andMore(len(unready)-1)
	case spec.Remove:
		message = spec.Retain[0].String() + ": waits for its next owner" + andMore(len(spec.Retain)-1)
	default:
		message = "all objects are applied and healthy" + keptNote(report.Kept)
		for _, outcome := range report.Wanted {
			if outcome.Message != "" {
				message += fmt.Sprintf("; %s %s", outcome.Ref, outcome.Message)
			}
		}
		return appsapi.ReasonReady, message
	}
	if spec.Remove {
		reason = appsapi.ReasonRemoving
	}
	return reason, message
}

func keptNote(kept []appsapi.ObjectRef) string {
	if len(kept) == 0 {
		return ""
	}
	return "; kept " + kept[0].String() + andMore(len(kept)-1)
}

func andMore(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", n)
}

func clamp(n int64) int32 { return int32(max(0, min(n, math.MaxInt32))) }
