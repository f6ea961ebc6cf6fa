package scheduler

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/cli"
	"github.com/atoll-fleet/atoll/internal/pods"
)

// prediction is one entry of what 'atoll plan' prints.
type prediction struct {
	verdict
	Name, Reason string
}

func (c *cluster) atoll(stdin string, args ...string) []byte {
	c.Helper()
	var out, messages bytes.Buffer
	args = append(append([]string{"atoll"}, args...), "--kubeconfig", c.server.Kubeconfig)
	if code := cli.Main(args, strings.NewReader(stdin), &out, &messages); code != 0 {
		c.Fatalf("%s: exit status %d\n%s\n%s", args, code, &messages, stdin)
	}
	return out.Bytes()
}

// plan asks 'atoll plan' about the workloads. Unless the flags name a snapshot, it reads the live cluster.
func (c *cluster) plan(workloads []any, flags ...string) []prediction {
	c.Helper()
	var plan struct{ Pods []prediction }
	check(c.T, json.Unmarshal(c.atoll(c.yaml(workloads...), append([]string{"plan", "-f", "-", "-o", "json"}, flags...)...), &plan))
	for _, p := range plan.Pods {
		slices.Sort(p.Victims)
	}
	return plan.Pods
}

func (c *cluster) yaml(objects ...any) string {
	c.Helper()
	var stream strings.Builder
	for _, object := range objects {
		text, err := yaml.Marshal(object)
		check(c.T, err)
		stream.WriteString("---\n" + string(text))
	}
	return stream.String()
}

func (s state) engine() *pods.Cluster {
	engine := pods.NewCluster()
	for _, name := range namespaces {
		engine.SetNamespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": name}}})
	}
	for i := range s.nodes {
		engine.SetNode(&s.nodes[i])
	}
	for i := range s.pods {
		engine.SetPod(&s.pods[i])
	}
	for i := range s.budgets {
		engine.SetBudget(&s.budgets[i])
	}
	return engine
}

func options(pod *corev1.Pod) pods.Options {
	if metav1.GetControllerOf(pod) == nil {
		return pods.Options{}
	}
	return pods.Options{DefaultSpread: labels.SelectorFromSet(replicaLabels)}
}

// decide asks the engine itself, about a pod that is already admitted.
func (s state) decide(pod *corev1.Pod) verdict {
	decision := s.engine().Decide(pod, options(pod))
	v := verdict{Outcome: decision.Outcome, Node: decision.Node}
	for _, victim := range decision.Victims {
		v.Victims = append(v.Victims, victim.Namespace+"/"+victim.Name)
	}
	slices.Sort(v.Victims)
	return v
}
