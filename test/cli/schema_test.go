package cli_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/kindname"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// objects parses documents without any of the checks that commands make.
func (s *scene) objects(text string) []*unstructured.Unstructured {
	s.Helper()
	var objects []*unstructured.Unstructured
	for document := range yamljson.Documents([]byte(s.fill(text))) {
		content, isObject := document.Value.(map[string]any)
		if !isObject {
			s.Fatalf("not an object: %v", document.Errors)
		}
		objects = append(objects, &unstructured.Unstructured{Object: content})
	}
	return objects
}

// try has the server judge an object, and fill in its defaults.
func (s *scene) try(object *unstructured.Unstructured) error {
	if resource, _ := kindname.Own(object.GetKind()); resource.Namespaced {
		object.SetNamespace("default")
	}
	return s.hub.Create(s.Context(), object, client.DryRunAll, client.FieldValidation("Strict"))
}

func TestServerAcceptsClusternetsExamples(t *testing.T) {
	root := testenv.Shared(t, "clusternet/examples")
	s := newScene(t)
	kinds := map[string]int{}
	s.must(filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".yaml" {
			return err
		}
		text, err := os.ReadFile(path)
		for _, object := range s.objects(string(text)) {
			if kindname.IsAtollGroup(object.GroupVersionKind().Group) {
				kinds[object.GetKind()]++
				if err := s.try(object); err != nil {
					t.Errorf("%s: %v", path, err)
				}
			}
		}
		s.ok("", "apply --dry-run -f", path)
		return err
	}))
	if len(kinds) < 4 {
		t.Errorf("the examples gave only %v", kinds)
	}
}

func TestServerValidatesAndDefaults(t *testing.T) {
	s := newScene(t)
	entry := func(text string) string {
		return strings.Replace(localization("a", "", ""), "type: JSONPatch", text, 1)
	}
	tests := map[string]struct {
		object, refusal string
		has             []string
	}{
		"an override's defaults":     {object: localization("a", "", ""), has: []string{`"priority":500`, `"overridePolicy":"ApplyLater"`}},
		"priority 0":                 {object: localization("a", "", "priority: 0"), has: []string{`"priority":0`}},
		"priority 1001":              {object: localization("a", "", "priority: 1001"), refusal: "spec.priority"},
		"an unknown policy":          {object: localization("a", "", "overridePolicy: Soon"), refusal: "spec.overridePolicy"},
		"an unknown type":            {object: entry("type: Sed"), refusal: "spec.overrides[0].type"},
		"a field patch":              {object: entry("type: FieldMergePatch, fieldPath: /data/a"), has: []string{"/data/a"}},
		"a field patch with no path": {object: entry("type: FieldMergePatch"), refusal: "fieldPath is required"},
		"a Subscription's defaults":  {object: subscription("a", everything, ""), has: []string{`"confirmRemovals":true`, `"schedulingStrategy":"Replication"`}},
		"explicitly no feeds":        {object: subscription("a", "", ""), has: []string{`"feeds":[]`}},
		"feeds left out":             {object: strings.Replace(subscription("a", "", ""), "feeds: [],", "", 1), refusal: "spec.feeds"},
		"a kind with no group":       {object: subscription("a", "{kind: Service}", ""), refusal: "apiVersion is required"},
		"an empty name in a feed":    {object: subscription("a", `{kind: "*", name: ""}`, ""), refusal: "spec.feeds[0].name"},
		"an unknown field":           {object: subscription("a", "", "adpot: true"), refusal: "adpot"},
		"a taint's effect":           {object: strings.Replace(cluster, "Push", "Push, taints: [{key: a, effect: Never}]", 1), refusal: "effect must be"},
		"a cluster's long name":      {object: strings.Replace(cluster, "name: SCENE", "name: "+strings.Repeat("a", 64), 1), refusal: "63 characters"},
		"a Secret in the open": {
			object: `{apiVersion: apps.clusternet.io/v1alpha1, kind: Manifest, metadata: {name: a}, template: ` + secret("x") + `}`, refusal: "only be stored in Secrets"},
		"a template as written": {
			object: `{apiVersion: apps.clusternet.io/v1alpha1, kind: Manifest, metadata: {name: a}, template: {apiVersion: x/v1, kind: X, metadata: {name: a}, big: 9007199254740993, none: null}}`,
			has:    []string{`"big":9007199254740993`, `"none":null`}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			object := s.objects(test.object)[0]
			err := s.try(object)
			if (err == nil) != (test.refusal == "") || err != nil && !strings.Contains(err.Error(), test.refusal) {
				t.Fatalf("the server said %v, want %q", err, test.refusal)
			}
			text, _ := object.MarshalJSON()
			contains(t, string(text), test.has)
		})
	}
}

func TestRealApplicationsAreStoredAsWritten(t *testing.T) {
	for _, name := range []string{"kube-prometheus", "ingress-nginx"} {
		t.Run(name, func(t *testing.T) {
			folder := testenv.Shared(t, "manifests/"+name)
			s := newScene(t)
			s.ok("", "subscribe app -n SCENE -R -f", folder).omits("configured", "unchanged")
			s.writesNothing(func() { s.ok("", "subscribe app -n SCENE -R -f", folder).omits(" created", " configured") })
			s.ok("", "delete sub app -n SCENE")
			s.ok("", "delete -n SCENE -R -f", folder)
		})
	}
}
