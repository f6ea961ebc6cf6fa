package workloads

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

// tally is how a Job's pods have ended, including those that its status does not count yet.
type tally struct {
	succeeded, failed int32
	completed         indexes
	// settled is set when the status counts them all.
	settled bool
}

func tracked(pod *corev1.Pod) bool {
	return slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer)
}

// countPods brings the Job's counts one step on. A pod that has ended is first listed in the status, then loses its finalizer,
// and then moves from the list to a count. So it is counted once, whenever it is deleted and wherever this process stops.
func (p *plan) countPods(job *batchv1.Job, pods []*corev1.Pod) tally {
	status := &job.Status
	listed := ptr.Deref(status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{})
	completions := int(ptr.Deref(job.Spec.Completions, 0))
	t := tally{completed: parseIndexes(status.CompletedIndexes, completions)}
	var uncounted batchv1.UncountedTerminatedPods
	awaitsEnd := ptr.Deref(job.Spec.PodReplacementPolicy, "") == batchv1.Failed
	for _, pod := range where(pods, tracked) {
		switch {
		case slices.Contains(listed.Succeeded, pod.UID):
			uncounted.Succeeded = append(uncounted.Succeeded, pod.UID)
			p.untrack(pod)
		case slices.Contains(listed.Failed, pod.UID):
			uncounted.Failed = append(uncounted.Failed, pod.UID)
			p.untrack(pod)
		case pod.Status.Phase == corev1.PodSucceeded:
			uncounted.Succeeded = append(uncounted.Succeeded, pod.UID)
			if index := indexOf(pod); indexed(job) && index >= 0 && index < completions {
				t.completed[index] = true
			}
		case admit.Finished(pod), terminating(pod) && (!awaitsEnd || pod.Spec.NodeName == ""):
			uncounted.Failed = append(uncounted.Failed, pod.UID)
		}
	}
	status.Succeeded += count(listed.Succeeded, func(uid types.UID) bool { return !slices.Contains(uncounted.Succeeded, uid) })
	status.Failed += count(listed.Failed, func(uid types.UID) bool { return !slices.Contains(uncounted.Failed, uid) })
	status.UncountedTerminatedPods = &uncounted
	t.succeeded, t.failed = status.Succeeded+int32(len(uncounted.Succeeded)), status.Failed+int32(len(uncounted.Failed))
	t.settled = len(uncounted.Succeeded)+len(uncounted.Failed) == 0
	if indexed(job) {
		status.CompletedIndexes, t.succeeded = t.completed.String(), int32(len(t.completed))
	}
	return t
}

func (p *plan) untrack(pod *corev1.Pod) {
	pod = pod.DeepCopy()
	pod.Finalizers = slices.DeleteFunc(pod.Finalizers, func(name string) bool { return name == batchv1.JobTrackingFinalizer })
	p.add(update, pod)
}

// stopPods deletes pods without counting them as failures.
func (p *plan) stopPods(pods []*corev1.Pod) {
	for _, pod := range where(pods, tracked) {
		p.untrack(pod)
	}
	p.deletePods(pods...)
}

// planUntrackedPod frees a pod that no Job will count. The job is its controller, or nil.
func planUntrackedPod(pod *corev1.Pod, job *batchv1.Job) (p plan) {
	if tracked(pod) && (job == nil || job.DeletionTimestamp != nil || jobEnd(job) != nil) {
		p.untrack(pod)
	}
	return p
}

func indexed(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.CompletionMode, "") == batchv1.IndexedCompletion
}

func indexOf(pod *corev1.Pod) int {
	index, err := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
	if err != nil {
		return -1
	}
	return index
}

// indexes is a set of completion indexes, which a status holds as the likes of "0-2,5".
type indexes map[int]bool

func parseIndexes(text string, completions int) indexes {
	set := indexes{}
	for part := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, err := strconv.Atoi(from)
		last, _ := strconv.Atoi(to) // none is 0
		for i := first; err == nil && i <= max(first, last) && i < completions; i++ {
			set[i] = true
		}
	}
	return set
}

func (set indexes) String() string {
	var text strings.Builder
	for _, i := range slices.Sorted(maps.Keys(set)) {
		switch {
		case !set[i-1]:
			text.WriteString("," + strconv.Itoa(i))
		case !set[i+1]:
			text.WriteString("-" + strconv.Itoa(i))
		}
	}
	return strings.TrimPrefix(text.String(), ",")
}
