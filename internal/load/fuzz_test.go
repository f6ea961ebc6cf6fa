package load

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// What is loaded must load as itself when it is saved, as YAML or as JSON: 'apply --dry-run -o' and 'get -o' rely on that.
func FuzzLoadedObjectsLoadAsThemselves(f *testing.F) {
	for _, text := range []string{
		"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  uid: x\n  labels: {k: v}\ndata:\n  k: |\n    text\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: b}}\n",
		`{"apiVersion":"v1","kind":"SecretList","items":[{"metadata":{"name":"a"},"stringData":{"k":"v"}}]}`,
		"apiVersion: apps.clusternet.io/v1alpha1\nkind: Subscription\nmetadata: {name: a}\nspec:\n  subscribers: [{clusterAffinity: {}}]\n  feeds: [{kind: '*'}]\n",
		"apiVersion: apps.clusternet.io/v1alpha1\nkind: Localization\nmetadata: {name: a, namespace: clusternet-b}\nspec:\n  priority: 1\n  feed: {kind: '*'}\n  overrides: [{type: MergePatch, value: 'a: b'}]\n",
		"apiVersion: apps.clusternet.io/v1alpha1\nkind: Manifest\nmetadata: {name: m, namespace: clusternet-reserved}\ntemplate: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}]}}\n",
		"{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: east}}\r\n",
		"\xff\xfek\x00:\x00",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := Load(stdin(text))
		if err != nil {
			if problems, is := errors.AsType[Problems](err); !is || len(problems) == 0 {
				t.Fatalf("the error names no problem: %v", err)
			}
			return
		}
		for _, object := range set.Objects {
			for _, marshal := range []func(any) ([]byte, error){json.Marshal, yamljson.Marshal} {
				saved, err := marshal(object.Content)
				if err != nil {
					t.Fatal(err)
				}
				again, err := Load(Options{Paths: []string{"-"}, Stdin: strings.NewReader(string(saved)), AsTemplate: object.Template != nil})
				if err != nil || len(again.Objects) != 1 || !reflect.DeepEqual(again.Objects[0].Content, object.Content) {
					t.Fatalf("this does not load as itself (error %v):\n%s", err, saved)
				}
			}
		}
	})
}
