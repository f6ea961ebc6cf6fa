package workloads

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/workload"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

func revisionOf(set *appsv1.ReplicaSet) int {
	n, _ := strconv.Atoi(set.Annotations[revisionAnnotation]) // none is 0
	return n
}

// planDeployment is told by taken whether any ReplicaSet of the namespace has a name.
func planDeployment(d *appsv1.Deployment, sets []*appsv1.ReplicaSet, taken func(string) bool, now time.Time) (p plan) {
	hash := hashOf(&d.Spec.Template, ptr.Deref(d.Status.CollisionCount, 0))
	old := slices.SortedStableFunc(slices.Values(sets), func(a, b *appsv1.ReplicaSet) int { return cmp.Compare(revisionOf(a), revisionOf(b)) })
	var current *appsv1.ReplicaSet
	for i, set := range slices.Backward(old) {
		if set.Name == hashedName(d, hash) || sameTemplate(&set.Spec.Template, &d.Spec.Template) {
			current, old = set, slices.Delete(old, i, i+1)
			break
		}
	}
	if current == nil && taken(hashedName(d, hash)) {
		next := d.DeepCopy()
		next.Status.CollisionCount = ptr.To(ptr.Deref(d.Status.CollisionCount, 0) + 1)
		return plan{status: next}
	}

	r := rolloutOf(d, current, old)
	next := d.DeepCopy()
	next.Status = p.deploymentStatus(d, r, current, sets, now)
	p.status = next
	switch {
	case d.Spec.Paused:
		r.hold(current != nil)
	case d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		r.recreate()
	default:
		r.roll()
	}
	for i, set := range old {
		p.storeSet(set, set.DeepCopy(), r.old[i].size)
	}
	if current != nil || !d.Spec.Paused {
		wanted := currentSet(d, current, old, hash)
		p.storeSet(current, wanted, r.current.size)
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, revisionAnnotation, wanted.Annotations[revisionAnnotation])
	}
	if d.Spec.Paused || rolledOut(d, next.Status) {
		for _, set := range old[:max(0, len(old)-int(ptr.Deref(d.Spec.RevisionHistoryLimit, 10)))] {
			if shareOf(set).empty() && set.DeletionTimestamp == nil {
				p.add(remove, set)
			}
		}
	}
	return p
}

func rolloutOf(d *appsv1.Deployment, current *appsv1.ReplicaSet, old []*appsv1.ReplicaSet) *rollout {
	r := &rollout{desired: replicas(d.Spec.Replicas)}
	if update := workload.DeploymentUpdate(d.Spec.Strategy); update.Strategy == workload.RollingUpdate && r.desired > 0 {
		surge, unavailable := update.Pace(int(r.desired))
		r.surge, r.unavailable = int32(min(surge, int(r.desired))), int32(min(unavailable, int(r.desired)))
	}
	if current != nil {
		r.current = shareOf(current)
	}
	for _, set := range old {
		r.old = append(r.old, shareOf(set))
	}
	return r
}

func shareOf(set *appsv1.ReplicaSet) share {
	size := replicas(set.Spec.Replicas)
	return share{
		size: size, available: min(size, set.Status.AvailableReplicas),
		pods:     set.Status.Replicas + ptr.Deref(set.Status.TerminatingReplicas, 0),
		changing: set.Status.ObservedGeneration < set.Generation,
	}
}

func sameTemplate(ofSet, ofDeployment *corev1.PodTemplateSpec) bool {
	a, b := *ofSet, *ofDeployment
	noHash := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: ""}
	a.Labels, b.Labels = labels.Merge(a.Labels, noHash), labels.Merge(b.Labels, noHash)
	return equality.Semantic.DeepEqual(&a, &b)
}

// currentSet returns the ReplicaSet for the Deployment's template as it should be, but for its size.
func currentSet(d *appsv1.Deployment, existing *appsv1.ReplicaSet, old []*appsv1.ReplicaSet, hash string) *appsv1.ReplicaSet {
	set := existing.DeepCopy()
	if set == nil {
		hashLabel := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}
		set = &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: d.Namespace, Name: hashedName(d, hash), Labels: labels.Merge(d.Spec.Template.Labels, hashLabel),
				OwnerReferences: []metav1.OwnerReference{controllerRef(d)},
			},
			Spec: appsv1.ReplicaSetSpec{Selector: cmp.Or(d.Spec.Selector.DeepCopy(), &metav1.LabelSelector{}), Template: *d.Spec.Template.DeepCopy()},
		}
		set.Spec.Template.Labels = maps.Clone(set.Labels)
		set.Spec.Selector.MatchLabels = labels.Merge(set.Spec.Selector.MatchLabels, hashLabel)
	}
	revision := max(1, revisionOf(set))
	if len(old) > 0 {
		revision = max(revision, revisionOf(old[len(old)-1])+1)
	}
	// kubectl reads the cause of a change here, and restores the Deployment's annotations from here.
	set.Annotations = labels.Merge(set.Annotations, d.Annotations)
	delete(set.Annotations, corev1.LastAppliedConfigAnnotation)
	set.Annotations[revisionAnnotation] = strconv.Itoa(revision)
	set.Spec.MinReadySeconds = d.Spec.MinReadySeconds
	return set
}

func (p *plan) storeSet(existing, wanted *appsv1.ReplicaSet, size int32) {
	wanted.Spec.Replicas = &size
	action, was := create, int32(0)
	if existing != nil {
		action, was = update, replicas(existing.Spec.Replicas)
	}
	switch {
	case size > was:
		p.announce(action, wanted, normal("ScalingReplicaSet", "Scaled up replica set %s from %d to %d", wanted.Name, was, size))
	case size < was:
		p.announce(action, wanted, normal("ScalingReplicaSet", "Scaled down replica set %s from %d to %d", wanted.Name, was, size))
	case !equality.Semantic.DeepEqual(existing, wanted):
		p.add(action, wanted)
	}
}
