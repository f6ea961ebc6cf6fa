package workloads

import (
	"errors"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

func TestRolloutSteps(t *testing.T) {
	up := func(n int32) share { return share{size: n, available: n, pods: n} }
	hold := func(r *rollout) { r.hold(true) }
	for name, c := range map[string]struct {
		step         func(*rollout)
		desired      int32
		current, old share
		want         [2]int32
	}{
		"surge first":                         {(*rollout).roll, 10, share{}, up(10), [2]int32{3, 10}},
		"then what may be unavailable":        {(*rollout).roll, 10, share{size: 3}, up(10), [2]int32{3, 8}},
		"stuck":                               {(*rollout).roll, 10, share{size: 5}, up(8), [2]int32{5, 8}},
		"broken old pods make way":            {(*rollout).roll, 10, share{size: 3, available: 3}, share{size: 10}, [2]int32{3, 5}},
		"waits for a ReplicaSet to act":       {(*rollout).roll, 10, share{size: 3}, share{size: 8, available: 8, changing: true}, [2]int32{3, 8}},
		"a slip of many zeros can be undone":  {(*rollout).roll, 10, share{size: 1e9, changing: true}, share{}, [2]int32{10, 0}},
		"scaled down while stuck":             {(*rollout).roll, 6, share{size: 6}, up(4), [2]int32{5, 4}},
		"recreate stops the old":              {(*rollout).recreate, 10, share{}, up(10), [2]int32{0, 0}},
		"recreate waits for terminating pods": {(*rollout).recreate, 10, share{}, share{pods: 1}, [2]int32{0, 0}},
		"recreate starts the new":             {(*rollout).recreate, 10, share{}, share{}, [2]int32{10, 0}},
		"paused halfway":                      {hold, 10, up(5), up(8), [2]int32{5, 8}},
		"paused, scaled up":                   {hold, 12, share{}, up(10), [2]int32{0, 12}},
		"paused, scaled down":                 {hold, 6, share{size: 5}, up(8), [2]int32{1, 8}},
	} {
		t.Run(name, func(t *testing.T) {
			r := &rollout{desired: c.desired, surge: 3, unavailable: 2, current: c.current, old: []share{c.old}}
			c.step(r)
			expect(t, "current and old size", [2]int32{r.current.size, r.old[0].size}, c.want)
		})
	}
}

func webDeployment(w *world) *appsv1.Deployment { return named[*appsv1.Deployment](w, "web") }

func history(w *world) map[string]int {
	revisions := map[string]int{}
	for _, set := range filed[*appsv1.ReplicaSet](w.view, "") {
		revisions[set.Spec.Template.Spec.Containers[0].Image] = revisionOf(set)
	}
	return revisions
}

func TestDeploymentNumbersAndLimitsItsHistory(t *testing.T) {
	d := deployment(2)
	d.Spec.RevisionHistoryLimit = new(int32(2))
	w := newWorld(t, d).settle()
	for _, image := range []string{"v2", "v3", "v1", "v4"} {
		setImage[*appsv1.Deployment](w, image).settle()
	}
	expect(t, "history", history(w), map[string]int{"v3": 3, "v1": 4, "v4": 5})
	expect(t, "revision", webDeployment(w).Annotations[revisionAnnotation], "5")
	expect(t, "timer at rest", w.wake(), 0)
}

func TestDeploymentMissesItsDeadlineAndRecovers(t *testing.T) {
	w := newWorld(t, deployment(4)).settle()
	setImage[*appsv1.Deployment](w, brokenImage).settle()
	expect(t, "pods", w.images(), map[string]int{"v1": 3, brokenImage: 2})
	expect(t, "timer", w.wake(), 600*time.Second)
	expect(t, "health before the deadline", healthOf(t, webDeployment(w.after(599*time.Second))), status.InProgressStatus)
	expect(t, "health after it", healthOf(t, webDeployment(w.after(time.Second))), status.FailedStatus)
	expect(t, "timer after it", w.wake(), 0)

	// The status that first shows the new generation must not still say that it failed.
	for setImage[*appsv1.Deployment](w, "v2"); webDeployment(w).Status.ObservedGeneration < webDeployment(w).Generation; {
		w.control(keyOf(webDeployment(w)))
	}
	expect(t, "health of the next rollout", healthOf(t, webDeployment(w)), status.InProgressStatus)
	expect(t, "health in the end", healthOf(t, webDeployment(w.settle())), status.CurrentStatus)
}

func TestPausedDeploymentScalesAndHasNoDeadline(t *testing.T) {
	w := newWorld(t, deployment(2)).settle()
	edit(w, "web", func(d *appsv1.Deployment) { d.Spec.Paused, d.Spec.Replicas = true, new(int32(3)) })
	setImage[*appsv1.Deployment](w, brokenImage).settle().after(time.Hour)
	expect(t, "pods", w.images(), map[string]int{"v1": 3})
	expect(t, "history", history(w), map[string]int{"v1": 1})
	edit(w, "web", func(d *appsv1.Deployment) { d.Spec.Paused = false })
	expect(t, "time left once resumed", w.settle().wake(), 600*time.Second)
}

func TestDeploymentWaitsForMinReadySeconds(t *testing.T) {
	d := deployment(1)
	d.Spec.MinReadySeconds = 7
	w := newWorld(t, d).settle()
	expect(t, "health", healthOf(t, webDeployment(w)), status.InProgressStatus)
	expect(t, "timer", w.wake(), 7*time.Second)
	expect(t, "health later", healthOf(t, webDeployment(w.after(7*time.Second))), status.CurrentStatus)
}

func TestDeploymentAvoidsANameThatIsTaken(t *testing.T) {
	d := deployment(1)
	other := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: hashedName(d, hashOf(&d.Spec.Template, 0))}, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32)}}
	w := newWorld(t, d, other).settle()
	expect(t, "collisions", webDeployment(w).Status.CollisionCount, new(int32(1)))
	expect(t, "pods", w.images(), map[string]int{"v1": 1})
}

func TestReplicaSetAdoptsAndReleasesByLabel(t *testing.T) {
	w := newWorld(t, deployment(2)).settle()
	pod := w.pods()[0].Name
	edit(w, pod, func(pod *corev1.Pod) { pod.Labels["app"] = "debug" })
	expect(t, "pods", len(w.settle().pods()), 3)
	expect(t, "owners", len(named[*corev1.Pod](w, pod).OwnerReferences), 0)
	edit(w, pod, func(pod *corev1.Pod) { pod.Labels["app"] = "web" })
	expect(t, "pods once it is back", len(w.settle().pods()), 2)
}

func TestReplicaSetReplacesFailedPodsEverMoreSlowly(t *testing.T) {
	w := newWorld(t, deployment(1)).settle()
	var pauses []time.Duration
	for range 7 {
		w.end(where(w.pods(), active)[0].Name, corev1.PodFailed)
		pauses = append(pauses, w.settle().wake()/time.Second)
		w.rest()
	}
	expect(t, "pauses", pauses, []time.Duration{0, 4, 8, 16, 32, 32, 32})
	expect(t, "pods", len(w.pods()), keptFailures+1)
}

func TestRefusalIsReportedOnce(t *testing.T) {
	set := &appsv1.ReplicaSet{ObjectMeta: web(), Spec: appsv1.ReplicaSetSpec{Template: webTemplate()}}
	for _, reason := range []string{"first", "second"} {
		p := planReplicaSet(set, nil, time.Now())
		p.refused(errors.New(reason))
		set = p.status.(*appsv1.ReplicaSet)
		expect(t, "message", set.Status.Conditions[0].Message, "first")
	}
}

func TestScaleDownOrder(t *testing.T) {
	pod := func(name, node string, phase corev1.PodPhase, readyAt int64, cost string) *corev1.Pod {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{corev1.PodDeletionCost: cost}}}
		pod.Spec.NodeName, pod.Status.Phase = node, phase
		if readyAt > 0 {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Unix(readyAt, 0)}}
		}
		return pod
	}
	want := []*corev1.Pod{
		pod("unbound", "", corev1.PodPending, 0, "9"), pod("starting", "a", corev1.PodPending, 0, ""), pod("not ready", "b", corev1.PodRunning, 0, "9"),
		pod("cheap", "c", corev1.PodRunning, 1, "-1"), pod("crowded", "a", corev1.PodRunning, 1, ""),
		pod("young", "d", corev1.PodRunning, 2, ""), pod("old", "e", corev1.PodRunning, 1, ""), pod("dear", "f", corev1.PodRunning, 3, "1"),
	}
	given := slices.Clone(want)
	slices.Reverse(given)
	for i, got := range cheapestFirst(given, ready) {
		expect(t, "next pod", got.Name, want[i].Name)
	}
}
