package chart

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/testenv/charts"
)

func expand(t *testing.T, files map[string]string, values map[string]any) (*Expansion, error) {
	archive := charts.Archive(t, files)
	opened, err := Open(fleet.Digest(archive), func(string) ([]byte, error) { return archive, nil })
	if err != nil {
		return nil, err
	}
	return opened.Expand("one", "live", values)
}

func TestASchemaReachesNothingOutsideItself(t *testing.T) {
	server := charts.Serve(t, charts.Options{}, http.NotFoundHandler())
	files := charts.ShopFiles(t, "1.0.0")
	files["values.schema.json"] = fmt.Sprintf(`{"$schema": "%[1]s/meta.tgz", "definitions": {"n": {"type": "integer"}},
		"properties": {"image": {"$ref": "%[1]s/image.tgz"}, "hooks": {"$ref": "absent.json"}, "replicas": {"$ref": "#/definitions/n"}}}`, server.URL)
	if _, err := expand(t, files, nil); err != nil || server.Downloads.Load() > 0 {
		t.Errorf("%d requests, and %v", server.Downloads.Load(), err)
	}
	if _, err := expand(t, files, map[string]any{"replicas": "two"}); err == nil || !strings.Contains(err.Error(), "want integer") {
		t.Errorf("its own rules give %v", err)
	}
}

func TestChartsThatCannotBeInstalled(t *testing.T) {
	for want, edit := range map[string][2]string{
		"library chart":         {"Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0, type: library}"},
		"helm dependency build": {"Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: db, version: 1.0.0}]}"},
		"templates/bad.yaml":    {"templates/bad.yaml", "{apiVersion: v1, kind: ConfigMap}"},
		"larger than":           {"large", strings.Repeat("x", 101<<20)},
	} {
		files := charts.ShopFiles(t, "1.0.0")
		files[edit[0]] = edit[1]
		if _, err := expand(t, files, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAChartGetsTheCapabilitiesThatItInsistsOn(t *testing.T) {
	const template = `{{ if and .Values.monitor (not (.Capabilities.APIVersions.Has "monitoring.example.com/v1")) }}{{ fail "no monitoring" }}{{ end }}
{{- if .Values.id }}{{ $_ := (lookup "v1" "Namespace" "" "kube-system").metadata.uid }}{{ end }}
{{- if .Values.fault }}{{ fail .Values.fault }}{{ end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Capabilities.KubeVersion.Minor }}-{{ .Capabilities.APIVersions.Has "routes.example.com/v1" }}"}}`
	for _, c := range []struct {
		kubeVersion string
		values      map[string]any
		want        string
	}{
		{"<1.12.0-0", nil, "11-false"},
		{">=1.90.3", nil, "90-false"},
		{"1.90.x", map[string]any{"monitor": true}, "90-false"},
		{"1.90.x", map[string]any{"monitor": true, "fault": "its own fault"}, "its own fault"},
		{"1.90.x", map[string]any{"monitor": true, "id": true}, "90-false"},
		{">=2", nil, "requires kubeVersion"},
	} {
		expansion, err := expand(t, map[string]string{
			"Chart.yaml": fmt.Sprintf("{apiVersion: v2, name: shop, version: 1.0.0, kubeVersion: %q}", c.kubeVersion), "templates/a.yaml": template,
		}, c.values)
		got := fmt.Sprint(err)
		if err == nil {
			got = expansion.Objects[0].Ref.Name
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with %v gives %s, want %s", c.kubeVersion, c.values, got, c.want)
		}
	}
}

func TestWhichOfAChartsObjectsCount(t *testing.T) {
	const document = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {%s}, data: {is: %s}}\n"
	var text string
	for _, fields := range [][2]string{
		{"name: twice", "first"}, {"name: twice", "last"},
		{"name: twice, annotations: {helm.sh/hook: pre-install}", "hook"},
		{"name: both, annotations: {helm.sh/hook: 'post-install,test'}", "run"},
		{"name: test, annotations: {helm.sh/hook: test}", "test"},
	} {
		text += fmt.Sprintf(document, fields[0], fields[1])
	}
	expansion, err := expand(t, map[string]string{"Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}", "templates/a.yaml": text}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var got []any
	for _, object := range expansion.Objects {
		got = append(got, object.Object["data"].(map[string]any)["is"])
	}
	if want := "[last hook run]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
