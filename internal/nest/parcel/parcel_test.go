package parcel

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

const (
	me, other = "default/me", "default/other"
	web       = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: shop}}"
	newWeb    = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: shop}, data: {a: b}}"
	namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"
	byName    = "{apiVersion: v1, kind: ConfigMap, name: web}"
	anything  = "{kind: '*'}"
)

func subscription(feed, annotations string) string {
	return fmt.Sprintf("{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: sub, annotations: {%s}}, spec: {subscribers: [{clusterAffinity: {}}], feeds: [%s]}}", annotations, feed)
}

func open(t *testing.T, releases []*fleet.Release, documents ...string) (*Parcel, error) {
	t.Helper()
	var objects [][]byte
	for _, document := range documents {
		object, err := yaml.YAMLToJSON([]byte(document))
		if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, object)
	}
	text, err := content.EncodeDelivery(objects, releases)
	if err != nil {
		t.Fatal(err)
	}
	return Open(text, nil)
}

func parcelOf(t *testing.T, documents ...string) *Parcel {
	t.Helper()
	p, err := open(t, nil, documents...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// childWith takes each document's owner, which is empty for the child's own.
func childWith(t *testing.T, owners map[string]string) *change.Hub {
	t.Helper()
	var manifests []*appsapi.Manifest
	var objects []*unstructured.Unstructured
	for document, owner := range owners {
		item := parcelOf(t, document).Items[0]
		if item.Own {
			change.MarkGiven(item.Content, owner)
			objects = append(objects, item.Content)
			continue
		}
		manifest, _, err := content.WrapTemplate(item.Template, fleet.ManifestName(item.Ref))
		if err != nil {
			t.Fatal(err)
		}
		change.MarkGiven(manifest, owner)
		manifests = append(manifests, manifest)
	}
	return change.NewHub(manifests, objects)
}

func (d Decision) summary() string {
	var words []string
	for _, item := range d.Items {
		words = append(words, map[bool]string{false: "give ", true: "drop "}[item.Drop]+item.Ref.Name)
	}
	for _, outcome := range d.Obstacles {
		words = append(words, outcome.Reason+" "+outcome.Ref.Name)
	}
	for _, outcome := range d.Departing {
		words = append(words, "await "+outcome.Ref.Name)
	}
	for _, key := range d.Kept {
		words = append(words, "keep "+key.Name)
	}
	return strings.Join(words, ", ")
}

func TestOwnership(t *testing.T) {
	type owners = map[string]string
	webRef := appsapi.ObjectRef{Kind: "ConfigMap", Namespace: "shop", Name: "web"}
	for name, c := range map[string]struct {
		child  owners
		wanted []string
		others map[string]*Parcel
		spec   appsapi.DescriptionSpec
		want   string
	}{
		"the child's own is not taken":     {child: owners{web: ""}, wanted: []string{web}, want: "NotOwned web"},
		"unless it is adopted":             {child: owners{web: ""}, wanted: []string{web}, spec: appsapi.DescriptionSpec{DeliveryPolicy: appsapi.DeliveryPolicy{Adopt: true}}, want: "give web"},
		"its own Namespace is used":        {child: owners{namespace: ""}, wanted: []string{namespace, web}, want: "give web"},
		"only its own objects are dropped": {child: owners{web: me, namespace: other, subscription(anything, ""): ""}, want: "drop web"},
		"an equal object is shared":        {child: owners{web: other}, wanted: []string{web}, others: map[string]*Parcel{other: parcelOf(t, web)}, want: ""},
		"a different one clashes":          {child: owners{web: other}, wanted: []string{newWeb}, others: map[string]*Parcel{other: parcelOf(t, web)}, want: "Clash web"},
		"an unreadable owner keeps it":     {child: owners{web: other}, wanted: []string{web}, others: map[string]*Parcel{other: nil}, want: "Clash web"},
		"what its owner let go is taken":   {child: owners{web: other}, wanted: []string{newWeb}, others: map[string]*Parcel{other: parcelOf(t)}, want: "give web"},
		"an orphan is taken":               {child: owners{web: other}, wanted: []string{newWeb}, want: "give web"},
		"an heir is awaited":               {child: owners{web: me}, others: map[string]*Parcel{other: parcelOf(t, newWeb)}, want: "await web"},
		"also one that is yet to come":     {child: owners{web: me}, spec: appsapi.DescriptionSpec{Retain: []appsapi.ObjectRef{webRef}}, want: ""},
		"what the child names is kept":     {child: owners{web: me, subscription(byName, ""): ""}, want: "keep web"},
		"a Subscription goes with it":      {child: owners{web: me, subscription(byName, ""): me}, want: "drop web, drop sub"},
		"a spared one keeps all it feeds":  {child: owners{web: me, subscription(anything, "apps.clusternet.io/prune: 'false'"): me}, want: "keep web, keep sub"},
		"a removal may preserve": {
			child: owners{web: me, subscription(anything, ""): me},
			spec:  appsapi.DescriptionSpec{Remove: true, DeliveryPolicy: appsapi.DeliveryPolicy{PreserveOnDeletion: true}}, want: "keep web, keep sub",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.spec.Subscription = appsapi.SubscriptionRef{Namespace: "default", Name: "me"}
			d, err := Decide(Situation{Spec: &c.spec, Parcel: parcelOf(t, c.wanted...), Child: childWith(t, c.child), Others: c.others})
			if got := d.summary(); err != nil || got != c.want {
				t.Errorf("got %q (%v), want %q", got, err, c.want)
			}
		})
	}
}

func TestWhatOnlyTheLastHubCanDoIsRefused(t *testing.T) {
	_, cluster := open(t, nil, "{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: a}, spec: {syncMode: Pull}}")
	_, patch := open(t, []*fleet.Release{{Patches: []fleet.Override{{OverrideID: fleet.OverrideID{Kind: appsapi.KindGlobalization, Name: "g"}}}}})
	for remedy, err := range map[string]error{
		"apply it to the child": cluster,
		"with --as-template":    patch,
		"divide in the":         CheckSpec(&appsapi.DescriptionSpec{Shares: []appsapi.Share{{}}}),
		"move it to":            CheckSpec(&appsapi.DescriptionSpec{DeliveryPolicy: appsapi.DeliveryPolicy{IgnoreFields: []string{"/a"}}}),
	} {
		if err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("got %v, want a refusal that says %q", err, remedy)
		}
	}
}

func observation(generation int64, reason string) appsapi.Observation {
	ready := metav1.Condition{Type: appsapi.ConditionReady, Status: metav1.ConditionFalse, Reason: reason}
	if reason == appsapi.ReasonReady {
		ready.Status = metav1.ConditionTrue
	}
	return appsapi.Observation{ObservedGeneration: generation, Conditions: []metav1.Condition{ready}}
}

func TestOnlyAStatusAboutThisChangeCounts(t *testing.T) {
	for name, c := range map[string]struct {
		status   appsapi.Observation
		observed bool
		state    plan.State
		ready    int32
	}{
		"ready":                          {observation(2, appsapi.ReasonReady), true, plan.Ready, 7},
		"ready on the earlier templates": {observation(2, appsapi.ReasonReady), false, plan.Waiting, 0},
		"ready on the earlier spec":      {observation(1, appsapi.ReasonReady), true, plan.Waiting, 0},
		"unhealthy before the fix":       {observation(2, appsapi.ReasonUnhealthy), false, plan.Waiting, 0},
		"unhealthy":                      {observation(2, appsapi.ReasonUnhealthy), true, plan.Unhealthy, 7},
		"rolled back":                    {observation(2, appsapi.ReasonRolledBack), true, plan.Unhealthy, 7},
		"refused by a cluster":           {observation(2, appsapi.ReasonDeliveryFailed), true, plan.Failed, 7},
		"awaiting approval":              {observation(2, appsapi.ReasonAwaitingApproval), true, plan.Waiting, 7},
	} {
		live := &appsapi.Subscription{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Status: appsapi.SubscriptionStatus{Observation: c.status, DesiredReleases: 9, CompletedReleases: 7}}
		outcomes, tally := Judge(&Parcel{}, []Followed{{Live: live}}, c.observed)
		if len(outcomes) != 1 || outcomes[0].State != c.state || tally != (appsapi.Tally{Clusters: 9, Ready: c.ready}) {
			t.Errorf("%s: got %+v and %+v", name, outcomes, tally)
		}
	}
}

func TestAChildMayLeaveUnreachableClustersBehind(t *testing.T) {
	type sub = appsapi.Subscription
	for name, c := range map[string]struct {
		edit func(*sub)
		want plan.State
	}{
		"within the allowance": {func(*sub) {}, plan.Ready},
		"past it":              {func(s *sub) { s.Status.CompletedReleases, s.Status.UnreachableClusters = 97, 3 }, plan.Waiting},
		"from an older child":  {func(s *sub) { s.Status.UnreachableClusters = 0 }, plan.Waiting},
		"with none":            {func(s *sub) { s.Spec.Rollout.MaxUnreachable = nil }, plan.Waiting},
		"with no rollout":      {func(s *sub) { s.Spec.Rollout, s.Status.Rollout = nil, nil }, plan.Waiting},
		"before it completes":  {func(s *sub) { s.Status.Rollout.Phase = appsapi.RolloutProgressing }, plan.Waiting},
		"while one progresses": {func(s *sub) { s.Status.UnreachableClusters = 1 }, plan.Waiting},
		"beside a broken one":  {func(s *sub) { s.Status.Observation = observation(0, appsapi.ReasonUnhealthy) }, plan.Unhealthy},
		"when none runs it": {func(s *sub) {
			s.Spec.Rollout.MaxUnreachable, s.Status.CompletedReleases, s.Status.UnreachableClusters = new(intstr.FromString("100%")), 0, 100
		}, plan.Waiting},
	} {
		live := &sub{Spec: appsapi.SubscriptionSpec{Rollout: &appsapi.Rollout{MaxUnreachable: new(intstr.FromString("2%"))}}, Status: appsapi.SubscriptionStatus{
			Observation: observation(0, appsapi.ReasonUnreachable), DesiredReleases: 100, CompletedReleases: 98, UnreachableClusters: 2,
			Rollout: &appsapi.RolloutStatus{Phase: appsapi.RolloutCompleted},
		}}
		c.edit(live)
		outcomes, tally := Judge(&Parcel{}, []Followed{{Live: live}}, true)
		if outcomes[0].State != c.want || tally.Ready != live.Status.CompletedReleases {
			t.Errorf("%s: got %+v and %+v, want %v", name, outcomes[0], tally, c.want)
		}
		if name == "past it" && !strings.HasSuffix(outcomes[0].Message, "3 unreachable in all, and maxUnreachable allows 2") {
			t.Errorf("the message does not name the allowance: %s", outcomes[0].Message)
		}
	}
}

func TestVerdictsAreReportedSoonerThanCounts(t *testing.T) {
	last := &appsapi.DescriptionStatus{Observation: observation(1, appsapi.ReasonProgressing)}
	generation := Pause(last, &appsapi.DescriptionStatus{Observation: observation(2, appsapi.ReasonProgressing)})
	verdict := Pause(last, &appsapi.DescriptionStatus{Observation: observation(1, appsapi.ReasonReady)})
	counts := Pause(last, &appsapi.DescriptionStatus{Observation: last.Observation, Below: &appsapi.Tally{Ready: 1}})
	if generation != 0 || verdict <= 0 || counts <= verdict {
		t.Errorf("the pauses are %v for a new generation, %v for a verdict and %v for counts", generation, verdict, counts)
	}
}
