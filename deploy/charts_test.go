package deploy_test

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/cli"
	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

var token = testenv.BootstrapKubeconfig("abc")

type values = map[string]any

func render(chart string, given values) (documents []string, err error) {
	loaded, err := loader.Load(filepath.Join("charts", chart))
	if err != nil {
		return nil, err
	}
	all, err := util.ToRenderValues(loaded, given, common.ReleaseOptions{Name: "atoll", Namespace: "elsewhere"}, nil)
	if err != nil {
		return nil, err
	}
	files, err := engine.Render(loaded, all)
	for _, text := range files {
		documents = append(documents, text)
	}
	return documents, err
}

func parse(t *testing.T, documents []string) map[string]*unstructured.Unstructured {
	t.Helper()
	objects := map[string]*unstructured.Unstructured{}
	for _, text := range documents {
		if strings.TrimSpace(text) == "" {
			continue
		}
		object := &unstructured.Unstructured{}
		if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		objects[change.RefOf(object).String()] = object
	}
	return objects
}

func TestChartsGiveWhatInstallDoes(t *testing.T) {
	for name, c := range map[string]struct {
		chart, flags string
		values       values
	}{
		"hub by default": {"atoll-hub", "", nil},
		"hub with every option": {"atoll-hub",
			"--image example.com/atoll:1 --image-pull-secret 123 --memory-limit 3Gi --gateway-url https://hub.example --extra-arg=--disable-preemption --extra-arg=--verbosity=2",
			values{"image": "example.com/atoll:1", "imagePullSecret": "123", "memoryLimit": "3Gi", "gatewayURL": "https://hub.example",
				"extraArgs": []any{"--disable-preemption", "--verbosity=2"}}},
		"agent by default": {"atoll-agent", "--agent --name east --bootstrap-kubeconfig -", values{"name": "east", "bootstrapKubeconfig": token}},
		"agent with its options": {"atoll-agent", "--agent --name no --bootstrap-kubeconfig - --tunnel --cluster-role yes --image atoll",
			values{"name": "no", "bootstrapKubeconfig": token, "tunnel": true, "clusterRole": "yes", "image": "atoll"}},
	} {
		t.Run(name, func(t *testing.T) {
			var out, errOut bytes.Buffer
			if cli.Main(strings.Fields("atoll install --dry-run "+c.flags), strings.NewReader(token), &out, &errOut) != 0 {
				t.Fatal(errOut.String())
			}
			documents, err := render(c.chart, c.values)
			if err != nil {
				t.Fatal(err)
			}
			got := parse(t, documents)
			for ref, object := range got {
				annotations := object.GetAnnotations()
				kept, shared := annotations["helm.sh/resource-policy"] == "keep", object.GetLabels()[manifests.LabelInstalledAs] == ""
				if kept != shared {
					t.Errorf("%s outlasts 'helm uninstall': %t, want %t", ref, kept, shared)
				}
				if delete(annotations, "helm.sh/resource-policy"); len(annotations) == 0 {
					annotations = nil
				}
				object.SetAnnotations(annotations)
			}
			if diff := cmp.Diff(parse(t, strings.Split("\n"+out.String(), "\n---\n")), got); diff != "" {
				t.Errorf("run 'go generate ./internal/manifests' (-install +chart):\n%s", diff)
			}
		})
	}
}

func TestChartsRefuseWrongValues(t *testing.T) {
	for want, given := range map[string]values{
		"set name":   {"bootstrapKubeconfig": token},
		"--set-file": {"name": "east"},
		"tunel":      {"name": "east", "bootstrapKubeconfig": token, "tunel": true},
	} {
		if _, err := render("atoll-agent", given); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestAnExistingNamespaceCanBeLeftOut(t *testing.T) {
	documents, err := render("atoll-hub", values{"createNamespace": false})
	if err != nil {
		t.Fatal(err)
	}
	namespaces := map[string]bool{}
	for _, object := range parse(t, documents) {
		if object.GetKind() == "Namespace" {
			namespaces[object.GetName()] = true
		}
	}
	if namespaces[manifests.Namespace] || !namespaces["clusternet-reserved"] {
		t.Errorf("the namespaces are %v", namespaces)
	}
}
