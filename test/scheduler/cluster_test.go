package scheduler

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// cluster is a real API server and scheduler. The test stands in for the kubelets and controllers.
type cluster struct {
	*testing.T
	server    *kube.APIServer
	api       client.Client
	scheduler *scheduler
	// owners has for each namespace a ReplicaSet that selects replicaLabels. No controller acts on it.
	owners map[string]*appsv1.ReplicaSet
	// clock gives every pod a start time of its own, so that no two choices of victims tie.
	clock time.Time
}

var replicaLabels = map[string]string{"deployment": "replicated"}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func key(object client.Object) string { return client.ObjectKeyFromObject(object).String() }

// newCluster creates what all cases share. The scheduler is not yet started.
func newCluster(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{T: t, server: kube.Server(t, "scheduled"), owners: map[string]*appsv1.ReplicaSet{}}
	var err error
	c.api, err = client.New(c.server.Config, client.Options{})
	check(t, err)
	ensure := func(object client.Object) {
		check(t, client.IgnoreAlreadyExists(c.api.Create(t.Context(), object)))
		check(t, c.api.Get(t.Context(), client.ObjectKeyFromObject(object), object))
	}
	for _, namespace := range namespaces {
		ensure(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: map[string]string{"team": namespace}}})
		c.owners[namespace] = &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "replicated-1"}, Spec: appsv1.ReplicaSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: replicaLabels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: replicaLabels}, Spec: plainPod("").Spec},
		}}
		ensure(c.owners[namespace])
	}
	ensure(&corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: defaultsFor, Name: "defaults"}, Spec: corev1.LimitRangeSpec{
		Limits: []corev1.LimitRangeItem{{
			Type: corev1.LimitTypeContainer, Default: amounts(2000, 3072), DefaultRequest: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1300m")},
		}},
	}})
	for name, value := range map[string]int32{"negative": -10, "low": 10, "middle": 100, "patient": 500, "high": 1000, "top": 2000} {
		class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value}
		if name == "patient" {
			class.PreemptionPolicy = new(corev1.PreemptNever)
		}
		ensure(class)
		// Admission reads classes and LimitRanges from caches, which have to catch up.
		testenv.Eventually(t, func() error {
			probe := plainPod("probe")
			probe.Namespace, probe.Spec.PriorityClassName = defaultsFor, name
			err := c.api.Create(t.Context(), probe, client.DryRunAll)
			if err == nil && len(probe.Spec.Containers[0].Resources.Requests) == 0 {
				return fmt.Errorf("the LimitRange of %s has no effect", defaultsFor)
			}
			return err
		})
	}
	return c
}

func plainPod(name string) *corev1.Pod {
	return &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespaces[0], Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
}

func (c *cluster) create(object client.Object) {
	c.Helper()
	check(c.T, c.api.Create(c.Context(), object))
}

// remove is what a kubelet does once a pod has stopped.
func (c *cluster) remove(object client.Object) {
	c.Helper()
	check(c.T, c.api.Delete(c.Context(), object, client.GracePeriodSeconds(0)))
}

// run creates a copy of the pod on a node, and reports it as started.
func (c *cluster) run(pod *corev1.Pod, node string, phase corev1.PodPhase) {
	c.Helper()
	pod = pod.DeepCopy()
	pod.Spec.NodeName = node
	c.create(pod)
	c.clock = c.clock.Add(time.Minute)
	pod.Status.Phase, pod.Status.StartTime = phase, new(metav1.NewTime(c.clock))
	check(c.T, c.api.Status().Update(c.Context(), pod))
}

func (c *cluster) empty() {
	c.Helper()
	for _, namespace := range namespaces {
		check(c.T, c.api.DeleteAllOf(c.Context(), &corev1.Pod{}, client.InNamespace(namespace), client.GracePeriodSeconds(0)))
		check(c.T, c.api.DeleteAllOf(c.Context(), &policyv1.PodDisruptionBudget{}, client.InNamespace(namespace)))
	}
	check(c.T, c.api.DeleteAllOf(c.Context(), &corev1.Node{}))
}

// catchUp waits until the scheduler has seen all earlier changes to objects of the marker's kind, and starts a fresh log.
func (c *cluster) catchUp(marker client.Object) {
	c.Helper()
	c.scheduler.entries = nil
	marker.SetGenerateName("marker-")
	c.create(marker)
	c.remove(marker)
	if _, isNode := marker.(*corev1.Node); isNode {
		c.scheduler.await(c.T, "node", marker.GetName(), "Delete event for node")
	} else {
		c.scheduler.await(c.T, "pod", key(marker), "Delete event for scheduled pod")
	}
	c.scheduler.entries = nil
}

// verdict is what becomes of a pod, in the words of 'atoll plan'.
type verdict struct {
	Outcome pods.Outcome
	Node    string
	Victims []string
}

// attempt is one decision of the real scheduler.
type attempt struct {
	// verdict names the first by name of the nodes that tie, where the scheduler took one at random.
	verdict
	scores  scores
	refusal string
	// pod is as admitted, before the decision.
	pod *corev1.Pod
}

// submit lets the scheduler decide about a copy of the pod, which may come with a nomination.
func (c *cluster) submit(pod *corev1.Pod) attempt {
	c.Helper()
	marker := plainPod("")
	marker.Spec.NodeName = "nowhere"
	c.catchUp(marker)

	pod, nomination := pod.DeepCopy(), pod.Status.NominatedNodeName
	if nomination == "" {
		c.create(pod)
	} else {
		// A new pod cannot have a status, so a gate holds it back until it has.
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "nominating"}}
		c.create(pod)
		pod.Status.NominatedNodeName = nomination
		check(c.T, c.api.Status().Update(c.Context(), pod))
		pod.Spec.SchedulingGates = nil
		check(c.T, c.api.Update(c.Context(), pod))
	}

	end := c.scheduler.await(c.T, "pod", key(pod), bound, refused)
	a := attempt{pod: pod, scores: c.scheduler.scores(c.T), refusal: end.fields["err"]}
	if end.message == bound {
		a.Outcome, a.Node = pods.Scheduled, end.fields["node"]
		if best := a.scores.best(""); len(best) > 0 {
			if !slices.Contains(best, a.Node) {
				c.Fatalf("the scheduler chose %s, but its log gives these scores: %v", a.Node, a.scores)
			}
			a.Node = best[0]
		}
		return a
	}

	decided := &corev1.Pod{}
	testenv.Eventually(c, func() error {
		check(c.T, c.api.Get(c.Context(), client.ObjectKeyFromObject(pod), decided))
		if !slices.ContainsFunc(decided.Status.Conditions, func(s corev1.PodCondition) bool { return s.Reason == corev1.PodReasonUnschedulable }) {
			return fmt.Errorf("%s is not marked unschedulable", key(pod))
		}
		return nil
	})
	a.Outcome = pods.Unschedulable
	for _, fields := range c.scheduler.logged("Pod is a potential preemption victim on node") {
		if fields["node"] == decided.Status.NominatedNodeName {
			a.Outcome, a.Node, a.Victims = pods.Preempts, fields["node"], append(a.Victims, fields["pod"])
		}
	}
	slices.Sort(a.Victims)
	return a
}

const (
	bound   = "Successfully bound pod to node"
	refused = "Unable to schedule pod; no fit; waiting"
)

// carryOut brings a verdict to pass: the victims end, their budgets shrink, and the pod runs.
func (c *cluster) carryOut(pod *corev1.Pod, v verdict, before state) {
	c.Helper()
	c.remove(pod)
	for _, victim := range before.pods {
		if !slices.Contains(v.Victims, key(&victim)) {
			continue
		}
		for i := range before.budgets {
			budget := &before.budgets[i]
			selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
			check(c.T, err)
			// A terminating pod already counts as disrupted.
			if budget.Namespace == victim.Namespace && selector.Matches(labels.Set(victim.Labels)) &&
				victim.DeletionTimestamp == nil && budget.Status.DisruptionsAllowed > 0 {
				budget.Status.DisruptionsAllowed--
				check(c.T, c.api.Status().Update(c.Context(), budget))
			}
		}
		c.remove(&victim)
	}
	if v.Node != "" {
		c.run(pod, v.Node, corev1.PodRunning)
	}
}

// state is what the scheduler decides from.
type state struct {
	nodes   []corev1.Node
	pods    []corev1.Pod
	budgets []policyv1.PodDisruptionBudget
}

func (c *cluster) state() state {
	c.Helper()
	nodes, all, budgets := &corev1.NodeList{}, &corev1.PodList{}, &policyv1.PodDisruptionBudgetList{}
	for _, list := range []client.ObjectList{nodes, all, budgets} {
		check(c.T, c.api.List(c.Context(), list))
	}
	return state{nodes.Items, all.Items, budgets.Items}
}
