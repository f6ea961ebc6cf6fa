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
