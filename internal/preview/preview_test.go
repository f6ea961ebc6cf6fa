package preview

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/load"
)

const base = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: v}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}
---
{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: east, labels: {region: eu}}}
---
{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: west}}`

const (
	everywhere = "subscribers: [{clusterAffinity: {}}], "
	tainted    = `{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: gpu}, spec: {taints: [{key: gpu, effect: NoSchedule}]}}`
	inEast     = "namespace: clusternet-east, "
)

func own(kind, metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: apps.clusternet.io/v1alpha1, kind: %s, metadata: {%s}, spec: {%s}}", kind, metadata, spec)
}

func feed(name string) string { return "{apiVersion: v1, kind: ConfigMap, name: " + name + "}" }

func subscribe(name, spec string, templates ...string) string {
	var feeds []string
	for _, template := range templates {
		feeds = append(feeds, feed(template))
	}
	return own("Subscription", "name: "+name, spec+"feeds: ["+strings.Join(feeds, ", ")+"]")
}

func sets(template, value string) string {
	return "feed: " + feed(template) + ", overrides: [{type: MergePatch, value: 'data: {k: " + value + "}'}]"
}

func stateOf(t *testing.T, documents ...string) fleet.State {
	t.Helper()
	set, err := load.Load(load.Options{Paths: []string{"-"}, Stdin: strings.NewReader(strings.Join(append(documents, base), "\n---\n"))})
	if err != nil {
		t.Fatal(err)
	}
	return set.State()
}

func TestRender(t *testing.T) {
	implied := Options{ImplySubscription: true}
	const broken = "feed: {kind: '*', name: a}, overrides: [{type: JSONPatch, value: '[{op: remove, path: /nope}]'}]"
	for _, c := range []struct {
		name    string
		input   []string
		options Options
		// want lists each cluster's objects, after a ! if it is incomplete. Errors and warnings are parts of the notes.
		want             string
		errors, warnings []string
	}{
		{name: "files without a Subscription", options: implied, want: "east: a b; west: a b"},
		{name: "a hub without a Subscription", want: "east:; west:"},
		{name: "a cluster that the input lacks", options: Options{ImplySubscription: true, Clusters: []string{"west", "new", "new"}}, want: "new: a b; west: a b"},
		{name: "selectors, and an object given twice", options: implied, want: "east: a b; west: a",
			input: []string{subscribe("all", everywhere, "a"), subscribe("eu", "subscribers: [{clusterAffinity: {matchLabels: {region: eu}}}], ", "b", "a")}},
		{name: "taints", want: "east: a b; gpu: b; west: a b",
			input: []string{tainted, subscribe("s", everywhere, "a"), subscribe("t", everywhere+"clusterTolerations: [{operator: Exists}], ", "b")}},
		{name: "NoSchedule leaves what is there", want: "gpu: a", input: []string{tainted, subscribe("s", everywhere, "a")},
			options: Options{Clusters: []string{"gpu"}, Placed: func(appsapi.SubscriptionRef, fleet.Cluster) bool { return true }}},
		{name: "no cluster selected", want: "east:; west:", warnings: []string{"Subscription default/s: selects no cluster"},
			input: []string{subscribe("s", "subscribers: [{clusterAffinity: {matchLabels: {region: mars}}}], ", "a")}},
		{name: "a missing feed holds back its Subscription alone", want: "east:! b; west:! b", errors: []string{"Subscription default/s: spec.feeds[1] (v1 ConfigMap typo) matches no template"},
			input: []string{subscribe("s", everywhere, "a", "typo"), subscribe("t", everywhere, "b"), own("Globalization", "name: g", sets("a", "x"))}},
		{name: "a missing chart", want: "east:!; west:!", errors: []string{"matches no HelmChart"},
			input: []string{own("Subscription", "name: s", everywhere+"feeds: ["+feed("a")+", {apiVersion: apps.clusternet.io/v1alpha1, kind: HelmChart, name: c}]")}},
		{name: "another scheduler", options: implied, want: "east:; west:", warnings: []string{"there is no scheduler"},
			input: []string{subscribe("s", everywhere+"schedulerName: other, ", "a"), own("Globalization", "name: g", sets("a", "x"))}},
		{name: "one cluster fails", options: implied, want: "east:!; west: a b", errors: []string{"cluster east: Localization clusternet-east/l"},
			input: []string{own("Localization", inEast+"name: l", broken)}},
		{name: "all fail in one note", options: implied, want: "east:!; west:!", errors: []string{"clusters east, west: Globalization g"},
			input: []string{own("Globalization", "name: g", broken)}},
		{name: "a malformed value is said once", options: implied, want: "east:!; west:!", errors: []string{"value is not valid"},
			input: []string{own("Globalization", "name: g", "feed: {kind: '*'}, overrides: [{type: MergePatch, value: '{'}]")}},
		{name: "a conflict is said once", options: implied, want: "east: a b; west: a b",
			input:    []string{own("Globalization", "name: g", sets("a", "x")), own("Globalization", "name: h", sets("a", "z"))},
			warnings: []string{"clusters east, west: Globalization g and Globalization h have the same priority and conflict on /data/k of ConfigMap default/a", "is ineffective"}},
		{name: "beaten in one cluster only", options: implied, want: "east: a b; west: a b",
			input: []string{own("Globalization", "name: g", sets("a", "x")), own("Localization", inEast+"name: l", sets("a", "z"))}},
		{name: "beaten in the only cluster asked for", options: Options{ImplySubscription: true, Clusters: []string{"east"}}, want: "east: a b",
			input: []string{own("Globalization", "name: g", sets("a", "x")), own("Localization", inEast+"name: l", sets("a", "z"))}},
		{name: "overrides that do nothing", want: "east: a; west: a",
			input: []string{
				subscribe("s", everywhere, "a"),
				own("Globalization", "name: g1", "priority: 1"),
				own("Globalization", "name: g2", sets("typo", "x")),
				own("Globalization", "name: g3", "clusterAffinity: {matchLabels: {region: mars}}, "+sets("a", "x")),
				own("Globalization", "name: g4", sets("b", "x")),
				own("Localization", "name: l, namespace: east", sets("a", "x")),
			},
			warnings: []string{"has no spec.feed", "matches no template", "clusterAffinity selects no cluster", "no Subscription gives", "namespace east is no cluster's"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := Render(stateOf(t, c.input...), c.options)
			var clusters []string
			for _, cluster := range result.Clusters {
				text := cluster.Name + ":"
				if cluster.Incomplete {
					text += "!"
				}
				for _, object := range cluster.Objects {
					text += " " + object.Ref.Name
				}
				clusters = append(clusters, text)
			}
			if got := strings.Join(clusters, "; "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			checkNotes(t, result.Errors, c.errors)
			checkNotes(t, result.Warnings, c.warnings)
		})
	}
}

func checkNotes(t *testing.T, notes []Note, want []string) {
	t.Helper()
	if len(notes) != len(want) {
		t.Fatalf("got notes %q, want %q", notes, want)
	}
	for i, note := range notes {
		if !strings.Contains(note.String(), want[i]) {
			t.Errorf("got note %q, want %q", note, want[i])
		}
	}
}

func TestObjectsComeInAnOrderThatApplies(t *testing.T) {
	state := stateOf(t,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: hook}}`,
		`{apiVersion: example.com/v1, kind: Alarm, metadata: {name: custom}}`,
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd}}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: namespace}}`)
	var got []string
	for _, object := range Render(state, Options{ImplySubscription: true}).Clusters[0].Objects {
		got = append(got, object.Ref.Name)
	}
	if want := []string{"namespace", "crd", "a", "b", "custom", "hook"}; !cmp.Equal(want, got) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCompare(t *testing.T) {
	inputs := func(documents ...string) Inputs {
		state := stateOf(t, documents...)
		return Inputs{Template: fleet.NewCatalog(state.Templates).All()[0], Cluster: state.Clusters[0], Overrides: state.Overrides}
	}
	local := func(spec string) string { return own("Localization", inEast+"name: l", spec) }
	running := inputs(local(sets("a", "x")))
	explained, err := running.Explain()
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		current Inputs
		want    string
	}{
		"only the policy":  {inputs(local("overridePolicy: ApplyNow, " + sets("a", "x"))), ""},
		"another object's": {inputs(local(sets("a", "x")), own("Globalization", "name: g", sets("b", "z"))), ""},
		"edited":           {inputs(local(sets("a", "z"))), `Localization l changed /data/k="z"`},
		"deleted":          {inputs(), `Localization l removed /data/k="v"`},
		"added and beaten": {inputs(local(sets("a", "x")), own("Globalization", "name: g", sets("a", "z"))), "Globalization g added"},
		"broken":           {inputs(local(sets("a", "1"))), "Localization l changed fails"},
	} {
		got := ""
		if pending := Compare(running, c.current, explained); pending != nil {
			got = strings.Join(pending.Causes, ", ")
			for _, field := range pending.Fields {
				got += " " + field.Path + "=" + string(field.Value)
			}
			if pending.Error != "" {
				got += " fails"
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
