package workloads

import (
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/wake"
)

func planJob(job *batchv1.Job, pods []*corev1.Pod, now time.Time) (p plan) {
	if end := jobEnd(job); end != nil {
		if ttl := job.Spec.TTLSecondsAfterFinished; ttl != nil && p.due(end.LastTransitionTime.Add(seconds(*ttl)), now) {
			p.add(remove, job)
		}
		return p
	}
	if manager := ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName); manager != batchv1.JobControllerName {
		return p
	}
	next := job.DeepCopy()
	p.status = next
	t := p.countPods(next, pods)
	running := where(pods, active)
	status := &next.Status
	status.Active, status.Ready, status.Terminating = int32(len(running)), ptr.To(count(running, ready)), ptr.To(count(pods, terminating))

	// The outcome is stored before any pod is stopped, since the pods may be the only evidence for it.
	failure, success := jobCondition(job, batchv1.JobFailureTarget), jobCondition(job, batchv1.JobSuccessCriteriaMet)
	if failure != nil || success != nil {
		p.deletePods(running...) // they count as failed
		if len(running) == 0 && *status.Terminating == 0 && t.settled {
			p.endJob(next, failure, success, now)
		}
		return p
	}
	suspended := ptr.Deref(job.Spec.Suspend, false)
	p.followSuspension(next, suspended, now)
	if name, reason, message := p.outcome(next, t, running, now); name != "" {
		setJobCondition(next, name, corev1.ConditionTrue, reason, message, now)
		p.writes = nil
		return p
	}

	wanted := ptr.Deref(job.Spec.Parallelism, 1)
	switch {
	case suspended:
		wanted = 0
	case job.Spec.Completions != nil:
		wanted = max(0, min(wanted, *job.Spec.Completions-t.succeeded))
	case t.succeeded > 0:
		wanted = min(wanted, status.Active) // one success ends a work queue
	}
	missing := wanted - status.Active
	if missing < 0 {
		p.stopPods(cheapestFirst(running, ready)[:-missing])
	}
	if ptr.Deref(job.Spec.PodReplacementPolicy, "") == batchv1.Failed {
		missing -= *status.Terminating
	}
	if missing > 0 && p.due(retryTime(pods), now) {
		p.createPods(jobPods(job, min(int(missing), burst), t.completed, running)...)
	}
	return p
}

func (p *plan) followSuspension(job *batchv1.Job, suspended bool, now time.Time) {
	switch was := jobCondition(job, batchv1.JobSuspended) != nil; {
	case suspended && !was:
		setJobCondition(job, batchv1.JobSuspended, corev1.ConditionTrue, "JobSuspended", "The Job is suspended.", now)
		job.Status.StartTime, p.event = nil, normal("Suspended", "The Job is suspended")
	case !suspended && was:
		setJobCondition(job, batchv1.JobSuspended, corev1.ConditionFalse, "JobResumed", "The Job was resumed.", now)
		p.event = normal("Resumed", "The Job was resumed")
	}
	if !suspended && job.Status.StartTime == nil {
		job.Status.StartTime = ptr.To(metav1.NewTime(now))
	}
}

// outcome returns no condition while the Job may go either way.
func (p *plan) outcome(job *batchv1.Job, t tally, running []*corev1.Pod, now time.Time) (name batchv1.JobConditionType, reason, message string) {
	var restarted int32
	for _, pod := range running {
		restarted += restarts(pod)
	}
	limit, deadline, completions := ptr.Deref(job.Spec.BackoffLimit, 6), job.Spec.ActiveDeadlineSeconds, job.Spec.Completions
	switch {
	case t.failed > limit, job.Spec.Template.Spec.RestartPolicy == corev1.RestartPolicyOnFailure && restarted >= max(limit, 1):
		return batchv1.JobFailureTarget, batchv1.JobReasonBackoffLimitExceeded, "Its pods failed more often than backoffLimit allows."
	case len(running) == 0 && t.succeeded >= ptr.Deref(completions, 1):
		return batchv1.JobSuccessCriteriaMet, batchv1.JobReasonCompletionsReached, "Enough of its pods have succeeded."
	case deadline != nil && job.Status.StartTime != nil && p.due(job.Status.StartTime.Add(seconds(*deadline)), now):
		return batchv1.JobFailureTarget, batchv1.JobReasonDeadlineExceeded, "It ran for longer than activeDeadlineSeconds."
	}
	return "", "", ""
}

func (p *plan) endJob(job *batchv1.Job, failure, success *batchv1.JobCondition, now time.Time) {
	if failure != nil {
		setJobCondition(job, batchv1.JobFailed, corev1.ConditionTrue, failure.Reason, failure.Message, now)
		p.event = event{corev1.EventTypeWarning, failure.Reason, failure.Message}
		return
	}
	setJobCondition(job, batchv1.JobComplete, corev1.ConditionTrue, success.Reason, success.Message, now)
	job.Status.CompletionTime, p.event = ptr.To(metav1.NewTime(now)), normal("Completed", "The Job has completed")
}

// retryTime is 10 seconds after the last failure, doubled for each earlier one, and at most 6 minutes after.
func retryTime(pods []*corev1.Pod) (last time.Time) {
	failed := where(pods, func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp == nil
	})
	if len(failed) == 0 {
		return last
	}
	for _, pod := range failed {
		times := []time.Time{last, pod.CreationTimestamp.Time}
		for _, status := range pod.Status.ContainerStatuses {
			if ended := status.State.Terminated; ended != nil {
				times = append(times, ended.FinishedAt.Time)
			}
		}
		last = slices.MaxFunc(times, time.Time.Compare)
	}
	return last.Add(wake.BackOff(10*time.Second, len(failed)-1, 6*time.Minute))
}

func jobPods(job *batchv1.Job, n int, completed indexes, running []*corev1.Pod) (pods []*corev1.Pod) {
	busy := indexes{}
	for _, pod := range running {
		busy[indexOf(pod)] = true
	}
	for index := 0; len(pods) < n; index++ {
		if indexed(job) && (completed[index] || busy[index]) {
			continue
		}
		pod := newPod(job, &job.Spec.Template, nil)
		pod.Finalizers = append(pod.Finalizers, batchv1.JobTrackingFinalizer)
		if indexed(job) {
			mark := labels.Set{batchv1.JobCompletionIndexAnnotation: strconv.Itoa(index)}
			pod.Labels, pod.Annotations = labels.Merge(pod.Labels, mark), labels.Merge(pod.Annotations, mark)
			pod.GenerateName += strconv.Itoa(index) + "-"
		}
		pods = append(pods, pod)
	}
	return pods
}

// jobCondition returns nil unless the Job has one of the conditions, and it is true.
func jobCondition(job *batchv1.Job, names ...batchv1.JobConditionType) *batchv1.JobCondition {
	for _, c := range job.Status.Conditions {
		if slices.Contains(names, c.Type) && c.Status == corev1.ConditionTrue {
			return &c
		}
	}
	return nil
}

func jobEnd(job *batchv1.Job) *batchv1.JobCondition {
	return jobCondition(job, batchv1.JobComplete, batchv1.JobFailed)
}

func setJobCondition(job *batchv1.Job, name batchv1.JobConditionType, state corev1.ConditionStatus, reason, message string, now time.Time) {
	others := slices.DeleteFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == name })
	job.Status.Conditions = slices.Concat(others, []batchv1.JobCondition{{
		Type: name, Status: state, Reason: reason, Message: message, LastProbeTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
	}})
}
