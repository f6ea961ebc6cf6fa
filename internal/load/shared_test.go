package load

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

func TestClusternetsExamplesLoad(t *testing.T) {
	files := 0
	err := filepath.WalkDir(testenv.Shared(t, "clusternet/examples"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !hasDataExtension(path) {
			return err
		}
		files++
		set, err := Load(Options{Paths: []string{path}})
		if err != nil {
			t.Error(err)
			return nil
		}
		for _, warning := range set.Warnings {
			if !strings.Contains(warning, "not supported") && !strings.Contains(warning, "has no effect") {
				t.Errorf("unexpected warning: %s", warning)
			}
		}
		return nil
	})
	if err != nil || files < 30 {
		t.Fatalf("read %d files, error %v", files, err)
	}
}

func TestRealApplicationsLoad(t *testing.T) {
	for name, want := range map[string]struct{ objects, warnings int }{
		"online-boutique": {35, 0},
		"ingress-nginx":   {19, 0},
		"podinfo":         {3, 1},
		"kube-prometheus": {65, 0},
	} {
		t.Run(name, func(t *testing.T) {
			set, err := Load(Options{Paths: []string{testenv.Shared(t, "manifests/"+name)}, Recursive: true})
			if err != nil {
				t.Fatal(err)
			}
			if len(set.Objects) != want.objects || len(set.Warnings) != want.warnings {
				t.Errorf("got %d objects and warnings %q, want %+v", len(set.Objects), set.Warnings, want)
			}
		})
	}
}

func TestMistypedArticleExamples(t *testing.T) {
	for name, want := range map[string]string{
		"mistyped-pod.yaml":           "mistyped-pod.yaml:4: a tab is used for indentation",
		"mistyped-priorityclass.yaml": `mistyped-priorityclass.yaml:1: "apiversion" is not a field, since case matters; did you mean "apiVersion"?`,
	} {
		_, err := Load(Options{Paths: []string{testenv.Shared(t, "articles/examples/"+name)}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for name, file := range map[string]string{
		"list": "kube-prometheus/grafana-dashboardDefinitions.yaml",
		"crd":  "kube-prometheus/setup/0prometheusCustomResourceDefinition.yaml",
		"app":  "online-boutique/kubernetes-manifests.yaml",
	} {
		b.Run(name, func(b *testing.B) {
			options := Options{Paths: []string{testenv.Shared(b, "manifests/"+file)}}
			for b.Loop() {
				if _, err := Load(options); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
