package builtin_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"
)

// podBench is a namespace of one test's own.
type podBench struct {
	typedcorev1.PodInterface
	t         *testing.T
	cluster   *cluster
	namespace string
}

func newPodBench(t *testing.T, c *cluster) podBench {
	made := must(c.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "pods-"}}, metav1.CreateOptions{}))
	return podBench{c.CoreV1().Pods(made.Name), t, c, made.Name}
}

// add creates a pod with two init containers, the second a sidecar, and two containers.
func (b podBench) add(name, node, status string) *corev1.Pod {
	pod := must(b.Create(b.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": "web"}},
		Spec: corev1.PodSpec{
			NodeName: node, RestartPolicy: corev1.RestartPolicyOnFailure,
			InitContainers: []corev1.Container{{Name: "setup", Image: "a"}, {Name: "proxy", Image: "a", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}},
			Containers:     []corev1.Container{{Name: "main", Image: "a"}, {Name: "logs", Image: "a"}},
		},
	}, metav1.CreateOptions{}))
	if status == "" {
		return pod
	}
	pod.Status = corev1.PodStatus{}
	return must(b.UpdateStatus(b.t.Context(), must(pod, yaml.UnmarshalStrict([]byte(status), &pod.Status)), metav1.UpdateOptions{}))
}

func (b podBench) get(name string) *corev1.Pod {
	return must(b.Get(b.t.Context(), name, metav1.GetOptions{}))
}

// fate is "kept", "gone", or the seconds that a deleted pod has left.
func (b podBench) fate(name string) string {
	pod, err := b.Get(b.t.Context(), name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "gone"
	case must(pod, err).DeletionTimestamp == nil:
		return "kept"
	}
	return fmt.Sprint(*pod.DeletionGracePeriodSeconds, "s")
}

const readyStatus = `{phase: Running, conditions: [{type: Ready, status: "True"}]}`

func TestBinding(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		b := newPodBench(t, c)
		pod := b.add("web", "", "")
		bind := func(uid types.UID, node string, dryRun ...string) error {
			return b.Bind(t.Context(), &corev1.Binding{
				ObjectMeta: metav1.ObjectMeta{Name: "web", UID: uid}, Target: corev1.ObjectReference{Kind: "Node", Name: node},
			}, metav1.CreateOptions{DryRun: dryRun})
		}
		if err := bind("of-a-namesake", "wrong"); !apierrors.IsConflict(err) {
			t.Errorf("binding another pod of that name: %v", err)
		}
		if err := errors.Join(bind(pod.UID, "wrong", dryRun...), bind(pod.UID, "one")); err != nil {
			t.Fatal(err)
		}
		if err := bind(pod.UID, "two"); !apierrors.IsConflict(err) {
			t.Errorf("binding twice: %v", err)
		}
		pod = b.get("web")
		if got := pod.Status.Conditions; pod.Spec.NodeName != "one" || len(got) != 1 || got[0].Type != corev1.PodScheduled || got[0].Status != corev1.ConditionTrue {
			t.Errorf("the pod is on %q, with conditions %v", pod.Spec.NodeName, got)
		}
	})
}

func TestGracefulDeletion(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		b := newPodBench(t, c)
		b.add("waiting", "", "")
		b.add("done", "one", "{phase: Succeeded}")
		if class := b.add("running", "one", readyStatus).Status.QOSClass; class != corev1.PodQOSBestEffort {
			t.Errorf("a status without a QoS class left %q", class)
		}
		for _, step := range []struct {
			name    string
			seconds *int64
			want    string
		}{
			{"waiting", nil, "gone"}, {"done", nil, "gone"},
			{"running", nil, "30s"}, {"running", new(int64(60)), "30s"}, {"running", new(int64(0)), "gone"},
		} {
			if err := b.Delete(t.Context(), step.name, metav1.DeleteOptions{GracePeriodSeconds: step.seconds}); err != nil {
				t.Fatal(err)
			}
			if got := b.fate(step.name); got != step.want {
				t.Errorf("%s: got %s, want %s", step.name, got, step.want)
			}
		}
	})
}

func (b podBench) budget(name string, policy policyv1.UnhealthyPodEvictionPolicyType, status policyv1.PodDisruptionBudgetStatus) {
	budgets := b.cluster.PolicyV1().PodDisruptionBudgets(b.namespace)
	budget := must(budgets.Create(b.t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(2)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}, UnhealthyPodEvictionPolicy: &policy,
		},
	}, metav1.CreateOptions{}))
	budget.Status = status
	must(budgets.UpdateStatus(b.t.Context(), budget, metav1.UpdateOptions{}))
}

func (b podBench) evict(name string, options metav1.DeleteOptions) error {
	return b.cluster.CoreV1().RESTClient().Post().Namespace(b.namespace).Resource("pods").Name(name).SubResource("eviction").MaxRetries(0).
		Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name}, DeleteOptions: &options}).Do(b.t.Context()).Error()
}

func healthy(pods int32) policyv1.PodDisruptionBudgetStatus {
	return policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, DesiredHealthy: 2, CurrentHealthy: pods, DisruptionsAllowed: max(0, pods-2)}
}

func TestEviction(t *testing.T) {
	type budgets = []policyv1.PodDisruptionBudgetStatus
	const usual = policyv1.IfHealthyBudget
	onBoth(t, func(t *testing.T, c *cluster) {
		for name, test := range map[string]struct {
			status  string
			policy  policyv1.UnhealthyPodEvictionPolicyType
			budgets budgets
			options metav1.DeleteOptions
			want    string
		}{
			"no budget":                     {status: readyStatus, options: metav1.DeleteOptions{GracePeriodSeconds: new(int64(5))}, want: "5s"},
			"one to spare":                  {status: readyStatus, policy: usual, budgets: budgets{healthy(3)}, want: "30s"},
			"dry run":                       {status: readyStatus, policy: usual, budgets: budgets{healthy(3)}, options: metav1.DeleteOptions{DryRun: dryRun}, want: "kept"},
			"none to spare":                 {status: readyStatus, policy: usual, budgets: budgets{healthy(2)}, want: "kept 429"},
			"not yet counted":               {status: readyStatus, policy: usual, budgets: budgets{{DisruptionsAllowed: 1}}, want: "kept 429"},
			"two budgets":                   {status: readyStatus, policy: usual, budgets: budgets{healthy(3), healthy(3)}, want: "kept 500"},
			"a namesake":                    {status: readyStatus, options: *metav1.NewPreconditionDeleteOptions("other"), want: "kept 409"},
			"pending":                       {policy: usual, budgets: budgets{healthy(0)}, want: "30s"},
			"unready among enough":          {status: "{phase: Running}", policy: usual, budgets: budgets{healthy(2)}, want: "30s"},
			"unready among too few":         {status: "{phase: Running}", policy: usual, budgets: budgets{healthy(1)}, want: "kept 429"},
			"unready, and always evictable": {status: "{phase: Running}", policy: policyv1.AlwaysAllow, budgets: budgets{healthy(1)}, want: "30s"},
		} {
			b := newPodBench(t, c)
			b.add("web", "one", test.status)
			for i, status := range test.budgets {
				b.budget(fmt.Sprint("budget-", i), test.policy, status)
			}
			err := b.evict("web", test.options)
			got := b.fate("web")
			if refused, is := errors.AsType[*apierrors.StatusError](err); is {
				got += fmt.Sprint(" ", refused.Status().Code)
			}
			if got != test.want {
				t.Errorf("%s: got %s, want %s: %v", name, got, test.want, err)
			}
		}
	})
}

func TestEvictionsAtOnceShareOneBudget(t *testing.T) {
	b := newPodBench(t, simulatedCluster())
	b.budget("web", policyv1.IfHealthyBudget, healthy(5))
	var evictions sync.WaitGroup
	var granted atomic.Int32
	for i := range 8 {
		pod := b.add(fmt.Sprint("web-", i), "one", readyStatus)
		evictions.Go(func() {
			if err := b.evict(pod.Name, metav1.DeleteOptions{}); err == nil {
				granted.Add(1)
			} else if !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) {
				t.Error(err)
			}
		})
	}
	evictions.Wait()
	status := must(b.cluster.PolicyV1().PodDisruptionBudgets(b.namespace).Get(t.Context(), "web", metav1.GetOptions{})).Status
	if granted.Load() != 3 || len(status.DisruptedPods) != 3 || status.DisruptionsAllowed != 0 {
		t.Errorf("%d evictions were granted, want 3; the budget says %+v", granted.Load(), status)
	}
}

func TestPodColumns(t *testing.T) {
	const (
		setUp       = `{name: setup, restartCount: 4, state: {terminated: {exitCode: 0}}}`
		initialized = `phase: Running, initContainerStatuses: [` + setUp + `, {name: proxy, ready: true, started: true, restartCount: 1, state: {running: {}}}], `
		logs        = `{name: logs, ready: true, state: {running: {}}}`
	)
	onBoth(t, func(t *testing.T, c *cluster) {
		b := newPodBench(t, c)
		for i, test := range [][2]string{
			{`{phase: Failed, reason: Evicted}`, "0/3 Evicted 0"},
			{`{phase: Pending, initContainerStatuses: [{name: setup, state: {running: {}}}]}`, "0/3 Init:0/2 0"},
			{`{phase: Pending, initContainerStatuses: [{name: setup, restartCount: 2, state: {terminated: {exitCode: 3}}}]}`, "0/3 Init:ExitCode:3 2"},
			{`{phase: Pending, initContainerStatuses: [` + setUp + `, {name: proxy, state: {waiting: {reason: PodInitializing}}}]}`, "0/3 Init:1/2 4"},
			{`{` + initialized + `containerStatuses: [{name: main, ready: true, state: {running: {}}}, ` + logs + `]}`, "3/3 Running 1"},
			{`{` + initialized + `containerStatuses: [{name: main, restartCount: 2, state: {waiting: {reason: CrashLoopBackOff}}}, ` + logs + `]}`, "2/3 CrashLoopBackOff 3"},
			{`{` + initialized + `containerStatuses: [{name: main, state: {terminated: {reason: OOMKilled, exitCode: 137}}}, ` + logs + `]}`, "2/3 OOMKilled 1"},
			{`{` + initialized + `containerStatuses: [{name: main, state: {terminated: {reason: Completed}}}, ` + logs + `]}`, "2/3 NotReady 1"},
		} {
			pod := b.add(fmt.Sprint("pod-", i), "one", test[0])
			row := tableOf(c.CoreV1().RESTClient().Get().Namespace(b.namespace).Resource("pods").Name(pod.Name)).Rows[0].Cells
			if got := fmt.Sprintf("%v %v %v", row[1:4]...); got != test[1] {
				t.Errorf("%s: got %s, want %s", test[0], got, test[1])
			}
		}
	})
}

func TestLogSaysThatNothingRuns(t *testing.T) {
	pods := simulatedCluster().CoreV1().Pods(sampleNamespace)
	log, err := pods.GetLogs("web", &corev1.PodLogOptions{Container: "main", Follow: true}).DoRaw(t.Context())
	if err != nil || !strings.Contains(string(log), "no container runs") {
		t.Errorf("got %q, %v", log, err)
	}
	if _, err := pods.GetLogs("absent", &corev1.PodLogOptions{}).DoRaw(t.Context()); !apierrors.IsNotFound(err) {
		t.Errorf("the log of a missing pod: %v", err)
	}
}
