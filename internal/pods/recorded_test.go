package pods_test

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

// The files in testdata were recorded from kube-apiserver and kube-scheduler 1.34.3.
type recording struct {
	Name     string
	Cluster  struct{ Items []json.RawMessage }
	Incoming *corev1.Pod
	Expected struct {
		Outcome        pods.Outcome
		Nodes, Victims []string
	}
}

type recordedDetail struct {
	Name       string
	Message    string
	Scores     map[string]map[string]int64
	Candidates map[string][]string
}

func TestRecordedDecisions(t *testing.T) {
	recordings := readLines[recording](t, "testdata/decisions.jsonl.gz")
	details := readLines[recordedDetail](t, "testdata/decisions-detail.jsonl.gz")
	if len(recordings) == 0 || len(recordings) != len(details) {
		t.Fatalf("%d recordings and %d details", len(recordings), len(details))
	}
	for i, r := range recordings {
		t.Run(r.Name, func(t *testing.T) {
			cluster, pod := r.load(t)
			d := cluster.Decide(pod, pods.Options{})
			same(t, "decision", verdict{r.Expected.Outcome, strings.Join(r.Expected.Nodes, ","), r.Expected.Victims}, verdictOf(d))

			detail := details[i]
			if len(detail.Scores) > 0 {
				want := map[string][2]int64{}
				for node, by := range detail.Scores {
					want[node] = [2]int64{by["NodeResourcesFit"], by["NodeResourcesBalancedAllocation"]}
				}
				same(t, "scores", want, cluster.ResourceScores(pod))
			}
			switch d.Outcome {
			case pods.Preempts:
				same(t, "candidates", detail.Candidates, cluster.Candidates(pod))
			case pods.Unschedulable:
				filters, preemption, _ := strings.Cut(detail.Message, "preemption:")
				same(t, "failures", recordedFailures(filters), nodesByReason(d.Failures))
				same(t, "preemption failures", recordedFailures(preemption), nodesByReason(d.PreemptionFailures))
			}
		})
	}
}

func (r recording) load(t *testing.T) (*pods.Cluster, *corev1.Pod) {
	cluster := pods.NewCluster()
	var classes []*schedulingv1.PriorityClass
	for _, item := range r.Cluster.Items {
		switch decode[metav1.TypeMeta](t, item).Kind {
		case "Namespace":
			cluster.SetNamespace(decode[corev1.Namespace](t, item))
		case "Node":
			cluster.SetNode(decode[corev1.Node](t, item))
		case "Pod":
			cluster.SetPod(decode[corev1.Pod](t, item))
		case "PodDisruptionBudget":
			cluster.SetBudget(decode[policyv1.PodDisruptionBudget](t, item))
		case "PriorityClass":
			classes = append(classes, decode[schedulingv1.PriorityClass](t, item))
		}
	}
	known, err := admit.NewClasses(classes)
	if err != nil {
		t.Fatal(err)
	}
	pod, _, err := admit.Pod(r.Incoming, known, nil)
	if err != nil {
		t.Fatal(err)
	}
	return cluster, pod
}

var recordedCount = regexp.MustCompile(`[:,] (\d+) (.+?)(?:\.$|\. |$)`)

// recordedFailures reads the counts in one half of the scheduler's message, under the reasons used here.
func recordedFailures(message string) map[string]int {
	translate := strings.NewReplacer(
		"Insufficient", "insufficient",
		"Too many pods", "too many pods",
		"node(s) were unschedulable", "a cordon",
		"node(s) had untolerated taint(s)", "untolerated taint",
		"node(s) didn't match Pod's node affinity/selector", "unmatched node selector or affinity",
		"node(s) didn't satisfy plugin(s) [NodeAffinity]", "unmatched node selector or affinity",
		"node(s) didn't have free ports for the requested pod ports", "a host port in use",
		"node(s) didn't match pod topology spread constraints (missing required label)", "no label for topology spread",
		"node(s) didn't match pod topology spread constraints", "too much topology skew",
		"node(s) didn't match pod affinity rules", "unmet pod affinity",
		"node(s) didn't match pod anti-affinity rules", "unmet pod anti-affinity",
		"node(s) didn't satisfy existing pods anti-affinity rules", "another pod's anti-affinity",
		"No preemption victims found for incoming pod", "no pod of lower priority",
		"Preemption is not helpful for scheduling", "an obstacle other than pods",
	)
	counts := map[string]int{}
	for part := range strings.SplitSeq(message, ",") {
		if match := recordedCount.FindStringSubmatch("," + part); match != nil {
			nodes, _ := strconv.Atoi(match[1])
			counts[translate.Replace(match[2])] += nodes
		}
	}
	return counts
}

func nodesByReason(failures []pods.Failure) map[string]int {
	counts := map[string]int{}
	for _, f := range failures {
		if strings.HasPrefix(f.Reason, "untolerated taint") {
			f.Reason = "untolerated taint" // the scheduler does not name it
		}
		counts[f.Reason] += f.Nodes
	}
	return counts
}

type verdict struct {
	Outcome pods.Outcome
	Node    string
	Victims []string
}

func verdictOf(d pods.Decision) verdict {
	v := verdict{Outcome: d.Outcome, Node: d.Node}
	for _, victim := range d.Victims {
		v.Victims = append(v.Victims, victim.String())
	}
	return v
}

type failer interface {
	Helper()
	Errorf(format string, args ...any)
}

func same[T any](t failer, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func decode[T any](t *testing.T, data []byte) *T {
	t.Helper()
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatal(err)
	}
	return &value
}

func readLines[T any](t *testing.T, path string) []T {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	var lines []T
	for decoder := json.NewDecoder(text); decoder.More(); {
		var line T
		if err := decoder.Decode(&line); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, line)
	}
	return lines
}
