package pods

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/atoll-fleet/atoll/internal/phrase"
)

// Failure is one reason why nodes cannot take a pod. A node counts under the first filter that it fails, and
// under each resource that it lacks.
type Failure struct {
	Reason string
	Nodes  int

	// When a resource is lacking: which, the node that comes nearest, and how much that node lacks.
	Resource    corev1.ResourceName
	NearestNode string
	Shortfall   resource.Quantity
}

// String says, for example, "insufficient cpu on 3 nodes (n2 is nearest, short by 500m)".
func (f Failure) String() string {
	text := f.Reason + " on " + phrase.Count(f.Nodes, "node")
	switch {
	case f.Resource == "":
		return text
	case f.Nodes == 1:
		return fmt.Sprintf("%s (%s is short by %s)", text, f.NearestNode, &f.Shortfall)
	}
	return fmt.Sprintf("%s (%s is nearest, short by %s)", text, f.NearestNode, &f.Shortfall)
}

func joinFailures(failures []Failure) string {
	texts := make([]string, len(failures))
	for i, f := range failures {
		texts[i] = f.String()
	}
	return strings.Join(texts, ", ")
}

var reasons = [...]string{
	cordoned:        "a cordon",
	notSelected:     "unmatched node selector or affinity",
	portTaken:       "a host port in use",
	noTopologyLabel: "no label for topology spread",
	skewed:          "too much topology skew",
	noPartner:       "unmet pod affinity",
	hasRival:        "unmet pod anti-affinity",
	repelled:        "another pod's anti-affinity",
}

const (
	reasonTaint        = "untolerated taint "
	reasonInsufficient = "insufficient "
	reasonPodLimit     = "too many pods"
	reasonNoLowerPods  = "no pod of lower priority"
	reasonFinal        = "an obstacle other than pods"
)

// report gathers failures over nodes, which come in order of name.
type report struct{ entries []reportEntry }

type reportEntry struct {
	reason, subject string
	nodes           int
	resource        corev1.ResourceName
	nearest         *node
	short           int64
}

func (r *report) count(reason, subject string) *reportEntry {
	i := slices.IndexFunc(r.entries, func(e reportEntry) bool { return e.reason == reason && e.subject == subject })
	if i < 0 {
		i, r.entries = len(r.entries), append(r.entries, reportEntry{reason: reason, subject: subject})
	}
	r.entries[i].nodes++
	return &r.entries[i]
}

func (r *report) add(a *attempt, n *node, cause cause) {
	if r == nil {
		return
	}
	switch cause {
	case fits:
	case tainted:
		r.count(reasonTaint, untolerated(a.pod, n, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute).Key)
	case noRoom, tooSmall:
		r.lacks(n, corev1.ResourcePods, a.slotsShort(n))
		r.lacks(n, corev1.ResourceCPU, a.cpuShort(n))
		r.lacks(n, corev1.ResourceMemory, a.memoryShort(n))
		for _, wanted := range a.requests.others {
			r.lacks(n, wanted.name, a.otherShort(n, wanted))
		}
	default:
		r.count(reasons[cause], "")
	}
}

func (r *report) lacks(n *node, name corev1.ResourceName, short int64) {
	if short <= 0 {
		return
	}
	reason, subject := reasonInsufficient, string(name)
	if name == corev1.ResourcePods {
		reason, subject = reasonPodLimit, ""
	}
	if e := r.count(reason, subject); e.nearest == nil || short < e.short {
		e.resource, e.nearest, e.short = name, n, short
	}
}

// failures returns the commonest reason first.
func (r *report) failures() []Failure {
	failures := make([]Failure, len(r.entries))
	for i, e := range r.entries {
		failures[i] = Failure{Reason: e.reason + e.subject, Nodes: e.nodes}
		if e.nearest != nil {
			failures[i].Resource, failures[i].NearestNode = e.resource, e.nearest.name
			failures[i].Shortfall = QuantityOf(e.resource, e.short)
		}
	}
	slices.SortFunc(failures, func(a, b Failure) int {
		return cmp.Or(cmp.Compare(b.Nodes, a.Nodes), cmp.Compare(a.Reason, b.Reason))
	})
	return failures
}

func (a *attempt) failuresOn(nodes ...*node) []Failure {
	var r report
	for _, n := range nodes {
		a.filter(n, &r)
	}
	return r.failures()
}

// preemptionFailures says why each node would still refuse the pod with every lower pod gone.
func (a *attempt) preemptionFailures() []Failure {
	var r report
	for _, n := range a.cluster.listed {
		switch lower := a.lowerPods(n); {
		case !a.filter(n, nil).evictionMayHelp():
			r.count(reasonFinal, "")
		case len(lower) == 0:
			r.count(reasonNoLowerPods, "")
		default:
			a.supposeAll(lower, -1)
			a.filter(n, &r)
			a.supposeAll(lower, 1)
		}
	}
	return r.failures()
}
