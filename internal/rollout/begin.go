package rollout

import (
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

const maxAbandoned = 10

// Requests reads what users have asked of a Subscription's rollouts.
func Requests(sub *appsapi.Subscription) appsapi.RolloutRequests {
	requests := appsapi.RolloutRequests{Generation: sub.Generation, Sync: sub.Annotations[appsapi.AnnotationSync], Resume: sub.Annotations[appsapi.AnnotationResume]}
	if syncs := sub.Annotations[appsapi.AnnotationSyncClusters]; syncs != "" {
		requests.ClusterSyncs = fleet.Hash(syncs)
	}
	return requests
}

// An annotation that was dropped, say by a tool that replaces the Subscription, asks for nothing.
func asks(observed, current string) bool { return current != "" && current != observed }

// Releases tells whether there is a new request that releases pending overrides.
func Releases(observed, current appsapi.RolloutRequests) bool {
	return observed.Generation != current.Generation || asks(observed.Sync, current.Sync) || asks(observed.ClusterSyncs, current.ClusterSyncs)
}

// Retries tells whether there is a new request to try a Revision that failed again.
func Retries(observed, current appsapi.RolloutRequests) bool {
	return asks(observed.Sync, current.Sync) || asks(observed.Resume, current.Resume)
}

// Begin takes account of a new Revision or of new requests. Before the first rollout, stored holds only CompletedRevision.
func Begin(stored *appsapi.RolloutStatus, revision int64, requests appsapi.RolloutRequests, now time.Time) *appsapi.RolloutStatus {
	retry := Retries(stored.Observed, requests)
	next := stored.DeepCopy()
	next.Observed = requests
	switch {
	case stored.Revision != revision, stored.Phase == appsapi.RolloutCompleted, stored.Phase == appsapi.RolloutRolledBack && retry:
		restart(next, revision, now)
	case stored.Phase == appsapi.RolloutProgressing, retry:
		next.Phase, next.Message = appsapi.RolloutProgressing, ""
		for i := range next.Stages {
			if next.Stages[i].Since != nil {
				next.Stages[i].Since = stamp(now)
			}
		}
	}
	return next
}

func restart(status *appsapi.RolloutStatus, revision int64, now time.Time) {
	// Numbers in between belong to Revisions that were stored and never begun, or else to the time before the first rollout.
	if status.Revision != 0 || status.CompletedRevision == 0 {
		for number := max(status.Revision, status.CompletedRevision+1, revision-maxAbandoned); number < revision; number++ {
			status.AbandonedRevisions = append(status.AbandonedRevisions, number)
		}
		status.AbandonedRevisions = slices.Delete(status.AbandonedRevisions, 0, max(0, len(status.AbandonedRevisions)-maxAbandoned))
	}
	status.ID = fleet.Hash(status.ID, strconv.FormatInt(now.UnixNano(), 10))[:12]
	if status.Series == "" || status.Phase == appsapi.RolloutCompleted {
		status.Series = status.ID
	}
	status.Revision, status.Phase, status.Message, status.Stages = revision, appsapi.RolloutProgressing, "", nil
}

// stamp drops what the API would, so that a status equals itself after a round trip.
func stamp(t time.Time) *metav1.MicroTime {
	return &metav1.MicroTime{Time: t.Truncate(time.Microsecond)}
}

// Approval is the value of the annotation that lets a stage start.
func Approval(status *appsapi.RolloutStatus, stage string) string { return status.ID + "/" + stage }

// Unfinished tells whether a rollout has moved clusters, or may, that it has not taken back or carried through.
func Unfinished(status *appsapi.RolloutStatus) bool {
	return status != nil && (status.Phase == appsapi.RolloutProgressing || status.Phase == appsapi.RolloutPaused)
}

// Stopped tells whether a rollout failed or was aborted.
func Stopped(status *appsapi.RolloutStatus) bool {
	return status != nil && (status.Phase == appsapi.RolloutPaused || status.Phase == appsapi.RolloutRolledBack)
}

// Current returns the stage that a rollout is at, or nil.
func Current(status *appsapi.RolloutStatus) *appsapi.StageStatus {
	for i, stage := range status.Stages {
		if stage.State != appsapi.StagePassed && stage.State != appsapi.StageSkipped {
			return &status.Stages[i]
		}
	}
	return nil
}

// Stage returns the status of the stage with a name. It is Pending if there is none.
func Stage(status *appsapi.RolloutStatus, name string) appsapi.StageStatus {
	if i := slices.IndexFunc(status.Stages, func(s appsapi.StageStatus) bool { return s.Name == name }); i >= 0 {
		return status.Stages[i]
	}
	return appsapi.StageStatus{Name: name, State: appsapi.StagePending}
}
