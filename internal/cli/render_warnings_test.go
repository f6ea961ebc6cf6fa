package cli

import (
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/preview"
)

func TestPreviewNamesTheCause(t *testing.T) {
	add := func(name, index, container string) string {
		return previewOverride("east", name, "my-nginx", "{type: JSONPatch, value: '[{op: add, path: /spec/template/spec/containers/"+index+", value: "+container+"}]'}")
	}
	set := func(patchType, container string) string {
		return previewOverride("east", "set", "my-nginx", "{type: "+patchType+", value: 'spec: {template: {spec: {containers: ["+container+"]}}}'}")
	}
	const elsewhere = `---
{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: s},
 spec: {feeds: [{kind: "*"}], subscribers: [{clusterAffinity: {matchLabels: {a: b}}}]}}
`
	imageless := strings.Replace(previewApp, `, image: "nginx:1.14.2"`, "", 1)
	const explain = "explain deploy/my-nginx --cluster "
	for name, c := range map[string]struct {
		input, args string
		want        []string
	}{
		"two overrides add one container": {previewApp + add("a", "-", "{name: x, image: x}") + add("b", "-", "{name: x, image: x}"), "render",
			[]string{"warning: Localization clusternet-east/b", `containers/2/name repeats the string "x"`, "other is from Localization clusternet-east/a"}},
		"a twin goes first":     {previewApp + add("a", "0", "{name: nginx, image: x}"), "render", []string{"warning: Localization clusternet-east/a", "repeats"}},
		"a repeated env name":   {strings.Replace(previewApp, "image:", "env: [{name: A}, {name: A}], image:", 1), "render", []string{"<stdin>:6", "repeats"}},
		"a replaced list":       {previewApp + set("MergePatch", "{name: nginx}"), "render", []string{"clusternet-east/set", "use StrategicMergePatch"}},
		"no image at all":       {imageless, "render", []string{"template Deployment foo/my-nginx", "image is missing"}},
		"an override's image":   {imageless + set("StrategicMergePatch", "{name: nginx, image: x}"), "render", nil},
		"a removed version":     {strings.Replace(previewApp, "apps/v1", "extensions/v1beta1", 1), "render", []string{"Kubernetes 1.16", "move to apps/v1"}},
		"no templates":          {"", "render", []string{"no templates"}},
		"no such kind":          {previewSecret, explain + "east", []string{"name one of its kinds: Secret"}},
		"an unselected cluster": {previewApp + elsewhere, explain + "east", []string{"Subscription default/s does not select the cluster"}},
		"a namespace":           {previewApp, explain + "clusternet-east", []string{"--cluster east"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, stderr, _ := runPreview(t, c.input+previewClusters("east"), strings.Fields(c.args)...)
			if c.want == nil && stderr != "" {
				t.Errorf("unexpected: %s", stderr)
			}
			for _, want := range c.want {
				if strings.Count(stderr, want) != 1 {
					t.Errorf("want %q once in: %s", want, stderr)
				}
			}
		})
	}
}

func TestExplainOnAHubNamesTheCause(t *testing.T) {
	web, err := fleet.ParseTemplate([]byte(`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}}`), "")
	if err != nil {
		t.Fatal(err)
	}
	east := fleet.Cluster{Name: "east", Namespace: "clusternet-5l82l"}
	state := fleet.State{Clusters: []fleet.Cluster{east}, Templates: []*fleet.Template{web}}
	_, unnamed := clusterNamed(state, east.Namespace)
	for want, err := range map[string]error{
		"use --cluster east":         unnamed,
		"no Subscription lists it":   whyNotRunning(state, preview.Options{}, east, objectQuery{kind: "deploy", name: "web"}),
		"manifests to 'atoll apply'": whyNotRunning(fleet.State{}, preview.Options{}, east, objectQuery{kind: "deploy", name: "web"}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
