package forecast

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/pods/qos"
	"github.com/atoll-fleet/atoll/internal/workload"
)

// Plan is what would happen. Its JSON is the output of 'atoll plan', and no list in it is null.
type Plan struct {
	Summary Tally `json:"summary"`
	// Workloads and Pods are in queue order.
	Workloads []Workload `json:"workloads"`
	Pods      []Pod      `json:"pods"`
	Warnings  []string   `json:"warnings"`
}

// Tally counts new pods by their outcome, and the pods that make way.
type Tally struct {
	Pods          int `json:"pods"`
	Scheduled     int `json:"scheduled"`
	Preempts      int `json:"preempts"`
	Unschedulable int `json:"unschedulable"`
	Victims       int `json:"victims"`
	// Removed are deleted by their own controllers.
	Removed int `json:"removed"`
}

// Action is what a workload's controller does.
type Action string

// The actions. Replace is for a bare Pod that exists.
const (
	Nothing       Action = "none"
	Create        Action = "create"
	Scale         Action = "scale"
	RollingUpdate Action = "rolling-update"
	Recreate      Action = "recreate"
	Replace       Action = "replace"
)

// Workload is what becomes of one workload.
type Workload struct {
	Kind      string             `json:"kind"`
	Namespace string             `json:"namespace"`
	Name      string             `json:"name"`
	Priority  int32              `json:"priority"`
	QOSClass  corev1.PodQOSClass `json:"qosClass"`
	Action    Action             `json:"action"`
	// Running counts its pods in the snapshot.
	Running int `json:"running"`
	Tally
	// Notes say what was assumed.
	Notes []string `json:"notes"`
}

// Pod is what becomes of one new pod.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Workload is such as "Deployment/web".
	Workload string             `json:"workload"`
	Priority int32              `json:"priority"`
	QOSClass corev1.PodQOSClass `json:"qosClass"`
	Outcome  pods.Outcome       `json:"outcome"`
	Node     string             `json:"node"`
	// Victims are given as namespace/name, and VictimDetails in the same order.
	Victims       []string `json:"victims"`
	VictimDetails []Victim `json:"victimDetails,omitempty"`
	Reason        string   `json:"reason"`
	// Blocked is set for an unschedulable pod that its controller does not get as far as making.
	Blocked bool `json:"blocked,omitempty"`
	// PreemptedBy names a pod of the plan that takes this one's place afterwards.
	PreemptedBy string `json:"preemptedBy,omitempty"`
}

// Victim is a preempted pod.
type Victim struct {
	Pod      string `json:"pod"`
	Priority int32  `json:"priority"`
	// Controller is a kind, or empty.
	Controller    string   `json:"controller"`
	BrokenBudgets []string `json:"brokenBudgets,omitempty"`
	Terminating   bool     `json:"terminating,omitempty"`
}

// Merge adds another plan's counts.
func (t *Tally) Merge(other Tally) {
	t.Pods += other.Pods
	t.Scheduled += other.Scheduled
	t.Preempts += other.Preempts
	t.Unschedulable += other.Unschedulable
	t.Victims += other.Victims
	t.Removed += other.Removed
}

func (t *Tally) add(pod *Pod) {
	t.Pods++
	t.Victims += len(pod.Victims)
	switch pod.Outcome {
	case pods.Scheduled:
		t.Scheduled++
	case pods.Preempts:
		t.Preempts++
	default:
		t.Unschedulable++
	}
}

func (f *Forecast) report() *Plan {
	plan := &Plan{Workloads: make([]Workload, 0, len(f.runs)), Pods: []Pod{}}
	for _, r := range f.runs {
		class, _ := qos.Class(&r.admitted.Spec)
		w := Workload{
			Kind: r.Ref.Kind, Namespace: r.Pod.Namespace, Name: r.Ref.Name, Priority: r.priority(), QOSClass: class,
			Action: r.action, Running: len(r.old), Tally: Tally{Removed: r.removed}, Notes: append([]string{}, r.notes...),
		}
		common := Pod{Namespace: w.Namespace, Workload: w.Kind + "/" + w.Name, Priority: w.Priority, QOSClass: class, Victims: []string{}}
		var firstStuck string
		var blocked int
		for _, s := range r.slots {
			pod := s.report(common, firstStuck)
			if !s.made {
				blocked++
			} else if !s.placed && firstStuck == "" {
				firstStuck = s.name
			}
			w.add(&pod)
			plan.Summary.add(&pod)
			plan.Pods = append(plan.Pods, pod)
		}
		if blocked > 0 {
			f.warnings.add(r, fmt.Sprintf("it stalls at %s, which has no node, with %s still to make", firstStuck, phrase.Count(blocked, "pod")))
		}
		plan.Summary.Removed += r.removed
		plan.Workloads = append(plan.Workloads, w)
	}
	plan.Warnings = append([]string{}, slices.Concat(f.warnings.list(), victimWarnings(plan.Pods), f.queueWarnings(plan.Pods))...)
	for _, object := range f.input.Custom {
		plan.Warnings = append(plan.Warnings, object+": it has spec.replicas, but the pods of a custom kind are not planned; they may need room too")
	}
	return plan
}

func (s *slot) report(pod Pod, firstStuck string) Pod {
	d := s.decision
	pod.Name, pod.Outcome, pod.Node, pod.Reason, pod.PreemptedBy = s.name, d.Outcome, d.Node, d.Reason, s.preemptedBy
	switch {
	case !s.made:
		pod.Outcome, pod.Blocked, pod.Reason = pods.Unschedulable, true, "not made, as its controller waits for "+firstStuck
	case !s.placed && s.node != "":
		pod.Reason = "meant for " + s.node + ": " + pod.Reason
	case s.placed && s.waited:
		pod.Reason = "pending until other pods of the plan have come or gone; then " + pod.Reason
	}
	if s.preemptedBy != "" {
		pod.Reason += "; later preempted by " + s.preemptedBy
	}
	for _, victim := range d.Victims {
		id := key(victim.Namespace, victim.Name)
		pod.Victims = append(pod.Victims, id)
		pod.VictimDetails = append(pod.VictimDetails, Victim{id, victim.Priority, victim.Controller, victim.BrokenBudgets, victim.Terminating})
	}
	return pod
}

func victimWarnings(planned []Pod) []string {
	var ofJobs, bare, warnings []string
	byBudget := map[string][]string{}
	for i := range planned {
		for _, victim := range planned[i].VictimDetails {
			if victim.Terminating {
				continue // it is going anyway
			}
			switch victim.Controller {
			case workload.KindJob:
				ofJobs = append(ofJobs, victim.Pod)
			case "":
				bare = append(bare, victim.Pod)
			}
			for _, budget := range victim.BrokenBudgets {
				namespace, _, _ := strings.Cut(victim.Pod, "/")
				id := key(namespace, budget)
				byBudget[id] = append(byBudget[id], victim.Pod)
			}
		}
	}
	warn := func(victims []string, what string) {
		if len(victims) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s %s: %s", phrase.Count(len(victims), "victim"), what, firstFew(victims)))
		}
	}
	warn(ofJobs, "of a Job would lose the work done so far, and count against the Job's backoffLimit unless its podFailurePolicy says otherwise")
	warn(bare, "with no controller would not be made again")
	for _, budget := range slices.Sorted(maps.Keys(byBudget)) {
		warn(byBudget[budget], "would break PodDisruptionBudget "+budget)
	}
	return warnings
}

func (f *Forecast) queueWarnings(planned []Pod) []string {
	if len(planned) == 0 {
		return nil
	}
	var ahead []string
	for id, priority := range f.queued {
		if priority >= planned[len(planned)-1].Priority {
			ahead = append(ahead, id)
		}
	}
	if len(ahead) == 0 {
		return nil
	}
	slices.Sort(ahead)
	return []string{fmt.Sprintf("the snapshot has %s ahead in the queue, which the plan leaves pending but which may take room first: %s",
		phrase.Count(len(ahead), "pending pod"), firstFew(ahead))}
}
