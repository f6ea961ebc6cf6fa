package workloads

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

// ordinalOf returns -1 unless the name is the prefix, a dash and a number.
func ordinalOf(prefix, name string) int {
	n, err := strconv.Atoi(strings.TrimPrefix(name, prefix+"-"))
	if err != nil || n < 0 || name != prefix+"-"+strconv.Itoa(n) {
		return -1
	}
	return n
}

// stateful is what the steps of a StatefulSet share. Its pods have the ordinals from first up to end.
type stateful struct {
	*appsv1.StatefulSet
	first, end int
	// partition is the lowest ordinal that is updated.
	partition int
	ordered   bool
	pods      map[int]*corev1.Pod
	// surplus has the highest ordinal first.
	surplus   []*corev1.Pod
	claims    map[string]*corev1.PersistentVolumeClaim
	available func(*corev1.Pod) bool

	currentRevision, updateRevision string
	currentTemplate                 *corev1.PodTemplateSpec
}

func planStatefulSet(set *appsv1.StatefulSet, pods []*corev1.Pod, revisions []*appsv1.ControllerRevision, claims []*corev1.PersistentVolumeClaim, now time.Time) plan {
	var p plan
	s := statefulOf(set, pods, claims)
	s.available = p.availability(set.Spec.MinReadySeconds, now)
	s.updateRevision = hashedName(set, p.recordRevision(set, &set.Spec.Template, revisions, set.Spec.RevisionHistoryLimit, func(r *appsv1.ControllerRevision) bool {
		return r.Name == set.Status.CurrentRevision || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return revisionLabel(pod) == r.Name })
	}))
	s.currentRevision, s.currentTemplate = s.updateRevision, &set.Spec.Template
	for _, r := range revisions {
		if r.Name == set.Status.CurrentRevision && r.Name != s.updateRevision {
			if template := templateIn(r); template != nil {
				s.currentRevision, s.currentTemplate = r.Name, template
			}
		}
	}
	s.keepClaims(&p)
	if s.scaleUp(&p, now) && s.scaleDown(&p) && set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		s.update(&p)
	}
	p.status = s.withStatus(pods)
	return p
}

func statefulOf(set *appsv1.StatefulSet, pods []*corev1.Pod, claims []*corev1.PersistentVolumeClaim) *stateful {
	s := &stateful{
		StatefulSet: set, first: int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start),
		ordered: set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement,
		pods:    map[int]*corev1.Pod{}, claims: map[string]*corev1.PersistentVolumeClaim{},
	}
	s.end, s.partition = s.first+int(replicas(set.Spec.Replicas)), s.first
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		s.partition += int(ptr.Deref(rolling.Partition, 0))
	}
	for _, pod := range pods {
		if ordinal := ordinalOf(set.Name, pod.Name); ordinal >= s.first && ordinal < s.end {
			s.pods[ordinal] = pod
		} else {
			s.surplus = append(s.surplus, pod)
		}
	}
	slices.SortStableFunc(s.surplus, func(a, b *corev1.Pod) int { return ordinalOf(set.Name, b.Name) - ordinalOf(set.Name, a.Name) })
	for _, claim := range claims {
		s.claims[claim.Name] = claim
	}
	return s
}

// scaleUp tells whether the next step may follow, as scaleDown does.
func (s *stateful) scaleUp(p *plan, now time.Time) bool {
	var missing []*corev1.Pod
	proceed := true
	for ordinal := s.first; ordinal < s.end && proceed && len(missing) < burst; ordinal++ {
		switch pod := s.pods[ordinal]; {
		case pod == nil:
			if pod = s.newPod(ordinal); s.provideClaims(p, pod) {
				missing = append(missing, pod)
			}
		case p.clearAway(pod, now):
			p.deletePods(pod)
		case s.available(pod):
			continue
		}
		proceed = !s.ordered
	}
	p.createPods(missing...)
	return proceed
}

// clearAway tells whether to delete a pod that has ended, to make way for its successor. The pause keeps one that always fails from spinning.
func (p *plan) clearAway(pod *corev1.Pod, now time.Time) bool {
	return admit.Finished(pod) && pod.DeletionTimestamp == nil && p.due(pod.CreationTimestamp.Add(10*time.Second), now)
}

func (s *stateful) scaleDown(p *plan) bool {
	leaving := s.surplus
	if s.ordered {
		leaving = leaving[:min(1, len(leaving))]
	}
	p.deletePods(where(leaving, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil })...)
	return !s.ordered || len(leaving) == 0
}

// update replaces one pod at a time, from the last.
func (s *stateful) update(p *plan) {
	for ordinal := s.end - 1; ordinal >= s.partition; ordinal-- {
		pod := s.pods[ordinal]
		if pod != nil && active(pod) && revisionLabel(pod) != s.updateRevision {
			p.deletePods(pod)
			return
		}
		if pod == nil || !s.available(pod) {
			return
		}
	}
}

func (s *stateful) newPod(ordinal int) *corev1.Pod {
	template, revision := &s.Spec.Template, s.updateRevision
	if ordinal < s.partition {
		template, revision = s.currentTemplate, s.currentRevision
	}
	name := s.Name + "-" + strconv.Itoa(ordinal)
	pod := newPod(s.StatefulSet, template, labels.Set{
		appsv1.ControllerRevisionHashLabelKey: revision, appsv1.StatefulSetPodNameLabel: name, appsv1.PodIndexLabel: strconv.Itoa(ordinal),
	})
	pod.Name, pod.Spec.Hostname, pod.Spec.Subdomain = name, name, s.Spec.ServiceName
	for _, claim := range s.Spec.VolumeClaimTemplates {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + name}}
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: source})
	}
	return pod
}

// provideClaims returns false while one of the pod's claims is still being deleted.
func (s *stateful) provideClaims(p *plan, pod *corev1.Pod) bool {
	for _, template := range s.Spec.VolumeClaimTemplates {
		name := template.Name + "-" + pod.Name
		if claim := s.claims[name]; claim == nil {
			selected := cmp.Or(s.Spec.Selector, &metav1.LabelSelector{}).MatchLabels
			p.add(create, &corev1.PersistentVolumeClaim{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
				Namespace: s.Namespace, Name: name, Labels: labels.Merge(template.Labels, selected), Annotations: template.Annotations,
			}})
		} else if claim.DeletionTimestamp != nil {
			return false
		}
	}
	return true
}

// keepClaims carries out the retention policy, by making a claim's owner whatever it should not outlive.
func (s *stateful) keepClaims(p *plan) {
	policy := ptr.Deref(s.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	const deleted = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	keep := func(pod *corev1.Pod, surplus bool) {
		for _, template := range s.Spec.VolumeClaimTemplates {
			claim := s.claims[template.Name+"-"+pod.Name]
			if claim == nil {
				continue
			}
			owners := withoutOwner(withoutOwner(claim.OwnerReferences, pod), s.StatefulSet)
			if surplus && policy.WhenScaled == deleted {
				owners = append(owners, metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID})
			} else if policy.WhenDeleted == deleted {
				owners = append(owners, metav1.OwnerReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: s.Name, UID: s.UID})
			}
			if !slices.EqualFunc(owners, claim.OwnerReferences, func(a, b metav1.OwnerReference) bool { return a.UID == b.UID }) {
				claim = claim.DeepCopy()
				claim.OwnerReferences = owners
				p.add(update, claim)
			}
		}
	}
	for _, pod := range s.pods {
		keep(pod, false)
	}
	for _, pod := range s.surplus {
		keep(pod, true)
	}
}

func (s *stateful) withStatus(pods []*corev1.Pod) *appsv1.StatefulSet {
	at := func(revision string) int32 {
		return count(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && revisionLabel(pod) == revision })
	}
	status := appsv1.StatefulSetStatus{
		ObservedGeneration: s.Generation, Replicas: int32(len(pods)), ReadyReplicas: count(pods, ready), AvailableReplicas: count(pods, s.available),
		CurrentRevision: s.currentRevision, UpdateRevision: s.updateRevision, UpdatedReplicas: at(s.updateRevision),
	}
	if desired := replicas(s.Spec.Replicas); status.Replicas == desired && status.UpdatedReplicas == desired && status.ReadyReplicas == desired {
		status.CurrentRevision = s.updateRevision
	}
	status.CurrentReplicas = at(status.CurrentRevision)
	next := s.DeepCopy()
	next.Status = status
	return next
}
