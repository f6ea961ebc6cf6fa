package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/store"
)

const (
	// forceGrace gives a member that is Ready a chance to delete its workloads before Force goes on.
	forceGrace   = 10 * time.Second
	pollInterval = 500 * time.Millisecond
	// quietTime is how long a healthy hub may take to begin a removal before it is doubted.
	quietTime = 5 * time.Second
)

// evacuate asks the hub to remove every Subscription from the cluster, and waits until no Description is left.
func evacuate(ctx context.Context, hub client.Client, cluster *clustersapi.ManagedCluster, request LeaveRequest) error {
	before := cluster.DeepCopy()
	metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, clustersapi.AnnotationEvacuate, "true")
	if err := hub.Patch(ctx, cluster, client.MergeFrom(before)); err != nil {
		return fmt.Errorf("mark the cluster for evacuation: %w", err)
	}
	unfinished := func(cause error) error {
		return fmt.Errorf("%w. The cluster is still a member and its evacuation goes on: run the command again to wait, add --force to leave the rest running, or call it off with 'atoll join'", cause)
	}
	var reported []string
	for start := time.Now(); ; {
		descriptions, err := store.List[*appsapi.Description](ctx, hub, &appsapi.DescriptionList{}, client.InNamespace(cluster.Namespace))
		if err == nil {
			err = hub.Get(ctx, client.ObjectKeyFromObject(cluster), cluster)
		}
		if err != nil {
			return unfinished(fmt.Errorf("read the hub: %w", err))
		}
		now := fleet.NewCluster(cluster)
		if len(descriptions) == 0 {
			return nil
		}
		if !now.Evacuating {
			return errors.New("the evacuation was called off meanwhile, so the cluster stays a member")
		}
		if waiting := awaited(now, descriptions, time.Since(start)); request.Progress != nil && !slices.Equal(waiting, reported) {
			reported = waiting
			request.Progress(waiting)
		}
		timedOut := request.Timeout > 0 && time.Since(start) >= request.Timeout
		if request.Force && (timedOut || now.NotReady != "" || time.Since(start) >= forceGrace) {
			return nil
		}
		if timedOut {
			return unfinished(fmt.Errorf("the workloads were not all removed within %s", request.Timeout))
		}
		select {
		case <-ctx.Done():
			return unfinished(errors.New("interrupted"))
		case <-time.After(pollInterval):
		}
	}
}

// awaited says, for each Description, what its removal waits for.
func awaited(cluster fleet.Cluster, descriptions []*appsapi.Description, waited time.Duration) []string {
	var lines []string
	for _, d := range descriptions {
		cause := "the member has not confirmed the removal yet"
		switch ready := meta.FindStatusCondition(d.Status.Conditions, appsapi.ConditionReady); {
		case d.Spec.Suspend:
			cause = "it is suspended; set its spec.suspend to false"
		case cluster.NotReady != "":
			cause = "the cluster is not ready: " + cluster.NotReady
		case !d.Spec.Remove && waited < quietTime:
			cause = "its removal is requested"
		case !d.Spec.Remove:
			cause = "the hub has not marked it for removal yet; if this lasts, see 'atoll status' and check that 'atoll hub' runs"
		case ready != nil && d.Status.ObservedGeneration == d.Generation:
			cause = cmp.Or(ready.Message, ready.Reason)
		}
		lines = append(lines, fmt.Sprintf("Subscription %s: %s", d.Spec.Subscription, cause))
	}
	return lines
}
