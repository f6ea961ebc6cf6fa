package forecast

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/workload"
)

// slot is a pod that a controller is to make.
type slot struct {
	name string
	// ordinal is a StatefulSet's, and node a DaemonSet's.
	ordinal int
	node    string
	// replaces goes before this pod is made or, if it surges, once this pod has a node.
	replaces *livePod
	surges   bool
	// window, unless 0, keeps the pod from being made while that many before it have no node.
	window int

	made, placed bool
	decision     pods.Decision
	// waited is set for a pod that was unschedulable at first.
	waited      bool
	preemptedBy string
}

// madeUp is in the names of pods whose controllers would choose random ones.
const madeUp = "-new-"

// reserve keeps a made-up name from being this one.
func (f *Forecast) reserve(namespace, name string) {
	if strings.Contains(name, madeUp) {
		f.taken[key(namespace, name)] = true
	}
}

func (f *Forecast) nameSlots(r *run) {
	n := 0
	for _, s := range r.slots {
		for s.name == "" {
			n++
			name := r.Ref.Name + madeUp + strconv.Itoa(n)
			if id := key(r.Pod.Namespace, name); !f.taken[id] {
				s.name, f.taken[id] = name, true
			}
		}
	}
}

// advance takes a workload as far as the cluster allows. Pods are ready as soon as they have a node, and gone as soon as they are deleted.
func (f *Forecast) advance(ctx context.Context, r *run) {
	if r.rolling != nil {
		f.roll(ctx, r)
		return
	}
	stuck := 0
	for _, s := range r.slots {
		if s.placed || ctx.Err() != nil {
			continue
		}
		if s.made || s.window == 0 || stuck < s.window {
			if s.replaces != nil && !s.surges {
				f.remove(r, s.replaces)
			}
			f.place(r, s)
		}
		if !s.placed {
			stuck++
		} else if s.surges {
			f.remove(r, s.replaces)
		}
	}
}

// rolling is the state of a Deployment's rolling update.
type rolling struct {
	// most bounds all its pods, and least those that are available.
	most, least int
	// made counts the new pods. They get nodes in order, so the first placed of them have one.
	made, placed int
	// next is the first old pod that has not been looked at for removal.
	next      int
	raceNoted bool
}

func (f *Forecast) roll(ctx context.Context, r *run) {
	state := r.rolling
	for seen := -1; seen != f.changes && ctx.Err() == nil; {
		seen = f.changes
		state.made = max(state.made, min(len(r.slots), state.most-r.remaining))
		for state.placed < state.made && f.place(r, r.slots[state.placed]) {
			state.placed++
		}
		var surplus []*livePod
		for ; state.next < len(r.old) && len(surplus) < r.remaining+state.placed-state.least; state.next++ {
			if old := r.old[state.next]; !old.gone {
				surplus = append(surplus, old)
			}
		}
		if len(surplus) > 0 && state.placed < len(r.slots) {
			f.noteRace(r)
		}
		f.remove(r, surplus...)
	}
	for _, s := range r.slots[state.placed:state.made] {
		f.place(r, s)
	}
}

// noteRace warns that a Deployment does not wait for old pods to stop before it makes the next new one.
func (f *Forecast) noteRace(r *run) {
	if r.rolling.raceNoted {
		return
	}
	r.rolling.raceNoted = true
	if d := f.decide(r, r.podFor(r.slots[r.rolling.placed])); d.Outcome == pods.Preempts && len(d.Victims) > 0 {
		f.warnings.add(r, fmt.Sprintf("new pods are made while old ones are still stopping, and may then preempt others, such as %s; the plan assumes that old pods stop at once",
			key(d.Victims[0].Namespace, d.Victims[0].Name)))
	}
}

func (f *Forecast) remove(r *run, old ...*livePod) {
	for _, pod := range old {
		if !pod.gone {
			f.cluster.RemovePod(r.Pod.Namespace, pod.name)
			f.changes++
			pod.lose()
			if !pod.terminating {
				r.removed++
			}
		}
	}
}

// place makes a pod, if that is yet to be done, and tells whether it gets a node.
func (f *Forecast) place(r *run, s *slot) bool {
	s.made = true
	// The pods of a DaemonSet differ in their node; those of a StatefulSet, in labels that a rule may select.
	alike := r.Ref.Kind != workload.KindDaemonSet && r.Ref.Kind != workload.KindStatefulSet
	if alike && r.failedAt == f.changes {
		s.decision, s.waited = r.failure, true
		return false
	}
	pod := r.podFor(s)
	if s.decision = f.decide(r, pod); s.decision.Outcome == pods.Unschedulable {
		if len(s.decision.ClearedNominations) > 0 {
			f.cluster.Commit(pod, s.decision)
			r.admitted.Status.NominatedNodeName = ""
		}
		r.failure, r.failedAt, s.waited = s.decision, f.changes, true
		return false
	}
	f.cluster.Commit(pod, s.decision)
	f.changes++
	id := key(pod.Namespace, pod.Name)
	s.placed, f.placed[id] = true, s
	for _, victim := range s.decision.Victims {
		victimID := key(victim.Namespace, victim.Name)
		if planned := f.placed[victimID]; planned != nil {
			planned.preemptedBy = id
		} else if old := f.live[victimID]; old != nil {
			old.lose()
		}
	}
	return true
}

func (f *Forecast) decide(r *run, pod *corev1.Pod) pods.Decision {
	return f.cluster.Decide(pod, pods.Options{DisablePreemption: f.options.DisablePreemption, DefaultSpread: r.spread})
}

// podFor shares all it can with the admitted pod.
func (r *run) podFor(s *slot) *corev1.Pod {
	if r.Ref.Kind == workload.KindPod {
		return r.admitted
	}
	pod := *r.admitted
	pod.Name = s.name
	controller := r.Ref.Kind
	switch r.Ref.Kind {
	case workload.KindDeployment:
		controller = workload.KindReplicaSet
	case workload.KindCronJob:
		controller = workload.KindJob
	case workload.KindDaemonSet:
		pod.Spec.Affinity = workload.PinnedTo(s.node, pod.Spec.Affinity)
	case workload.KindStatefulSet:
		pod.Labels = withLabel(pod.Labels, appsv1.StatefulSetPodNameLabel, s.name)
		pod.Labels[appsv1.PodIndexLabel] = strconv.Itoa(s.ordinal)
	}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: controller, Name: r.Ref.Name, Controller: ptr.To(true)}}
	return &pod
}
