package builtin_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

var record = flag.Bool("record", false, "rewrite the answers in testdata with those of the real kube-apiserver")

var dryRun = []string{metav1.DryRunAll}

// matchesRecord compares with a file that only Kubernetes may write, so the simulated half needs nothing but Go.
func matchesRecord(t *testing.T, c *cluster, file, got string) {
	t.Helper()
	if *record && c.real {
		if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want := strings.ReplaceAll(string(must(os.ReadFile(file))), "\r", "")
	if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("%s (-recorded +got):\n%s", file, diff)
	}
}

var chosenByServer = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b10\.96\.\d+\.\d+|\b3[012]\d{3}\b|\d{4}-\d\d-\d\dT[\d:]{8}Z`)

// blanked hides UIDs, times, and the addresses and ports that are not stated in the samples or requests.
func blanked(text string) string {
	return chosenByServer.ReplaceAllStringFunc(text, func(found string) string {
		if slices.Contains([]string{"10.96.0.50", "30050", "30051"}, found) {
			return found
		}
		return "*"
	})
}

// essence leaves out the bookkeeping, and what a member is known not to add.
func essence(obj *unstructured.Unstructured) []byte {
	obj = obj.DeepCopy()
	for _, path := range []string{
		"metadata managedFields", "metadata resourceVersion", "metadata uid", "metadata creationTimestamp", "metadata finalizers",
		"metadata annotations kubernetes.io/limit-ranger", "metadata annotations deprecated.daemonset.template.generation",
		"status lastPhaseTransitionTime",
	} {
		unstructured.RemoveNestedField(obj.Object, strings.Fields(path)...)
	}
	if len(obj.GetAnnotations()) == 0 {
		obj.SetAnnotations(nil)
	}
	conditions, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "conditions")
	list, _ := conditions.([]any)
	for _, condition := range list {
		delete(condition.(map[string]any), "message")
	}
	return must(json.Marshal(obj))
}

func TestEveryKindHasASample(t *testing.T) {
	c := simulatedCluster()
	var sampled []string
	for _, sample := range samples() {
		sampled = append(sampled, must(c.mapping(sample)).Resource.Resource)
	}
	for _, resource := range builtin.Member() {
		if !slices.Contains(sampled, resource.Plural) {
			t.Errorf("testdata/samples.yaml has no %s", resource.Plural)
		}
	}
}

func TestDefaults(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		var got strings.Builder
		for _, sample := range samples() {
			stored := must(c.resource(sample).Get(t.Context(), sample.GetName(), metav1.GetOptions{}))
			added := must(jsonpatch.CreateMergePatch(must(json.Marshal(sample)), essence(stored)))
			fmt.Fprintf(&got, "--- %s\n%s", refOf(sample), blanked(string(must(yaml.JSONToYAML(added)))))
		}
		matchesRecord(t, c, "testdata/defaults.txt", got.String())
	})
}

func TestColumnsAndNames(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		var got strings.Builder
		for _, sample := range samples() {
			mapping := must(c.mapping(sample))
			served := must(c.Discovery().ServerResourcesForGroupVersion(sample.GetAPIVersion())).APIResources
			resource := served[slices.IndexFunc(served, func(r metav1.APIResource) bool { return r.Name == mapping.Resource.Resource })]
			fmt.Fprintf(&got, "--- %s, short %v, in %v\n", refOf(sample), resource.ShortNames, resource.Categories)

			root := "/apis/"
			if mapping.Resource.Group == "" {
				root = "/api/"
			}
			table := tableOf(c.Discovery().RESTClient().Get().AbsPath(root+sample.GetAPIVersion()).
				NamespaceIfScoped(sampleNamespace, resource.Namespaced).Resource(resource.Name).Name(sample.GetName()))
			for i, column := range table.ColumnDefinitions {
				cell := blanked(fmt.Sprint(table.Rows[0].Cells[i]))
				if column.Name == "Age" {
					cell = "*"
				}
				fmt.Fprintf(&got, "%s%s: %q\n", strings.ToUpper(column.Name), strings.Repeat(" (wide)", int(column.Priority)), cell)
			}
		}
		matchesRecord(t, c, "testdata/columns.txt", got.String())
	})
}

func tableOf(request *rest.Request) *metav1.Table {
	answer := must(request.SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(context.Background()))
	table := &metav1.Table{}
	return must(table, json.Unmarshal(answer, table))
}

func TestRequests(t *testing.T) {
	const file = "testdata/requests.txt"
	byRef := samplesByRef()
	onBoth(t, func(t *testing.T, c *cluster) {
		var got strings.Builder
		for line := range strings.Lines(strings.ReplaceAll(string(must(os.ReadFile(file))), "\r", "")) {
			if strings.HasPrefix(line, "\t") {
				continue
			}
			got.WriteString(line)
			if words := strings.SplitN(strings.TrimSpace(line), " ", 3); words[0] == "create" || words[0] == "update" {
				fmt.Fprintf(&got, "\t%s\n", c.answer(t, words[0], byRef[words[1]], words[2]))
			}
		}
		matchesRecord(t, c, file, got.String())
	})
}

func (c *cluster) answer(t *testing.T, verb string, sample *unstructured.Unstructured, edits string) string {
	client := c.resource(sample)
	if verb == "create" {
		other := sample.DeepCopy()
		other.SetName("other")
		_, err := client.Create(t.Context(), edited(other, edits), metav1.CreateOptions{})
		if err == nil {
			t.Errorf("%s was created with %s", refOf(sample), edits)
		}
		return refusal(err)
	}
	stored := must(client.Get(t.Context(), sample.GetName(), metav1.GetOptions{}))
	updated, err := client.Update(t.Context(), edited(stored, edits), metav1.UpdateOptions{DryRun: dryRun})
	if err != nil {
		return refusal(err)
	}
	return blanked(string(must(jsonpatch.CreateMergePatch(essence(stored), essence(updated)))))
}

func edited(obj *unstructured.Unstructured, edits string) *unstructured.Unstructured {
	data := must(json.Marshal(obj))
	for edit := range strings.SplitSeq(edits, "; ") {
		pointer, value, _ := strings.Cut(edit, "=")
		operation := fmt.Sprintf(`[{"op": "remove", "path": %q}]`, pointer)
		if value != "" {
			operation = fmt.Sprintf(`[{"op": "add", "path": %q, "value": %s}]`, pointer, must(yaml.YAMLToJSON([]byte(value))))
		}
		data = must(must(jsonpatch.DecodePatch([]byte(operation))).Apply(data))
	}
	changed := &unstructured.Unstructured{}
	return must(changed, changed.UnmarshalJSON(data))
}

// refusal gives what a client may act on: the reason, and the field and type of each cause.
func refusal(err error) string {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return fmt.Sprintf("not refused: %v", err)
	}
	var causes []string
	if details := status.Status().Details; details != nil {
		for _, cause := range details.Causes {
			causes = append(causes, strings.TrimSpace(cause.Field+" "+strings.TrimPrefix(string(cause.Type), "FieldValue")))
		}
	}
	slices.Sort(causes)
	return strings.TrimSuffix(fmt.Sprintf("%s: %s", status.Status().Reason, strings.Join(slices.Compact(causes), ", ")), ": ")
}

func TestRealApplicationsGetTheSameDefaults(t *testing.T) {
	files := must(filepath.Glob(filepath.Join(testenv.Shared(t, "manifests"), "*", "*.yaml")))
	simulated, kubernetes := simulatedCluster(), realCluster(t)
	compared := 0
	for _, file := range files {
		if filepath.Base(file) == "kustomization.yaml" {
			continue
		}
		for _, obj := range objectsIn(file) {
			if _, err := kubernetes.mapping(obj); meta.IsNoMatchError(err) {
				continue // a custom resource
			}
			obj.SetNamespace("")
			// A dry run of Kubernetes makes up addresses and ports, so these are stored, and under a name that no sample has.
			options := metav1.ApplyOptions{FieldManager: "test", DryRun: dryRun}
			if obj.GetKind() == "Service" {
				obj.SetName("real-" + obj.GetName())
				options.DryRun = nil
			}
			applied := func(c *cluster) string {
				return blanked(string(must(yaml.JSONToYAML(essence(must(c.resource(obj).Apply(t.Context(), obj.GetName(), obj, options)))))))
			}
			if diff := cmp.Diff(applied(kubernetes), applied(simulated)); diff != "" {
				t.Errorf("%s: %s (-real +simulated):\n%s", file, refOf(obj), diff)
			}
			compared++
		}
	}
	if compared < 80 {
		t.Errorf("compared only %d objects", compared)
	}
	t.Logf("compared %d objects", compared)
}
