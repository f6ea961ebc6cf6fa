package scheduler

import (
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/pods"
)

// comparison is one decision on which Atoll and the scheduler agreed.
type comparison struct {
	attempt
	before state
	// written is the pod before admission.
	written *corev1.Pod
	// start is the cluster that the pod's plan started from.
	start state
}

// kinds are the rules that a run must put to the test. A rule counts only where it made a difference.
var kinds = map[string]func(comparison) bool{
	"outcome: scheduled":       func(c comparison) bool { return c.Outcome == pods.Scheduled },
	"outcome: preempts":        func(c comparison) bool { return c.Outcome == pods.Preempts },
	"outcome: several victims": func(c comparison) bool { return len(c.Victims) > 1 },
	"outcome: unschedulable":   func(c comparison) bool { return c.Outcome == pods.Unschedulable },

	"filter: resources":         refusedFor("Insufficient"),
	"filter: pod count":         refusedFor("Too many pods"),
	"filter: cordon":            refusedFor("were unschedulable"),
	"filter: taints":            refusedFor("untolerated taint"),
	"filter: node labels":       refusedFor("node affinity/selector"),
	"filter: host ports":        refusedFor("free ports"),
	"filter: pod affinity":      refusedFor("pod affinity rules"),
	"filter: pod anti-affinity": refusedFor("anti-affinity rules"),
	"filter: spreading":         refusedFor("topology spread"),

	"score: least allocated":         decidedBy("NodeResourcesFit"),
	"score: balance":                 decidedBy("NodeResourcesBalancedAllocation"),
	"score: images":                  decidedBy("ImageLocality"),
	"score: PreferNoSchedule":        decidedBy("TaintToleration"),
	"score: preferred node affinity": decidedBy("NodeAffinity"),
	"score: preferred pod affinity":  decidedBy("InterPodAffinity"),
	"score: soft spreading": func(c comparison) bool {
		return len(c.pod.Spec.TopologySpreadConstraints) > 0 && decidedBy("PodTopologySpread")(c)
	},
	"score: built-in spreading": func(c comparison) bool {
		return len(c.pod.Spec.TopologySpreadConstraints) == 0 && decidedBy("PodTopologySpread")(c)
	},

	"preemption: budgets": changedBy(func(c *comparison) { c.before.budgets = nil }),
	"preemption: Never":   changedBy(func(c *comparison) { c.pod.Spec.PreemptionPolicy = nil }),
	"pods: nominated": changedBy(func(c *comparison) {
		c.before.pods = slices.DeleteFunc(c.before.pods, func(p corev1.Pod) bool { return p.Spec.NodeName == "" })
	}),
	"pods: terminating": changedBy(func(c *comparison) {
		c.before.pods = slices.DeleteFunc(c.before.pods, func(p corev1.Pod) bool { return p.DeletionTimestamp != nil })
	}),
	"pods: own nomination":       changedBy(func(c *comparison) { c.pod.Status.NominatedNodeName = "" }),
	"pods: earlier in this plan": changedBy(func(c *comparison) { c.before = c.start }),
	"pods: LimitRange defaults": func(c comparison) bool {
		stated := c.written.Spec.Containers[0].Resources
		return c.pod.Namespace == defaultsFor && stated.Limits == nil &&
			changedBy(func(c *comparison) { c.pod.Spec.Containers[0].Resources = stated })(c)
	},
}

func refusedFor(words string) func(comparison) bool {
	return func(c comparison) bool { return strings.Contains(c.refusal, words) }
}

// decidedBy holds if, by the scheduler's own scores, another node would have won without the plugin.
func decidedBy(plugin string) func(comparison) bool {
	return func(c comparison) bool { return len(c.scores) > 0 && c.scores.best(plugin)[0] != c.Node }
}

// changedBy holds if the engine decides otherwise once something is taken away.
func changedBy(takeAway func(*comparison)) func(comparison) bool {
	return func(c comparison) bool {
		with := c.before.decide(c.pod)
		c.pod, c.before.pods = c.pod.DeepCopy(), slices.Clone(c.before.pods)
		takeAway(&c)
		return !with.equal(c.before.decide(c.pod))
	}
}

func (v verdict) equal(other verdict) bool {
	return v.Outcome == other.Outcome && v.Node == other.Node && slices.Equal(v.Victims, other.Victims)
}

// tally counts comparisons by kind.
type tally map[string]int

func (seen tally) add(c comparison) {
	for kind, holds := range kinds {
		if holds(c) {
			seen[kind]++
		}
	}
}

func (seen tally) require(t *testing.T, least int) {
	t.Helper()
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		t.Logf("%5d  %s", seen[kind], kind)
		if seen[kind] < least {
			t.Errorf("only %d decisions tested %q, want at least %d", seen[kind], kind, least)
		}
	}
}
