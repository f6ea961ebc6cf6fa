package push

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/census"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/probe"
)

// report writes a cluster only if there is news. Until its first probe has ended, found is nil and the status
// stays as it is, so that a restart of the hub changes nothing.
func (s *supervisor) report(ctx context.Context, cluster *clustersapi.ManagedCluster, found *probe.Finding, capacity *clustersapi.Capacity) error {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	if complete := completed(cluster, time.Now()); complete != nil {
		if err := s.writer.Patch(ctx, complete, client.MergeFromWithOptions(cluster, client.MergeFromWithOptimisticLock{})); err != nil {
			return fmt.Errorf("add the standard labels and the times of taints: %w", err)
		}
		cluster = complete
	}
	if found == nil {
		return nil
	}
	status := statusOf(cluster, *found, time.Now())
	if status.Capacity = capacity; equality.Semantic.DeepEqual(status, cluster.Status) {
		return nil
	}
	updated := cluster.DeepCopy()
	updated.Status = status
	if err := s.writer.Status().Update(ctx, updated); err != nil {
		return fmt.Errorf("write status: %w", err)
	}
	if before := meta.FindStatusCondition(cluster.Status.Conditions, clustersapi.ConditionReady); before == nil || before.Reason != found.Reason {
		severity := corev1.EventTypeWarning
		if found.Ready() {
			severity = corev1.EventTypeNormal
		}
		s.recorder.Eventf(updated, nil, severity, found.Reason, "Connect", "%s", condition.Clip(found.Message))
		log := s.log
		if before == nil && found.Ready() {
			log = log.V(1) // whoever joined it has been told
		}
		log.Info("Cluster changed state", "cluster", cluster.Name, "reason", found.Reason, "message", found.Message)
	}
	return nil
}

// completed returns a copy with the standard labels and a time on every NoExecute taint, or nil if nothing is missing.
func completed(cluster *clustersapi.ManagedCluster, now time.Time) *clustersapi.ManagedCluster {
	untimed := func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute && t.TimeAdded == nil }
	labels := fleet.NewCluster(cluster).Labels
	if maps.Equal(labels, cluster.Labels) && !slices.ContainsFunc(cluster.Spec.Taints, untimed) {
		return nil
	}
	complete := cluster.DeepCopy()
	complete.Labels = labels
	for i, taint := range complete.Spec.Taints {
		if untimed(taint) {
			complete.Spec.Taints[i].TimeAdded = &metav1.Time{Time: now}
		}
	}
	return complete
}

// statusOf keeps the last known facts of a cluster that does not answer.
func statusOf(cluster *clustersapi.ManagedCluster, found probe.Finding, now time.Time) clustersapi.ManagedClusterStatus {
	conditions := append([]metav1.Condition{condition.New(clustersapi.ConditionReady, found.Ready(), found.Reason, found.Message)},
		condition.Unsupported(fleet.UnsupportedInCluster(&cluster.Spec))...)
	observation := condition.Observe(appsapi.Observation{Conditions: cluster.Status.Conditions}, cluster.Generation, now, conditions...)
	return clustersapi.ManagedClusterStatus{
		ObservedGeneration: observation.ObservedGeneration,
		Conditions:         observation.Conditions,
		KubernetesVersion:  cmp.Or(found.Version, cluster.Status.KubernetesVersion),
		Platform:           cmp.Or(found.Platform, cluster.Status.Platform),
		APIServerURL:       cmp.Or(found.Server, cluster.Status.APIServerURL),
		Below:              census.Below(cluster, found.Below),
	}
}
