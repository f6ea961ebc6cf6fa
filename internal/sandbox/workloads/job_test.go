package workloads

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestJobOutcomes(t *testing.T) {
	endOne := func(w *world, phase corev1.PodPhase) *world {
		w.end(where(w.pods(), active)[0].Name, phase)
		return w.settle()
	}
	for name, c := range map[string]struct {
		spec   func(*batchv1.JobSpec)
		play   func(*world)
		reason string
		counts [2]int32
	}{
		"one success ends a work queue": {
			func(s *batchv1.JobSpec) { s.Completions = nil },
			func(w *world) { endOne(endOne(w, corev1.PodSucceeded), corev1.PodFailed) },
			batchv1.JobReasonCompletionsReached, [2]int32{1, 1},
		},
		"too many failed pods": {
			func(s *batchv1.JobSpec) { s.BackoffLimit = new(int32(1)) },
			func(w *world) {
				expect(w.t, "pause", endOne(w, corev1.PodFailed).wake(), 10*time.Second)
				endOne(w.after(10*time.Second), corev1.PodFailed)
			},
			batchv1.JobReasonBackoffLimitExceeded, [2]int32{0, 3},
		},
		"too many restarts": {
			func(s *batchv1.JobSpec) { s.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure },
			func(w *world) {
				edit(w, w.pods()[0].Name, func(pod *corev1.Pod) { pod.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 6}} })
			},
			batchv1.JobReasonBackoffLimitExceeded, [2]int32{0, 2},
		},
		"the deadline starts again after a suspension": {
			func(s *batchv1.JobSpec) { s.ActiveDeadlineSeconds = new(int64(60)) },
			func(w *world) {
				edit(w, "web", func(j *batchv1.Job) { j.Spec.Suspend = new(true) })
				expect(w.t, "pods while suspended", len(w.settle().after(time.Hour).pods()), 0)
				edit(w, "web", func(j *batchv1.Job) { j.Spec.Suspend = nil })
				expect(w.t, "pods once resumed", len(w.settle().pods()), 2)
				expect(w.t, "time left", w.wake(), time.Minute)
				w.after(time.Minute)
			},
			batchv1.JobReasonDeadlineExceeded, [2]int32{0, 2},
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := job(3, 2)
			j.Spec.TTLSecondsAfterFinished = new(int32(30))
			c.spec(&j.Spec)
			w := newWorld(t, j).settle()
			c.play(w)
			j = named[*batchv1.Job](w.settle(), "web")
			if end := jobEnd(j); end == nil || end.Reason != c.reason {
				t.Fatalf("conditions: %+v", j.Status.Conditions)
			}
			expect(t, "succeeded and failed", [2]int32{j.Status.Succeeded, j.Status.Failed}, c.counts)
			expect(t, "active pods", count(w.pods(), active), 0)
			expect(t, "time to live", w.wake(), 30*time.Second)
			expect(t, "gone after it", named[*batchv1.Job](w.after(30*time.Second), "web") == nil, true)
		})
	}
}

func TestPodsOfADeletedJobAreFreed(t *testing.T) {
	w := newWorld(t, job(2, 2)).settle()
	expect(t, "held pods", count(w.pods(), tracked), 2)
	w.apply(write{verb: remove, object: job(2, 2)})
	expect(t, "held pods later", count(w.settle().pods(), tracked), 0)
}

func TestIndexes(t *testing.T) {
	for text, want := range map[string]string{"": "", "0": "0", "0,1,2,5,7-8": "0-2,5,7-8", "8-2000000000,x": "8-9"} {
		expect(t, text, parseIndexes(text, 10).String(), want)
	}
}
