package admit

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

func TestMain(m *testing.M) { os.Exit(kube.Main(m)) }

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want %q", err, want)
	}
}

var sameAmount = cmp.Comparer(func(a, b resource.Quantity) bool { return a.Cmp(b) == 0 })

func app(resources string) string { return "containers: [{name: app, resources: " + resources + "}]\n" }

type scenario struct {
	// limits is the one item of the namespace's LimitRange.
	name, spec, limits string
	// want is the first container's resources, if the pod is admitted.
	want, refusal string
}

var scenarios = []scenario{
	{name: "rounds up and copies limits", spec: app(`{requests: {memory: 0}, limits: {cpu: "0.9991", memory: 1Gi}}`), want: `{requests: {cpu: 1, memory: 0}, limits: {cpu: 1, memory: 1Gi}}`},
	{name: "request above limit", spec: app(`{requests: {memory: 2Gi}, limits: {memory: 1Gi}}`), refusal: "container app: resources.requests.memory: the request 2Gi is above its limit 1Gi"},
	{name: "negative", spec: app(`{requests: {cpu: -1}}`), refusal: "cpu cannot be negative"},
	{name: "misspelt resource", spec: app(`{limits: {memroy: 1Gi}}`), refusal: `"memroy" is not a resource; did you mean`},
	{name: "device without a limit", spec: app(`{requests: {example.com/gpu: 1}}`), refusal: "cannot be overcommitted"},
	{name: "half a device", spec: app(`{limits: {example.com/gpu: 500m}}`), refusal: "whole numbers"},
	{name: "no containers", spec: "containers: []", refusal: "at least one"},
	{name: "one name twice", spec: app(`{}`) + "initContainers: [{name: app}]", refusal: "a name of its own"},

	{name: "range defaults", spec: app(`{limits: {cpu: 2}}`) + "initContainers: [{name: init}]", limits: `{type: Container, default: {cpu: 1, memory: 1Gi}, defaultRequest: {cpu: 100m}}`, want: `{requests: {cpu: 2, memory: 1Gi}, limits: {cpu: 2, memory: 1Gi}}`},
	{name: "range bounds as defaults", spec: app(`{}`), limits: `{type: Container, max: {cpu: 1}, min: {memory: 1Mi}}`, want: `{requests: {cpu: 1, memory: 1Mi}, limits: {cpu: 1}}`},
	{name: "request above default limit", spec: app(`{requests: {cpu: 2}}`), limits: `{type: Container, default: {cpu: 1}}`, refusal: "that a LimitRange gives it"},
	{name: "below min", spec: app(`{requests: {cpu: 50m}}`), limits: `{type: Container, min: {cpu: 100m}}`, refusal: "LimitRange bounds needs a cpu request of at least 100m, not 50m"},
	{name: "above max", spec: app(`{limits: {cpu: 2}}`), limits: `{type: Container, max: {cpu: 1}}`, refusal: "at most 1, not 2"},
	{name: "at ratio", spec: app(`{requests: {cpu: 1}, limits: {cpu: 2}}`), limits: `{type: Container, maxLimitRequestRatio: {cpu: 2}}`, want: `{requests: {cpu: 1}, limits: {cpu: 2}}`},
	{name: "above ratio", spec: app(`{requests: {cpu: 1}, limits: {cpu: 2001m}}`), limits: `{type: Container, maxLimitRequestRatio: {cpu: 2}}`, refusal: "at most 2 times"},
	{name: "ratio without a limit", spec: app(`{requests: {cpu: 1}}`), limits: `{type: Container, maxLimitRequestRatio: {cpu: 2}}`, refusal: "state both"},
	{name: "pod max counts sidecars", spec: app(`{limits: {cpu: 1}}`) + "initContainers: [{name: s, restartPolicy: Always, resources: {limits: {cpu: 1}}}]", limits: `{type: Pod, max: {cpu: 1}}`, refusal: "the pod as a whole"},
	{name: "pod max without a limit", spec: app(`{}`), limits: `{type: Pod, max: {cpu: 1}}`, refusal: "state one"},
	{name: "pod max takes the pod-level limit", spec: app(`{}`) + "resources: {limits: {cpu: 1}}", limits: `{type: Pod, max: {cpu: 1}}`, want: `{}`},

	{name: "pod-level requests", spec: app(`{requests: {cpu: 1}}`) + "resources: {limits: {cpu: 2, memory: 1Gi}}", want: `{requests: {cpu: 1}}`},
	{name: "pod-level requests before range defaults", spec: app(`{}`) + "resources: {limits: {cpu: 2}}", limits: `{type: Container, default: {cpu: 1}}`, want: `{requests: {cpu: 1}, limits: {cpu: 1}}`},
	{name: "pod-level request too low", spec: app(`{requests: {cpu: 2}}`) + "resources: {requests: {cpu: 1}}", refusal: "below the 2 that its containers request"},
	{name: "pod-level limit too low", spec: app(`{requests: {cpu: 1}, limits: {cpu: 3}}`) + "resources: {limits: {cpu: 2}}", refusal: "above the pod's limit"},
	{name: "pod-level storage", spec: app(`{}`) + "resources: {limits: {ephemeral-storage: 1Gi}}", refusal: "move ephemeral-storage to a container"},

	{name: "system class", spec: app(`{}`) + "priorityClassName: system-node-critical", want: `{}`},
	{name: "unknown class", spec: app(`{}`) + "priorityClassName: system-node-critcal", refusal: `there is no PriorityClass "system-node-critcal"; did you mean`},
	{name: "own priority", spec: app(`{}`) + "priority: 5", refusal: "priority: 5 differs from the 0"},
	{name: "own policy", spec: app(`{}`) + "preemptionPolicy: Never", refusal: "set it in a PriorityClass"},

	{name: "host network", spec: "hostNetwork: true\ncontainers: [{name: app, ports: [{containerPort: 80}]}]", want: `{}`},
	{name: "tolerates all", spec: app(`{}`) + "tolerations: [{operator: Exists}]", want: `{}`},
	{name: "bad effect", spec: app(`{}`) + "tolerations: [{key: a, effect: noschedule}]", refusal: "tolerations[0].effect"},
	{name: "bad operator", spec: app(`{}`) + "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Equals, values: [b]}]}]}}}", refusal: "use In or NotIn"},
	{name: "no skew", spec: app(`{}`) + "topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]", refusal: "maxSkew"},
	{name: "label keys", want: `{}`, spec: app(`{}`) + `
affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}, matchLabelKeys: [app, absent], mismatchLabelKeys: [team]}]}}
topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [app]}]`},
}

func (s scenario) objects(t *testing.T) (pod *corev1.Pod, limitRanges []*corev1.LimitRange) {
	pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web", Labels: map[string]string{"app": "web", "team": "shop"}}, Spec: *parse[corev1.PodSpec](t, s.spec)}
	for container := range Containers(&pod.Spec) {
		container.Image = "app"
	}
	if s.limits != "" {
		limitRanges = append(limitRanges, parse[corev1.LimitRange](t, "{metadata: {name: bounds}, spec: {limits: ["+s.limits+"]}}"))
	}
	return pod, limitRanges
}

func newClasses(t *testing.T, texts ...string) *Classes {
	t.Helper()
	var given []*schedulingv1.PriorityClass
	for _, text := range texts {
		given = append(given, parse[schedulingv1.PriorityClass](t, text))
	}
	classes, err := NewClasses(given)
	if err != nil {
		t.Fatal(err)
	}
	return classes
}

func TestPod(t *testing.T) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			pod, limitRanges := s.objects(t)
			admitted, _, err := Pod(pod, newClasses(t), limitRanges)
			checkError(t, err, s.refusal)
			if freshPod, freshRanges := s.objects(t); !cmp.Equal(freshPod, pod) || !cmp.Equal(freshRanges, limitRanges) {
				t.Error("the input was changed")
			}
			if err != nil {
				return
			}
			if diff := cmp.Diff(*parse[corev1.ResourceRequirements](t, s.want), admitted.Spec.Containers[0].Resources, sameAmount); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestPodAgreesWithTheAPIServer(t *testing.T) {
	core := kubernetes.NewForConfigOrDie(kube.Server(t, "admit").Config).CoreV1()
	modelled := func(spec *corev1.PodSpec) []any {
		fields := []any{spec.Resources, spec.Priority, spec.PreemptionPolicy, spec.Tolerations, spec.Affinity, spec.TopologySpreadConstraints}
		for container := range Containers(spec) {
			fields = append(fields, container.Resources, container.Ports)
		}
		return fields
	}
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			namespace, err := core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "case-"}}, metav1.CreateOptions{})
			checkError(t, err, "")
			pod, limitRanges := s.objects(t)
			for _, limitRange := range limitRanges {
				_, err := core.LimitRanges(namespace.Name).Create(t.Context(), limitRange, metav1.CreateOptions{})
				checkError(t, err, "")
			}
			ours, _, ourErr := Pod(pod, newClasses(t), limitRanges)
			// The server makes its own classes in the background.
			testenv.Eventually(t, func() error {
				theirs, err := core.Pods(namespace.Name).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
				switch {
				case ourErr != nil && err == nil:
					t.Errorf("the server admits what we refuse: %v", ourErr)
				case ourErr == nil && err != nil:
					return err
				case err == nil:
					if diff := cmp.Diff(modelled(&theirs.Spec), modelled(&ours.Spec), sameAmount); diff != "" {
						t.Errorf("(-server +ours):\n%s", diff)
					}
				}
				return nil
			})
		})
	}
}

func TestPriority(t *testing.T) {
	classes := newClasses(t, `{metadata: {name: high-priority}, value: 1}`, `{metadata: {name: high-priority}, value: 1000000}`,
		`{metadata: {name: usual}, value: 20, globalDefault: true}`, `{metadata: {name: patient}, value: 10, globalDefault: true, preemptionPolicy: Never}`)
	for name, want := range map[string]class{
		"high-priority":       {name: "high-priority", value: 1000000, policy: corev1.PreemptLowerPriority},
		"":                    {name: "patient", value: 10, policy: corev1.PreemptNever},
		SystemClusterCritical: {name: SystemClusterCritical, value: 2000000000, policy: corev1.PreemptLowerPriority},
		SystemNodeCritical:    {name: SystemNodeCritical, value: 2000001000, policy: corev1.PreemptLowerPriority},
	} {
		pod, _ := scenario{spec: app(`{}`) + "priorityClassName: '" + name + "'"}.objects(t)
		pod, _, err := Pod(pod, classes, nil)
		checkError(t, err, "")
		if got := (class{name: pod.Spec.PriorityClassName, value: *pod.Spec.Priority, policy: *pod.Spec.PreemptionPolicy}); got != want {
			t.Errorf("class %q gives %v, want %v", name, got, want)
		}
	}
}

func TestApply(t *testing.T) {
	for text, want := range map[string]string{
		`{metadata: {name: top}, value: 1000000000}`:                  "",
		`{metadata: {name: low}, value: -5}`:                          "",
		`{metadata: {name: usual}, value: 20, globalDefault: true}`:   "",
		`{metadata: {name: system-node-critical}, value: 2000001000}`: "",
		`{metadata: {name: system-node-critical}, value: 1}`:          "built in",
		`{metadata: {name: system-mine}}`:                             "is reserved",
		`{metadata: {name: Top}}`:                                     "lower-case",
		`{metadata: {name: top}, value: 1000000001}`:                  "at most 1000000000",
		`{metadata: {name: top}, preemptionPolicy: never}`:            "is not a policy",
		`{metadata: {name: top}, globalDefault: true}`:                "usual is the default already",
		`{metadata: {name: usual}, value: 21}`:                        "cannot be changed",
	} {
		t.Run(text, func(t *testing.T) {
			classes := newClasses(t, `{metadata: {name: usual}, value: 20, globalDefault: true}`)
			checkError(t, classes.Apply(parse[schedulingv1.PriorityClass](t, text)), want)
		})
	}
}
