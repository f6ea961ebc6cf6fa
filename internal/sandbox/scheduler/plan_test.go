package scheduler

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/sandbox/nodes"
)

// world has one node of two cores, and stores what plan asks for.
type world struct {
	state
	t        *testing.T
	arrivals arrivals
}

func newWorld(t *testing.T) *world {
	return &world{t: t, state: state{
		nodes:    []*corev1.Node{nodes.New("n1", nodes.Size{CPU: resource.MustParse("2")}, nil)},
		siblings: func(*corev1.Pod) labels.Selector { return nil },
	}}
}

func (w *world) add(name string, priority int32, cpu string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: strconv.Itoa(len(w.pods) + 8)},
		Spec: corev1.PodSpec{Priority: &priority, Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
		}}},
	}
	w.pods = append(w.pods, pod)
	return pod
}

// want plays passes until one has no steps, and compares their writes.
func (w *world) want(want ...string) {
	w.t.Helper()
	var got []string
	store := func(pod *corev1.Pod, status *corev1.PodStatus) {
		if status != nil {
			pod.Status, pod.ResourceVersion = *status, "999"
			got = append(got, fmt.Sprintf("%s %s%s@%s", pod.Name, pods.Condition(status, corev1.PodScheduled).Reason,
				pods.Condition(status, corev1.DisruptionTarget).Reason, status.NominatedNodeName))
		}
	}
	for range 10 {
		w.queue, w.arrivals = w.arrivals.queue(w.pods)
		for _, s := range plan(&w.state, metav1.Now()) {
			if store(s.pod, s.status); s.bindTo != "" {
				s.pod.Spec.NodeName, got = s.bindTo, append(got, "bind "+s.pod.Name)
			}
			for _, lower := range s.outranked {
				store(lower.pod, lower.status)
			}
			for _, victim := range s.victims {
				if store(victim.pod, victim.status); victim.pod.DeletionTimestamp == nil {
					victim.pod.DeletionTimestamp, got = &metav1.Time{}, append(got, "delete "+victim.pod.Name)
				}
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Error(diff)
	}
}

func TestQueueGoesByPriorityAndThenArrival(t *testing.T) {
	w := newWorld(t)
	w.add("z", 0, "1")
	w.add("y", 0, "1")
	w.add("x", 0, "1")
	high := w.add("high", 1, "1")
	w.want("bind high", "bind z", "y Unschedulable@", "x Unschedulable@")
	high.Status.Phase = corev1.PodSucceeded
	w.want("bind y")
}

func TestSomePodsAreLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.add("foreign", 0, "1").Spec.SchedulerName = "other"
	leaving := w.add("leaving", 9, "2")
	leaving.DeletionTimestamp, leaving.Status.NominatedNodeName = &metav1.Time{}, "n1"
	gated := w.add("gated", 0, "1")
	gated.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}}
	w.want("gated SchedulingGated@")
	gated.Spec.SchedulingGates = nil
	w.want("bind gated")
}

func TestPreemptionWritesEachThingOnceAndHoldsTheRoom(t *testing.T) {
	w := newWorld(t)
	w.add("a", 0, "1")
	w.add("b", 0, "1")
	w.want("bind a", "bind b")
	w.add("high", 5, "2")
	w.want("high Unschedulable@n1", "a PreemptionByScheduler@", "delete a", "b PreemptionByScheduler@", "delete b")
	w.pods = slices.Delete(w.pods, 0, 1)
	w.add("successor", 0, "1")
	w.want("successor Unschedulable@")
	w.pods = slices.Delete(w.pods, 0, 1)
	w.want("bind high", "successor Unschedulable@") // now with another shortfall
}

func TestPreemptionThatWasCutShortIsFinished(t *testing.T) {
	w := newWorld(t)
	victim := w.add("victim", 0, "2")
	w.want("bind victim")
	w.add("high", 5, "2")
	w.want("high Unschedulable@n1", "victim PreemptionByScheduler@", "delete victim")
	victim.DeletionTimestamp = nil
	w.want("delete victim")
}

func TestLongQueueIsTakenInParts(t *testing.T) {
	w := newWorld(t)
	for i := range maxSteps + 1 {
		w.add(strconv.Itoa(i), 0, "1m")
	}
	w.queue = w.pods
	if steps := plan(&w.state, metav1.Now()); len(steps) != maxSteps {
		t.Errorf("one pass has %d steps", len(steps))
	}
}
