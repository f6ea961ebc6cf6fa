package history

import (
	"testing"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// sideWith has one object, and a Globalization "g" if there is a patch.
func sideWith(t *testing.T, object, patch string) side {
	t.Helper()
	value, err := yamljson.Parse([]byte(object))
	if err != nil {
		t.Fatal(err)
	}
	template, err := fleet.NewTemplate(value.(map[string]any), "")
	if err != nil {
		t.Fatal(err)
	}
	s := side{templates: []*fleet.Template{template}}
	if patch != "" {
		s.overrides = append(s.overrides, render.Compile(fleet.Override{
			OverrideID: fleet.OverrideID{Kind: appsapi.KindGlobalization, Name: "g"},
			Spec:       appsapi.OverrideSpec{Feed: &appsapi.Feed{Kind: appsapi.AnyKind}, Overrides: []appsapi.OverrideEntry{{Type: appsapi.MergePatchType, Value: patch}}},
		}))
	}
	return s
}

func TestCauses(t *testing.T) {
	data := func(kind, fields string) string {
		return "{apiVersion: v1, kind: " + kind + ", metadata: {name: a}, data: {" + fields + "}}"
	}
	conf := func(fields string) string { return data("ConfigMap", fields) }
	env := func(items string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: web, image: web, env: [" + items + "]}]}}"
	}
	tests := map[string]struct{ before, beforePatch, after, afterPatch, want string }{
		"each field to its author": {conf("x: a, z: a"), "", conf("x: b, z: a"), "data: {z: c}", "ConfigMap a: data.x a to b; Globalization g: data.z a to c"},
		"a beaten template":        {conf("x: a"), "data: {x: c}", conf("x: b"), "data: {x: c}", ""},
		"an override lets go":      {conf("x: a, z: a"), "data: {x: c}", conf("x: b, z: a"), "data: {z: a}", "Globalization g: data.x c to b"},
		"an override removes":      {conf("x: a, z: a"), "", conf("x: a, z: b"), "data: {x: null}", "Globalization g: data.x removed; ConfigMap a: data.z a to b"},
		"a Secret's override":      {data("Secret", "x: YQ=="), "", data("Secret", "x: YQ=="), "data: {x: Yg==, z: Yw==}", "Globalization g: data.x changed, data.z added"},
		"several lines":            {conf(`x: "a\nb"`), "", conf(`x: "a\nc"`), "", "ConfigMap a: data.x changed"},
		"many fields":              {conf(""), "", conf("a: v, b: v w, c: '', d: v, e: v"), "", `ConfigMap a: data.a set to v, data.b set to "v w", data.c set to "", and 2 more`},
		"items go by name":         {env("{name: B, value: b}"), "", env("{name: A, value: a}, {name: B, value: c}"), "", "Pod a: web.env.A added, web.env.B b to c"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var words account
			words.addRenderings(sideWith(t, test.before, test.beforePatch), sideWith(t, test.after, test.afterPatch))
			if got := words.String(); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
