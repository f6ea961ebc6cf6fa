package nodes

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
	"github.com/atoll-fleet/atoll/internal/sandbox/sim"
)

// world stores what decide asks for, with a clock that only the test moves.
type world struct {
	t      *testing.T
	now    time.Time
	nodes  []*corev1.Node
	pods   []*corev1.Pod
	next   time.Time
	writes int
	events []string
}

func newWorld(t *testing.T) *world {
	size := Size{CPU: resource.MustParse("2"), Memory: resource.MustParse("1Gi")}
	w := &world{t: t, now: time.Unix(1e9, 0), nodes: []*corev1.Node{New("n1", size, nil)}}
	w.settle()
	return w
}

// add takes annotations without their prefix, and the inside of a spec. The spec's resources are those of its one container.
func (w *world) add(name, annotations, spec string) *corev1.Pod {
	w.t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Annotations: map[string]string{}}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &pod.Spec); err != nil {
		w.t.Fatal(err)
	}
	if pod.Spec.NodeName = "n1"; pod.Spec.Containers == nil {
		pod.Spec.Containers = []corev1.Container{{Name: "app", Image: "app:1", Resources: ptr.Deref(pod.Spec.Resources, corev1.ResourceRequirements{})}}
		pod.Spec.Resources = nil
	}
	admit.Default(&pod.Spec, nil)
	for annotation := range strings.FieldsSeq(annotations) {
		name, value, _ := strings.Cut(annotation, ":")
		pod.Annotations[sim.Prefix+name] = value
	}
	w.pods = append(w.pods, pod)
	w.settle()
	return pod
}

func (w *world) settle() {
	w.t.Helper()
	for range 5 {
		o, before := decide("n1", w.nodes, w.pods, w.now), w.writes
		if w.next = o.next; o.node != nil && !equality.Semantic.DeepEqual(o.node, w.nodes[0]) {
			w.nodes[0] = o.node
			w.writes++
		}
		for _, l := range o.lives {
			w.writes++
			l.pod.Status = *l.status
			for _, e := range l.events {
				w.events = append(w.events, l.pod.Name+" "+e.reason)
			}
			switch {
			case l.remove == gracefully:
				w.mark(l.pod, 30)
			case l.remove == atOnce && len(l.pod.Finalizers) > 0:
				w.mark(l.pod, 0)
			case l.remove == atOnce:
				w.pods = slices.DeleteFunc(w.pods, func(p *corev1.Pod) bool { return p == l.pod })
			}
		}
		if w.writes == before {
			return
		}
	}
	w.t.Fatal("the node does not come to rest")
}

func (w *world) mark(pod *corev1.Pod, grace int64) {
	pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{Time: w.now.Add(time.Duration(grace) * time.Second)}, &grace
}

// wait moves the clock to the next timer, which must be that far off.
func (w *world) wait(want time.Duration) {
	w.t.Helper()
	if w.next.IsZero() || w.next.Sub(w.now) != want {
		w.t.Fatalf("the next timer is at %v, want %v after %v", w.next, want, w.now)
	}
	w.now = w.next
	w.settle()
}

func (w *world) wantRest() {
	w.t.Helper()
	before := w.writes
	if !w.next.IsZero() {
		w.t.Errorf("a timer is set for %v from now", w.next.Sub(w.now))
	}
	w.now = w.now.Add(24 * time.Hour)
	if w.settle(); w.writes != before {
		w.t.Errorf("%d writes at rest", w.writes-before)
	}
}

// want compares a pod with words such as "Running ready app:running".
func (w *world) want(pod *corev1.Pod, want string) {
	w.t.Helper()
	words := []string{string(pod.Status.Phase), pod.Status.Reason}
	if pods.Condition(&pod.Status, corev1.PodReady).Status == corev1.ConditionTrue {
		words = append(words, "ready")
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		word := c.Name + ":running"
		if ended := c.State.Terminated; ended != nil {
			word = fmt.Sprintf("%s:%s/%d", c.Name, ended.Reason, ended.ExitCode)
		} else if c.State.Waiting != nil {
			word = c.Name + ":" + c.State.Waiting.Reason
		}
		if last := c.LastTerminationState.Terminated; last != nil {
			word += fmt.Sprintf("(%d,%s)", c.RestartCount, last.Reason)
		}
		words = append(words, word)
	}
	got := strings.Join(strings.Fields(strings.Join(words, " ")), " ")
	if !slices.Contains(w.pods, pod) {
		got = "gone"
	}
	if got != want {
		w.t.Errorf("pod %s is %q, want %q", pod.Name, got, want)
	}
}

func (w *world) wantEvents(reason string, want ...string) {
	w.t.Helper()
	var got []string
	for _, e := range w.events {
		if name, ok := strings.CutSuffix(e, " "+reason); ok {
			got = append(got, name)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Errorf("%s Events:\n%s", reason, diff)
	}
}

const withSidecar = "initContainers: [{name: setup}, {name: proxy, restartPolicy: Always}]"

func TestPodStartsInOneWriteAndRests(t *testing.T) {
	w := newWorld(t)
	w.writes = 0
	pod := w.add("web", "", withSidecar)
	if w.want(pod, "Running ready setup:Completed/0 proxy:running app:running"); w.writes != 1 {
		t.Errorf("it took %d writes", w.writes)
	}
	got := []string{pod.Status.HostIP, pod.Status.PodIP, w.add("second", "", "").Status.PodIP, w.add("host", "", "hostNetwork: true").Status.PodIP, string(pod.Status.QOSClass)}
	if diff := cmp.Diff([]string{"10.0.0.2", "10.244.0.2", "10.244.0.3", "10.0.0.2", "BestEffort"}, got); diff != "" {
		t.Error(diff)
	}
	w.wantRest()
}

func TestReadiness(t *testing.T) {
	w := newWorld(t)
	stuck, gated := w.add("stuck", "never-ready:true", ""), w.add("gated", "", "readinessGates: [{conditionType: example.com/up}]")
	bad := w.add("bad", "", "containers: [{name: app, image: 'app:never-ready'}]")
	for _, pod := range w.pods {
		w.want(pod, "Running app:running")
	}
	w.wantEvents("Unhealthy", "stuck", "bad")
	w.wantRest()

	stuck.Annotations, bad.Spec.Containers[0].Image = nil, "app:2"
	gated.Status.Conditions = append(gated.Status.Conditions, corev1.PodCondition{Type: "example.com/up", Status: corev1.ConditionTrue})
	w.settle()
	w.want(stuck, "Running ready app:running")
	w.want(gated, "Running ready app:running")
	w.want(bad, "Running ready app:running(1,Error)")
}

func TestPodsThatEnd(t *testing.T) {
	for _, c := range []struct {
		annotations, spec string
		after             time.Duration
		want              string
	}{
		{"", "restartPolicy: Never, " + withSidecar, sim.DefaultRunFor, "Succeeded setup:Completed/0 proxy:Completed/0 app:Completed/0"},
		{"run-for:1h", "restartPolicy: OnFailure", time.Hour, "Succeeded app:Completed/0"},
		{"exit-code:3", "restartPolicy: Never", sim.DefaultRunFor, "Failed app:Error/3"},
		{"exit-code:3", "restartPolicy: OnFailure", sim.DefaultRunFor, "Running ready app:running(1,Error)"},
		{"run-for:5s", "restartPolicy: Always", 5 * time.Second, "Running ready app:running(1,Completed)"},
		{"", "activeDeadlineSeconds: 7", 7 * time.Second, "Failed DeadlineExceeded app:DeadlineExceeded/143"},
	} {
		w := newWorld(t)
		pod := w.add("job", c.annotations, c.spec)
		w.wait(c.after)
		if w.want(pod, c.want); admit.Finished(pod) {
			w.wantRest()
		}
	}
}

func TestCrashLoopBacksOffWithOneWriteARound(t *testing.T) {
	w := newWorld(t)
	pod := w.add("leak", "memory:129Mi", "resources: {limits: {memory: 128Mi}}")
	for round, seconds := range []int{10, 20, 40, 80, 160, 300, 300} {
		w.want(pod, fmt.Sprintf("Running app:CrashLoopBackOff(%d,OOMKilled)", round+1))
		w.writes = 0
		if w.wait(time.Duration(seconds) * time.Second); w.writes != 1 {
			t.Errorf("round %d took %d writes", round, w.writes)
		}
	}
	w.wantEvents("OOMKilled", "leak")
	w.wantEvents("BackOff", "leak")
	pod.Annotations[sim.Memory] = "128Mi"
	w.settle()
	w.want(pod, "Running ready app:running(9,OOMKilled)")
	w.wantRest()
}

func TestWhoDiesAtALimit(t *testing.T) {
	w := newWorld(t)
	w.want(w.add("once", "memory:5Gi", "restartPolicy: Never, resources: {limits: {memory: 128Mi}}"), "Failed app:OOMKilled/137")
	w.want(w.add("shared", "memory:a=90Mi,b=20Mi", "resources: {limits: {memory: 100Mi}}, containers: [{name: a}, {name: b}]"),
		"Running a:CrashLoopBackOff(1,OOMKilled) b:running")
	w.wantEvents("Evicted")
}

func TestTermination(t *testing.T) {
	for _, c := range []struct {
		annotations string
		finalizers  []string
		after       time.Duration
		want        string
	}{
		{"", nil, sim.DefaultTerminateAfter, "gone"},
		{"terminate-after:20s", []string{"example.com/keep"}, 20 * time.Second, "Failed app:Error/143"},
		{"terminate-after:1h", []string{"example.com/keep"}, 30 * time.Second, "Failed app:Error/137"},
	} {
		w := newWorld(t)
		pod := w.add("web", c.annotations, "")
		pod.Finalizers = c.finalizers
		w.mark(pod, 30)
		w.settle()
		w.want(pod, "Running ready app:running")
		w.wait(c.after)
		w.want(pod, c.want)
		w.wantRest()
	}
}

func TestPodsThatDoNotFitAreRejected(t *testing.T) {
	w := newWorld(t)
	const port = "containers: [{name: app, ports: [{containerPort: 80, hostPort: 80}]}]"
	w.add("first", "", "resources: {requests: {cpu: 1500m}}")
	w.add("port", "", port)
	for spec, want := range map[string]string{
		"resources: {requests: {cpu: 600m}}":   "Failed OutOfcpu",
		"resources: {requests: {memory: 2Gi}}": "Failed OutOfmemory",
		"nodeSelector: {disk: ssd}":            "Failed NodeAffinity",
		port:                                   "Failed NodePorts",
	} {
		w.want(w.add(want, "", spec), want)
	}
	w.want(w.add("fits", "", "resources: {requests: {cpu: 500m}}"), "Running ready app:running")
	w.nodes[0].Status.Allocatable[corev1.ResourcePods] = resource.MustParse("3")
	w.want(w.add("fourth", "", ""), "Failed OutOfpods")
	w.wantRest()
}

func (w *world) wantPressure(want bool) {
	w.t.Helper()
	node := w.nodes[0]
	if reported := nodeCondition(node, corev1.NodeMemoryPressure).Status == corev1.ConditionTrue; reported != want || (len(node.Spec.Taints) > 0) != want {
		w.t.Errorf("pressure is %v and the taints are %v, want %v", reported, node.Spec.Taints, want)
	}
}

func TestPressureEvictsAsFarAsNeededAndPasses(t *testing.T) {
	w := newWorld(t)
	w.add("within", "", "priority: 0, resources: {requests: {memory: 324Mi}}")
	w.add("important", "memory:100Mi", "priority: 9")
	w.add("small", "memory:100Mi", "priority: 1")
	w.add("large", "memory:400Mi", "priority: 1, resources: {requests: {memory: 200Mi}}")
	critical := w.add("critical", "memory:100Mi", "priority: 2000000000")
	w.wantPressure(false) // exactly full

	critical.Annotations[sim.Memory] = "600Mi"
	w.settle()
	w.wantEvents("Evicted", "large", "small")
	w.want(w.pods[3], "Failed Evicted app:Evicted/137")
	w.wantPressure(true)
	w.wait(sim.DefaultRecoverAfter)
	w.wantPressure(false)
	w.wantRest()

	critical.Annotations[sim.Memory] = "2Gi"
	w.settle()
	w.wantEvents("Evicted", "large", "small", "important", "within")
	w.want(critical, "Running ready app:running")
	w.wantRest()
	w.wantPressure(true)
}

func TestEvictedPodsDoNotPileUp(t *testing.T) {
	w := newWorld(t)
	for i := range keptTurnedAway + 3 {
		w.add(fmt.Sprint("hog-", i), "memory:2Gi", "")
		w.wait(sim.DefaultRecoverAfter)
	}
	if len(w.pods) != keptTurnedAway || w.pods[0].Name != "hog-3" {
		t.Errorf("%d pods are left, from %s on", len(w.pods), w.pods[0].Name)
	}
}

func TestWorkloadThatNamesAHopelessNodeIsSlowedDown(t *testing.T) {
	w := newWorld(t)
	replace := func(name string) *corev1.Pod {
		pod := w.pods[0].DeepCopy()
		pod.Name, pod.Status, pod.CreationTimestamp = name, corev1.PodStatus{Phase: corev1.PodPending}, metav1.NewTime(w.now)
		w.pods = append(w.pods, pod)
		w.settle()
		return pod
	}
	w.add("first", "", "resources: {requests: {cpu: 3}}").OwnerReferences = []metav1.OwnerReference{{UID: "set", Controller: ptr.To(true)}}
	for _, name := range []string{"second", "third"} {
		pod := replace(name)
		w.want(pod, "Pending")
		w.wait(pauseAfterFailure)
		w.want(pod, "Failed OutOfcpu")
	}
	pod := replace("fourth")
	w.nodes = nil
	w.settle()
	w.want(pod, "Pending")
	w.wait(pauseAfterFailure)
	w.want(pod, "gone")
}

func TestNoExecuteTaintAndLossOfTheNode(t *testing.T) {
	w := newWorld(t)
	plain := w.add("plain", "terminate-after:0s", "")
	brief := w.add("brief", "terminate-after:0s", "tolerations: [{key: repair, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]")
	lasting := w.add("lasting", "terminate-after:1h", "tolerations: [{operator: Exists}]")
	w.wantRest()
	w.nodes[0].Spec.Taints = []corev1.Taint{{Key: "repair", Effect: corev1.TaintEffectNoExecute}}
	w.settle()
	w.want(plain, "gone")
	w.wait(time.Minute)
	w.want(brief, "gone")
	w.want(lasting, "Running ready app:running")

	w.nodes, lasting.Finalizers = nil, []string{"example.com/keep"}
	w.settle()
	w.want(lasting, "Failed NodeLost app:NodeLost/137")
	w.wantRest()
}

func TestNodeSizes(t *testing.T) {
	for _, c := range []struct {
		node *corev1.Node
		want string
	}{
		{New("n", Size{Memory: resource.MustParse("1Gi")}, nil), "4 1Gi of 1124Mi"},
		{adopted(&corev1.Node{}, metav1.Now()), "4 8Gi of 8292Mi"},
		{adopted(&corev1.Node{Status: corev1.NodeStatus{Capacity: corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("2Gi")}}}, metav1.Now()), "1 2Gi of 2Gi"},
	} {
		s := c.node.Status
		if got := fmt.Sprintf("%s %s of %s", s.Allocatable.Cpu(), s.Allocatable.Memory(), s.Capacity.Memory()); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
		if nodeCondition(c.node, corev1.NodeReady).Status != corev1.ConditionTrue || c.node.Labels[clustersapi.LabelSimulated] != "true" {
			t.Errorf("not Ready and simulated: %v", c.node)
		}
	}
}
