package schemas

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common/util"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// validate borrows Helm's validator, which is a plain one for JSON Schema.
func validate(t *testing.T, text string) (checked int, faults error) {
	t.Helper()
	path, err := filepath.Abs("atoll.json")
	if err != nil {
		t.Fatal(err)
	}
	schema, _ := json.Marshal(map[string]string{"$ref": "file://" + filepath.ToSlash(path)}) // strings always encode
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var document map[string]any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return checked, faults
		} else if err != nil {
			t.Fatal(err)
		}
		if apiVersion, _ := document["apiVersion"].(string); strings.Contains(apiVersion, "clusternet.io/") {
			checked++
		}
		faults = errors.Join(faults, util.ValidateAgainstSingleSchema(document, schema))
	}
}

func TestTheExamplesAndGuidesAreValid(t *testing.T) {
	for _, dir := range []string{"../examples", "../docs/guides"} {
		total := 0
		err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".yaml" {
				return err
			}
			text, err := os.ReadFile(path)
			checked, faults := validate(t, string(text))
			if total += checked; faults != nil {
				t.Errorf("%s: %v", path, faults)
			}
			return err
		})
		if err != nil || total == 0 {
			t.Errorf("%s has %d objects of Atoll's kinds: %v", dir, total, err)
		}
	}
}

func TestMistakesAreFound(t *testing.T) {
	const (
		apps         = "apiVersion: apps.clusternet.io/v1alpha1\n"
		subscription = apps + "kind: Subscription\nmetadata: {name: a}\n"
		localization = apps + "kind: Localization\nmetadata: {name: a}\n"
		cluster      = "apiVersion: clusters.clusternet.io/v1beta1\nkind: ManagedCluster\n"
	)
	for name, c := range map[string]struct{ text, want string }{
		"a misspelt field":      {subscription + "spec: {feeds: [], subscribers: [], suspnd: true}", "suspnd"},
		"one deep in a list":    {subscription + "spec: {feeds: [], subscribers: [{clusterAffinity: {matchLabel: {}}}]}", "matchLabel"},
		"one in the metadata":   {cluster + "metadata: {name: a, lables: {}}\nspec: {syncMode: Push}", "lables"},
		"a missing field":       {subscription + "spec: {feeds: []}", "subscribers"},
		"an unknown value":      {localization + "spec: {overridePolicy: Now}", "ApplyNow"},
		"a number out of range": {localization + "spec: {priority: 1001}", "/spec/priority"},
		"a patch as a map":      {localization + "spec: {overrides: [{type: MergePatch, value: {spec: {}}}]}", "/spec/overrides/0/value"},
		"a chart's option":      {apps + "kind: HelmChart\nmetadata: {name: a}\nspec: {repo: 'local://', chart: a, targetNamespace: a, atomik: true}", "atomik"},
		"a Globalization":       {apps + "kind: Globalization\nmetadata: {name: a}\nspec: {clusterAfinity: {}}", "clusterAfinity"},

		"an exported object":   {cluster + "metadata: {name: a, uid: x, creationTimestamp: null}\nspec: {syncMode: Push}\nstatus: {platform: linux}", ""},
		"anything in template": {apps + "kind: Manifest\nmetadata: {name: a}\ntemplate: {apiVersion: v1, kind: X, metadata: {name: a, labels: {}}, data: {}}", ""},
		"another project's":    {"apiVersion: example.com/v1\nkind: Subscription\nspec: {channel: stable}", ""},
	} {
		if _, err := validate(t, c.text); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want a fault with %q", name, err, c.want)
		}
	}
}
