package workloads

import (
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

// shuffle lets controllers, nodes, the clock and the user act in any order, and checks after every step.
func shuffle(t *rapid.T, w *world, user, check func()) {
	for range 200 {
		switch choice := rapid.IntRange(0, 19).Draw(t, "step"); {
		case choice == 10:
			user()
		case choice == 11:
			w.now = w.now.Add(3 * time.Second)
		case choice%3 == 0 && len(w.pods()) > 0:
			k := keyOf(rapid.SampledFrom(w.pods()).Draw(t, "pod"))
			w.runPod(k)
			w.control(k)
		default:
			w.control(rapid.SampledFrom(where(w.keys(), func(k key) bool {
				name := k.kind.Elem().Name()
				return name != "Pod" && name != "Node" && name != "ControllerRevision"
			})).Draw(t, "controller"))
		}
		check()
	}
}

// rest lets all timers run out.
func (w *world) rest() {
	for w.settle(); w.wake() > 0; {
		w.after(w.wake())
	}
}

func (w *world) available(minReady int32) int32 {
	return count(w.pods(), new(plan).availability(minReady, w.now))
}

func anyImage(t *rapid.T) string {
	return rapid.SampledFrom([]string{"v2", "v1", "v3", brokenImage}).Draw(t, "image")
}

func endsHealthy[T object](t *rapid.T, w *world, pods int32) {
	setImage[T](w, "last").rest()
	expect(t, "pods", len(w.pods()), int(pods))
	expect(t, "pods of the last template", w.images()["last"], int(pods))
	expect(t, "health", healthOf(t, named[T](w, "web")), status.CurrentStatus)
}

func TestDeploymentKeepsItsBoundsInAnyOrder(t *testing.T) {
	testenv.SeedRapid()
	rapid.Check(t, func(t *rapid.T) {
		desired, surge := rapid.Int32Range(1, 6).Draw(t, "replicas"), rapid.Int32Range(0, 3).Draw(t, "surge")
		unavailable := rapid.Int32Range(max(0, 1-surge), 3).Draw(t, "unavailable")
		d := deployment(desired)
		d.Spec.MinReadySeconds = rapid.Int32Range(0, 1).Draw(t, "minReady") * 5
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(surge)), MaxUnavailable: new(intstr.FromInt32(unavailable))}
		w := newWorld(t, d)
		w.rest()
		setImage[*appsv1.Deployment](w, "v2")
		shuffle(t, w, func() { setImage[*appsv1.Deployment](w, anyImage(t)) }, func() {
			if pods, available := count(w.pods(), active), w.available(d.Spec.MinReadySeconds); pods > desired+surge || available < desired-unavailable {
				t.Fatalf("%d pods, of which %d are available", pods, available)
			}
		})
		endsHealthy[*appsv1.Deployment](t, w, desired)
	})
}

func TestDeploymentRecoversFromAnyEdits(t *testing.T) {
	testenv.SeedRapid()
	rapid.Check(t, func(t *rapid.T) {
		d := deployment(3)
		recreate := rapid.Bool().Draw(t, "recreate")
		if recreate {
			d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		}
		w := newWorld(t, d)
		shuffle(t, w, func() {
			edit(w, "web", func(d *appsv1.Deployment) {
				d.Spec.Replicas, d.Spec.Paused = new(rapid.Int32Range(0, 6).Draw(t, "replicas")), rapid.Bool().Draw(t, "paused")
				d.Spec.Template.Spec.Containers[0].Image = anyImage(t)
			})
		}, func() {
			images := map[string]bool{}
			for _, pod := range w.pods() {
				images[pod.Spec.Containers[0].Image] = true
			}
			if recreate && len(images) > 1 {
				t.Fatalf("pods of several templates at once: %v", images)
			}
		})
		edit(w, "web", func(d *appsv1.Deployment) { d.Spec.Paused = false })
		endsHealthy[*appsv1.Deployment](t, w, *named[*appsv1.Deployment](w, "web").Spec.Replicas)
	})
}

func TestDaemonSetKeepsItsBoundsInAnyOrder(t *testing.T) {
	testenv.SeedRapid()
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.Int32Range(1, 5).Draw(t, "nodes")
		surge, unavailable := rapid.Int32Range(1, 3).Draw(t, "pace"), int32(0)
		if rapid.Bool().Draw(t, "in place") {
			surge, unavailable = unavailable, surge
		}
		set := daemonSet()
		set.Spec.MinReadySeconds = rapid.Int32Range(0, 1).Draw(t, "minReady") * 5
		set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromInt32(surge)), MaxUnavailable: new(intstr.FromInt32(unavailable))}
		w := newWorld(t, set)
		for i := range int(nodes) {
			w.apply(write{verb: create, object: node("node-" + strconv.Itoa(i))})
		}
		w.rest()
		setImage[*appsv1.DaemonSet](w, "v2")
		shuffle(t, w, func() { setImage[*appsv1.DaemonSet](w, anyImage(t)) }, func() {
			if pods, available := count(w.pods(), active), w.available(set.Spec.MinReadySeconds); pods > nodes+surge || available < nodes-unavailable {
				t.Fatalf("%d pods, of which %d are available", pods, available)
			}
		})
		endsHealthy[*appsv1.DaemonSet](t, w, nodes)
	})
}

func TestOrderedStatefulSetLosesOnePodAtMost(t *testing.T) {
	testenv.SeedRapid()
	rapid.Check(t, func(t *rapid.T) {
		desired := rapid.Int32Range(1, 4).Draw(t, "replicas")
		w := newWorld(t, statefulSet(desired)).settle()
		setImage[*appsv1.StatefulSet](w, "v2")
		shuffle(t, w, func() { setImage[*appsv1.StatefulSet](w, "v"+strconv.Itoa(rapid.IntRange(1, 3).Draw(t, "image"))) }, func() {
			if available := w.available(0); available < desired-1 {
				t.Fatalf("%d pods are available", available)
			}
		})
		endsHealthy[*appsv1.StatefulSet](t, w, desired)
	})
}

func TestJobCountsEachPodOnceWheneverItIsDeleted(t *testing.T) {
	testenv.SeedRapid()
	rapid.Check(t, func(t *rapid.T) {
		j := job(rapid.Int32Range(1, 5).Draw(t, "completions"), rapid.Int32Range(1, 3).Draw(t, "parallelism"))
		j.Spec.BackoffLimit = new(int32(1000))
		if rapid.Bool().Draw(t, "indexed") {
			j.Spec.CompletionMode = new(batchv1.IndexedCompletion)
		}
		w := newWorld(t, j)
		ended := map[corev1.PodPhase]int32{}
		end := func(pod *corev1.Pod, phase corev1.PodPhase) {
			ended[phase]++
			w.end(pod.Name, phase)
		}
		shuffle(t, w, func() {
			for _, pod := range w.pods() {
				switch fate := rapid.IntRange(0, 3).Draw(t, "fate"); {
				case fate == 0 && active(pod):
					end(pod, corev1.PodSucceeded)
				case fate == 1 && active(pod):
					end(pod, corev1.PodFailed)
				case fate >= 2 && pod.DeletionTimestamp == nil:
					if active(pod) {
						ended[corev1.PodFailed]++
					}
					w.apply(write{verb: remove, object: pod})
				}
			}
		}, func() {
			if running := count(w.pods(), active); running > min(*j.Spec.Parallelism, *j.Spec.Completions-ended[corev1.PodSucceeded]) {
				t.Fatalf("%d pods run after %v", running, ended)
			}
		})
		for w.rest(); count(w.pods(), active) > 0; w.rest() {
			end(where(w.pods(), active)[0], corev1.PodSucceeded)
		}
		j = named[*batchv1.Job](w, "web")
		expect(t, "complete", jobCondition(j, batchv1.JobComplete) != nil, true)
		expect(t, "succeeded, in the status and in fact", []int32{j.Status.Succeeded, ended[corev1.PodSucceeded]}, []int32{*j.Spec.Completions, *j.Spec.Completions})
		expect(t, "failed", j.Status.Failed, ended[corev1.PodFailed])
		expect(t, "pods still held", count(w.pods(), tracked), 0)
	})
}
