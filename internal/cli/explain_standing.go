package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/rollout"
	"github.com/atoll-fleet/atoll/internal/store"
)

// whyKeptBack says whether a rollback holds a cluster, or it waits for a rollout.
func whyKeptBack(ctx context.Context, hub client.Reader, state fleet.State, ref appsapi.SubscriptionRef, cluster string) (held, waiting string, err error) {
	i := slices.IndexFunc(state.Subscriptions, func(sub *appsapi.Subscription) bool { return fleet.RefTo(sub) == ref })
	if i < 0 {
		return "", "", nil
	}
	sub := state.Subscriptions[i]
	if holds, err := release.ReadHolds(sub); err != nil {
		return "", "", err
	} else if hold := holds.Of(cluster); hold != nil {
		return "the cluster was rolled back, and no change reaches it until " + release.Command("resume", ref), "", nil
	}
	status := sub.Status.Rollout
	if sub.Spec.Rollout == nil || status == nil || status.Phase == appsapi.RolloutCompleted {
		return "", "", nil
	}
	records, err := store.ReadRecords(ctx, hub, ref)
	if err != nil {
		return "", "", err
	}
	in := release.NewInput(release.SubjectIn(state, sub), records, store.Unpacker(ctx, hub), time.Now())
	in.Findings = func(*release.Subject, fleet.Cluster) *render.Result { return &render.Result{} } // whose turn is to come needs no rendering
	for _, step := range release.Decide(in).Steps {
		switch {
		case step.Cluster.Name != cluster || step.Next == nil:
		case rollout.Stopped(status):
			waiting = fmt.Sprintf("the rollout of revision %d stopped (%s); the cluster gets a correction, or that revision after %s", status.Revision, status.Message, release.Command("resume", ref))
		default:
			waiting = fmt.Sprintf("revision %d is being rolled out, and the cluster's turn is in stage %s; see %s", status.Revision, step.Stage, release.Command("status", ref))
		}
	}
	return "", waiting, nil
}
