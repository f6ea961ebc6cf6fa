package change

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/load"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func items(documents ...string) []Item {
	set := must(load.Load(load.Options{Paths: []string{"-"}, Stdin: strings.NewReader(strings.Join(documents, "\n---\n"))}))
	var all []Item
	for _, o := range set.Objects {
		all = append(all, Item{Ref: o.Ref, Own: o.Template == nil, Template: o.Template, Content: &unstructured.Unstructured{Object: o.Content}})
	}
	return all
}

func hubOf(documents ...string) *Hub {
	var manifests []*appsapi.Manifest
	var objects []*unstructured.Unstructured
	for _, item := range items(documents...) {
		if item.Own {
			objects = append(objects, item.Content)
		} else {
			manifest, _, err := content.WrapTemplate(item.Template, fleet.ManifestName(item.Ref))
			manifests = append(manifests, must(manifest, err))
		}
	}
	return NewHub(manifests, objects)
}

// planOf stands in for a server that stores objects as they are written.
func planOf(hub *Hub, mode Mode, documents ...string) *Plan {
	input := Input{Mode: mode, Items: items(documents...), Force: mode == Delete}
	for i := range input.Items {
		if mode == Delete {
			input.Items[i].Template = nil
		}
	}
	steps := must(Match(hub, input))
	for _, step := range steps {
		if step.Own && mode != Delete {
			step.Settle(step.Content)
		}
	}
	return must(NewPlan(Facts{Hub: hub, Input: input, Steps: steps}))
}

func cluster(name, region string) string {
	return fmt.Sprintf(`{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: %s, labels: {region: %s}}, spec: {syncMode: Push}}`, name, region)
}

func template(name, app, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {app: %s}}, data: {key: %q}}`, name, app, value)
}

func subscription(app, region string) string {
	return fmt.Sprintf(`{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: %[1]s}, spec: {
  feeds: [{kind: "*", labelSelector: {matchLabels: {app: %[1]s}}}], subscribers: [{clusterAffinity: {matchLabels: {region: %[2]s}}}]}}`, app, region)
}

func localization(cluster, name, target, policy string) string {
	return fmt.Sprintf(`{apiVersion: apps.clusternet.io/v1alpha1, kind: Localization, metadata: {name: %[2]s, namespace: clusternet-%[1]s}, spec: {
  overridePolicy: %[4]s, feed: {kind: "*", name: %[3]s}, overrides: [{type: MergePatch, value: "data: {%[2]s: set}"}]}}`, cluster, name, target, policy)
}

var base = []string{
	cluster("east", "eu"), cluster("west", "us"), subscription("shop", "eu"), subscription("blog", "us"),
	template("cart", "shop", "1"), template("till", "shop", "1"), template("posts", "blog", "1"), localization("east", "tax", "cart", "ApplyLater"),
}

func names(refs []appsapi.SubscriptionRef) string {
	var all []string
	for _, ref := range refs {
		all = append(all, ref.Name)
	}
	return strings.Join(all, " ")
}

func TestWhomAChangeTouches(t *testing.T) {
	other := template("unused", "none", "1")
	tests := map[string]struct {
		mode            Mode
		input           []string
		held, concerned string
	}{
		"one object needs no hold":        {Apply, []string{template("cart", "shop", "2"), template("posts", "blog", "1")}, "", "shop"},
		"two templates":                   {Apply, []string{template("cart", "shop", "2"), template("till", "shop", "2")}, "shop", "shop"},
		"a template that changes hands":   {Apply, []string{template("till", "blog", "1"), other}, "blog shop", "blog shop"},
		"a cluster that changes region":   {Apply, []string{cluster("east", "us"), other}, "blog shop", "blog shop"},
		"a cluster that nobody selects":   {Apply, []string{cluster("south", "af"), other}, "", ""},
		"an override that stops reaching": {Apply, []string{localization("east", "tax", "unused", "ApplyLater"), other}, "shop", "shop"},
		"an override for another cluster": {Apply, []string{localization("west", "tax", "cart", "ApplyNow"), other}, "", ""},
		"a new Subscription":              {Apply, []string{subscription("none", "eu"), other}, "none", "none"},
		"an unchanged Subscription":       {Apply, []string{subscription("blog", "us"), template("cart", "shop", "2"), other}, "shop", "blog shop"},
		"no change":                       {Apply, []string{template("posts", "blog", "1")}, "", "blog"},
		"a deletion":                      {Delete, []string{subscription("blog", "us"), template("posts", "blog", "1"), template("till", "shop", "1")}, "shop", "shop"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			plan := planOf(hubOf(base...), test.mode, test.input...)
			if diff := cmp.Diff([]string{test.held, test.concerned}, []string{names(plan.Held), names(plan.Concerned)}); diff != "" {
				t.Errorf("held and concerned (-want +got):\n%s", diff)
			}
		})
	}
}

// delivered returns what a Subscription's Descriptions record once the documents are delivered.
func delivered(ref appsapi.SubscriptionRef, documents ...string) release.Records {
	w := newWorld(must(hubOf(documents...).State()))
	s := w.subjects[ref]
	subject := release.NewSubject(s.Subscription, s.templates, nil, w.Clusters, render.New(s.templates, w.overrides).Overrides())
	var records release.Records
	for _, cluster := range s.selected() {
		d := &appsapi.Description{Spec: appsapi.DescriptionSpec{Inputs: subject.Inputs(cluster)}}
		d.Namespace, d.Name = cluster.Namespace, fleet.DescriptionName(ref)
		records.Descriptions = append(records.Descriptions, d)
	}
	return records
}

func TestTiming(t *testing.T) {
	shop := appsapi.SubscriptionRef{Namespace: "default", Name: "shop"}
	const tax = "Localization tax added, in cluster east"
	tests := map[string]struct {
		mode              Mode
		input             string
		released, pending []string
	}{
		"a template releases what was pending": {Apply, template("till", "shop", "2"), []string{tax}, nil},
		"so does an ApplyNow override":         {Apply, localization("east", "now", "till", "ApplyNow"), []string{tax}, nil},
		"but not for another cluster":          {Apply, localization("north", "now", "till", "ApplyNow"), nil, []string{tax}},
		"an ApplyLater override joins it":      {Apply, localization("east", "vat", "till", "ApplyLater"), nil, []string{tax, "Localization vat added, in cluster east"}},
		"no change leaves it pending":          {Apply, template("till", "shop", "1"), nil, []string{tax}},
		"deleting it leaves nothing":           {Delete, base[len(base)-1], nil, nil},
	}
	documents := append([]string{cluster("north", "eu")}, base...)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			got := planOf(hubOf(documents...), test.mode, test.input).Timing(shop, delivered(shop, documents[:len(documents)-1]...), nil)
			if diff := cmp.Diff(Timing{Subscription: shop, Released: test.released, Pending: test.pending}, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestReportsAndHoldsStayBoundedInALargeFleet(t *testing.T) {
	shop := appsapi.SubscriptionRef{Namespace: "default", Name: "shop"}
	documents := []string{subscription("shop", "eu"), template("cart", "shop", "1")}
	var input []string
	for i := range maxHoldObjects + 1 {
		name := fmt.Sprintf("c%04d", i)
		documents = append(documents, cluster(name, "eu"))
		input = append(input, localization(name, fmt.Sprintf("o%02d", i%20), "cart", "ApplyLater"))
	}
	plan := planOf(hubOf(documents...), Apply, input...)
	pending := plan.Timing(shop, delivered(shop, documents...), nil).Pending
	want := []string{"Localization o09 added, in 100 clusters: c0009, c0029, c0049, c0069, c0089, ...", "and 10 more"}
	if diff := cmp.Diff(want, pending[maxListedOverrides-1:]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if len(plan.Hold) != 1 || len(fmt.Sprint(plan.Hold)) > 1000 {
		t.Errorf("the hold is %.200v", plan.Hold)
	}
}

func TestWhichInputFinishesAnInterruptedChange(t *testing.T) {
	cart, till, posts := template("cart", "shop", "2"), template("till", "shop", "2"), template("posts", "blog", "1")
	tests := map[string]struct {
		earlier, later Mode
		input          []string
		want           bool
	}{
		"the same in another order":   {Apply, Apply, []string{posts, till, cart}, true},
		"only what was to change":     {Apply, Apply, []string{cart, till}, true},
		"more":                        {Apply, Apply, []string{cart, till, template("new", "shop", "1")}, true},
		"a part":                      {Apply, Apply, []string{cart, posts}, false},
		"deleting it all":             {Apply, Delete, []string{cart, till}, true},
		"deleting a part":             {Apply, Delete, []string{cart}, false},
		"deleting what is left":       {Delete, Delete, []string{cart, posts}, true},
		"deleting less":               {Delete, Delete, []string{cart}, false},
		"applying only what was left": {Delete, Apply, []string{cart, posts}, false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			hold := planOf(hubOf(base...), test.earlier, cart, till, posts).Hold
			// The hub has no till, as if its deletion were done or its creation still to come.
			hub := hubOf(append(base[:5:5], base[6:]...)...)
			hub.Objects[SubscriptionObject(appsapi.SubscriptionRef{Namespace: "default", Name: "shop"})].SetAnnotations(hold)
			if got := planOf(hub, test.later, test.input...).Finishes; got != test.want {
				t.Errorf("finishes: %v", got)
			}
		})
	}
}

func TestParseAffinity(t *testing.T) {
	for text, want := range map[string]string{
		"":                "<none>",
		"a=1,b==2":        "a=1,b=2",
		"a!=1,b in (2,3)": "a notin (1),b in (2,3)",
		"a,!b":            "a,!b",
		"a=1,a=2":         "a=1,a in (2)",
		"a>1":             "",
		"region: eu":      "",
	} {
		selector, err := ParseAffinity(text)
		if (err != nil) != (want == "") || err == nil && metav1.FormatLabelSelector(selector) != want {
			t.Errorf("%q gives %s and %v, want %q", text, metav1.FormatLabelSelector(selector), err, want)
		}
	}
}
