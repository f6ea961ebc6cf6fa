package builtin_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

func samplesByRef() map[string]*unstructured.Unstructured {
	byRef := map[string]*unstructured.Unstructured{}
	for _, sample := range samples() {
		byRef[refOf(sample)] = sample
	}
	return byRef
}

func TestFieldSelectors(t *testing.T) {
	byRef := samplesByRef()
	onBoth(t, func(t *testing.T, c *cluster) {
		for _, test := range []struct{ sample, matching, other string }{
			{"Pod/full", "spec.nodeName=,status.phase!=Failed,spec.hostNetwork=true,spec.serviceAccountName=web", "spec.nodeName=one"},
			{"Event/web.1", "involvedObject.kind=Pod,involvedObject.name=web,involvedObject.namespace=sample,reason=Seen,type=Normal,source=test", "involvedObject.uid=other"},
			{"Secret/plain", "type=Opaque", "type=kubernetes.io/tls"},
			{"Node/one", "spec.unschedulable=true", "spec.unschedulable=false"},
			{"Service/fixed", "spec.type=NodePort", "spec.clusterIP=None"},
			{"Job/migrate", "status.successful=0", "status.successful=1"},
		} {
			sample := byRef[test.sample]
			for selector, want := range map[string]bool{test.matching: true, test.other: false} {
				found := must(c.resource(sample).List(t.Context(), metav1.ListOptions{FieldSelector: selector})).Items
				if got := slices.ContainsFunc(found, func(u unstructured.Unstructured) bool { return refOf(&u) == test.sample }); got != want {
					t.Errorf("%s selects %s: %t", selector, test.sample, got)
				}
			}
		}
	})
}

func TestScale(t *testing.T) {
	byRef := samplesByRef()
	onBoth(t, func(t *testing.T, c *cluster) {
		for ref, selector := range map[string]string{"Deployment/web": "app=web", "ReplicaSet/web": "app=set", "StatefulSet/db": "app=db"} {
			scale := must(c.resource(byRef[ref]).Patch(t.Context(), byRef[ref].GetName(), types.MergePatchType,
				[]byte(`{"spec": {"replicas": 4}}`), metav1.PatchOptions{DryRun: dryRun}, "scale"))
			want := []any{map[string]any{"replicas": int64(4)}, map[string]any{"replicas": int64(0), "selector": selector}}
			if diff := cmp.Diff(want, []any{scale.Object["spec"], scale.Object["status"]}); diff != "" {
				t.Errorf("%s: %s", ref, diff)
			}
		}
	})
}

// A default that moved, or a field that admission owns, would make each apply a write, or a conflict.
func TestApplyingAgainChangesNothing(t *testing.T) {
	c := simulatedCluster()
	b := newPodBench(t, c)
	for _, sample := range samples() {
		mapping := must(c.mapping(sample))
		if mapping.Scope == meta.RESTScopeRoot || sample.GetName() == "fixed" {
			continue // there can be only one of each
		}
		apply := func() []byte {
			return essence(must(c.dynamic.Resource(mapping.Resource).Namespace(b.namespace).Apply(t.Context(), sample.GetName(), sample, metav1.ApplyOptions{FieldManager: "test"})))
		}
		if diff := cmp.Diff(string(apply()), string(apply())); diff != "" {
			t.Errorf("%s: %s", refOf(sample), diff)
		}
	}
}

func TestAutoscalerKeepsWhatVersionOneCannotSay(t *testing.T) {
	c := simulatedCluster()
	old := must(c.AutoscalingV1().HorizontalPodAutoscalers(sampleNamespace).Get(t.Context(), "tuned", metav1.GetOptions{}))
	current := c.AutoscalingV2().HorizontalPodAutoscalers(sampleNamespace)
	want := must(current.Get(t.Context(), "tuned", metav1.GetOptions{})).Spec

	old.ObjectMeta = metav1.ObjectMeta{GenerateName: "copy-", Annotations: old.Annotations}
	copied := must(c.AutoscalingV1().HorizontalPodAutoscalers(sampleNamespace).Create(t.Context(), old, metav1.CreateOptions{}))
	got := must(current.Get(t.Context(), copied.Name, metav1.GetOptions{}))
	if diff := cmp.Diff(want, got.Spec); diff != "" || len(got.Annotations) > 0 {
		t.Errorf("annotations %v, spec %s", got.Annotations, diff)
	}
}

func TestKubectl(t *testing.T) {
	program := testenv.Program(t, "kubectl")
	simulatedCluster()
	cache := t.TempDir()
	kubectl := func(args string) (string, error) {
		output, err := exec.CommandContext(t.Context(), program,
			append([]string{"--kubeconfig", member.Kubeconfig, "--cache-dir", cache, "--namespace", sampleNamespace}, strings.Fields(args)...)...).CombinedOutput()
		return string(output), err
	}
	described, err := kubectl("describe -f testdata/samples.yaml")
	if got := strings.Count("\n"+described, "\nName:"); err != nil || got < len(samples()) {
		t.Errorf("described %d of %d objects: %v\n%s", got, len(samples()), err, described)
	}
	var plurals []string
	for _, resource := range builtin.Member() {
		plurals = append(plurals, resource.Plural)
	}
	for _, test := range []struct {
		args, says string
		fails      bool
	}{
		{"get -o wide " + strings.Join(plurals, ","), "NOMINATED NODE", false},
		{"get all", "cronjob.batch/nightly", false},
		{"logs web", "no container runs", false},
		{"exec web -- date", "no container runs", true},
		{"drain one --dry-run=server --pod-selector app=none", "drained", false},
	} {
		if output, err := kubectl(test.args); (err != nil) != test.fails || !strings.Contains(output, test.says) {
			t.Errorf("kubectl %s: %v\n%s", test.args, err, output)
		}
	}
}
