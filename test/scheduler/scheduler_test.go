// Package scheduler compares Atoll's predictions with the decisions of a real kube-scheduler.
//
// For a longer run: go test ./test/scheduler -v -timeout 1h -cases 500 -seed 2
package scheduler

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

var (
	cases = flag.Int("cases", 40, "the number of random clusters")
	seed  = flag.Uint64("seed", 1, "the seed of the random clusters")
)

func TestMain(m *testing.M) { os.Exit(kube.Main(m)) }

// TestRandomClusters demands the very node and victims that the scheduler chooses, and the same lead over every
// other node as in its logged scores. Where they tie, Atoll must name the first of those nodes, and the pod is put
// there. So a case depends on its seed and number alone, and can be run again with -run 'RandomClusters/^7$'.
func TestRandomClusters(t *testing.T) {
	shared := newCluster(t)
	shared.scheduler = startScheduler(t, shared.server)
	seen, played := tally{}, 0
	for index := range *cases {
		t.Run(fmt.Sprint(index), func(t *testing.T) {
			played++
			g := game{cluster: *shared, draw: newGenerator(*seed, index), seen: seen, counted: map[string]bool{}}
			g.T = t
			g.play()
		})
	}
	if played == *cases && !t.Failed() {
		seen.require(t, max(1, *cases/20))
	}
}

// game is one random cluster and the pods that come to it.
type game struct {
	cluster
	draw *generator
	seen tally
	// counted keeps a pod that is refused twice from being seen twice.
	counted map[string]bool
}

func (g *game) play() {
	g.populate()
	var nominated []*corev1.Pod
	for range 4 {
		pod := g.draw.newcomer()
		start := g.state()
		predicted := g.plan([]any{pod})
		if len(predicted) != 1 {
			g.Fatalf("the plan for one pod is %+v", predicted)
		}
		v := g.compare(pod, start, start)
		g.expect(predicted[0], v)
		if v.Outcome == pods.Preempts {
			nominated = append(nominated, pod) // and its victims stay terminating
		} else {
			g.carryOut(pod, v, start)
		}
	}
	g.playSeveral()
	for _, pod := range nominated {
		g.retry(pod)
	}
}

func (g *game) populate() {
	g.empty()
	g.clock = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	// The log does not show budgets arriving, so they go first.
	for range g.draw.IntN(4) {
		budget := g.draw.budget()
		status := budget.Status
		g.create(budget)
		budget.Status = status
		check(g.T, g.api.Status().Update(g.Context(), budget))
	}
	var residents []*corev1.Pod
	for range 3 + g.draw.IntN(4) {
		node := g.draw.node()
		g.create(node)
		residents = append(residents, g.draw.residents(node.Name)...)
	}
	for _, i := range g.draw.Perm(len(residents)) {
		pod, phase := residents[i], corev1.PodRunning
		if g.draw.chance(5) {
			phase = corev1.PodSucceeded
		}
		g.run(pod, pod.Spec.NodeName, phase)
		if g.draw.chance(10) {
			check(g.T, g.api.Delete(g.Context(), pod)) // with no kubelet it terminates for ever
		}
	}
	g.catchUp(&corev1.Node{})
}

// playSeveral makes one plan, from a snapshot file, for some Pods and a Deployment. The scheduler gets them one by one.
func (g *game) playSeveral() {
	const replicas = 3
	replica := g.draw.newcomer()
	maps.Copy(replica.Labels, replicaLabels)
	if g.draw.chance(60) {
		replica.Spec.TopologySpreadConstraints = nil // the built-in ones apply
	}
	workloads := []any{&appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Namespace: replica.Namespace, Name: "replicated"},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: replicaLabels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: replica.Labels}, Spec: replica.Spec},
		},
	}}
	replica.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(g.owners[replica.Namespace], appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	single := map[string]*corev1.Pod{}
	for range 3 {
		pod := g.draw.newcomer()
		single[pod.Name], workloads = pod, append(workloads, pod)
	}

	snapshot := filepath.Join(g.TempDir(), "snapshot")
	check(g.T, os.WriteFile(snapshot, g.atoll("", "snapshot"), 0o600))
	predictions, start := g.plan(workloads, "--snapshot", snapshot), g.state()
	if len(predictions) != replicas+len(single) {
		g.Fatalf("the plan for %d pods is %+v", replicas+len(single), predictions)
	}
	// A pod that finds no node has another turn if a later one has changed the cluster.
	actual := map[string]verdict{}
	for again := true; again; {
		again = false
		waiting := false
		for _, predicted := range predictions {
			if actual[predicted.Name].Node != "" {
				continue
			}
			pod := single[predicted.Name]
			if pod == nil {
				pod = replica.DeepCopy()
				pod.Name = predicted.Name
			}
			before := g.state()
			v := g.compare(pod, before, start)
			g.carryOut(pod, v, before)
			actual[pod.Name] = v
			again, waiting = again || waiting && v.Node != "", waiting || v.Node == ""
		}
	}
	for _, predicted := range predictions {
		g.expect(predicted, actual[predicted.Name])
	}
}

func (g *game) expect(predicted prediction, actual verdict) {
	g.Helper()
	if !actual.equal(predicted.verdict) {
		g.Fatalf("seed %d, pod %s\nscheduler:  %v\natoll plan: %v %s", *seed, predicted.Name, actual, predicted.verdict, predicted.Reason)
	}
}

// retry gives a preemptor its second attempt, if it is still nominated, with or without its victims gone.
func (g *game) retry(pod *corev1.Pod) {
	current := g.state().pods
	admitted := &current[slices.IndexFunc(current, func(p corev1.Pod) bool { return p.Name == pod.Name })]
	pod.Status.NominatedNodeName = admitted.Status.NominatedNodeName
	if pod.Status.NominatedNodeName == "" {
		return
	}
	if g.draw.chance(50) {
		for _, other := range current {
			if other.DeletionTimestamp != nil {
				g.remove(&other)
			}
		}
	}
	before := g.state()
	g.remove(pod)
	g.carryOut(pod, g.compare(pod, before, before), before)
}

// compare submits the pod and ends the case unless the engine decides and scores as the scheduler does.
func (g *game) compare(pod *corev1.Pod, before, start state) verdict {
	g.Helper()
	actual := g.submit(pod)
	predicted, leads := before.decide(actual.pod), before.engine().Leads(actual.pod, options(pod))
	// Nothing is scored if just one node fits, or if the nominated one does.
	scored := len(actual.scores) > 0 || len(leads) > 1 && pod.Status.NominatedNodeName != actual.Node
	if !actual.equal(predicted) || scored && !maps.Equal(leads, actual.scores.leads("")) {
		dump := filepath.Join(g.ArtifactDir(), "cluster.yaml")
		check(g.T, os.WriteFile(dump, []byte(g.yaml(before.nodes, before.pods, before.budgets)), 0o600))
		g.Fatalf("seed %d, pod %s\nscheduler: %v %v %s\nengine:    %v %v\nscores: %v\n%s\n-artifacts keeps %s", *seed, key(pod),
			actual.verdict, actual.scores.leads(""), actual.refusal, predicted, leads, actual.scores, g.yaml(pod), dump)
	}
	if !g.counted[pod.Name] || pod.Status.NominatedNodeName != "" {
		g.counted[pod.Name] = true
		g.seen.add(comparison{attempt: actual, before: before, written: pod, start: start})
	}
	return actual.verdict
}

// TestQueueOrder has pods wait before the scheduler starts, for a node with room for only some of them.
func TestQueueOrder(t *testing.T) {
	c, draw := newCluster(t), newGenerator(*seed, 0)
	c.empty()
	room := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("9")}
	c.create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "only"}, Status: corev1.NodeStatus{Capacity: room}})
	var waiting []any
	for range 20 {
		pod := plainPod(draw.name("waiting"))
		pod.Spec.PriorityClassName = pick(draw, "negative", "", "low", "patient", "high", "system-cluster-critical")
		waiting = append(waiting, pod)
	}
	predictions := c.plan(waiting)
	for _, pod := range waiting {
		c.create(pod.(*corev1.Pod))
	}

	s := startScheduler(t, c.server)
	outcomes := map[string]pods.Outcome{bound: pods.Scheduled, refused: pods.Unschedulable}
	ends := map[string]pods.Outcome{}
	for _, pod := range waiting {
		name := key(pod.(*corev1.Pod))
		ends[name] = outcomes[s.await(t, "pod", name, bound, refused).message]
	}
	var want, got []string
	for _, fields := range s.logged("Attempting to schedule pod") {
		want = append(want, fmt.Sprint(fields["pod"], " ", ends[fields["pod"]]))
	}
	for _, p := range predictions {
		got = append(got, fmt.Sprint(namespaces[0], "/", p.Name, " ", p.Outcome))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("queue (-scheduler +Atoll):\n%s", diff)
	}
}
