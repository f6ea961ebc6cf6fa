package cli

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

const crowdSize = 200

// checkExcerpt wants a short text that has the given parts in order, and a whole one that names every member of the crowd.
func checkExcerpt(t *testing.T, show func(all bool) string, maxLines int, parts ...string) {
	t.Helper()
	short := show(false)
	rest := short
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of place in:\n%s", part, short)
		}
	}
	if lines := strings.Count(short, "\n"); lines > maxLines {
		t.Errorf("there are %d lines:\n%s", lines, short)
	}
	whole := show(true)
	for i := range crowdSize {
		if !strings.Contains(whole, fmt.Sprintf("c%03d", i)) || strings.Contains(whole, "--all") {
			t.Fatalf("--all leaves out number %d, or more:\n%s", i, whole)
		}
	}
}

func printed(t *testing.T, show func(a *app, all bool) error) func(bool) string {
	return func(all bool) string {
		var out strings.Builder
		if err := show(&app{out: &out, errOut: &out}, all); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
}

func TestManyClustersAreSummedUp(t *testing.T) {
	var clusters []*clustersapi.ManagedCluster
	for i := range crowdSize {
		ready := metav1.Condition{Type: clustersapi.ConditionReady, Status: metav1.ConditionTrue, Reason: "Ready"}
		if i == 199 {
			ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "Unauthorized", "its token was refused"
		} else if i >= 120 {
			ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "Unreachable", "no answer"
		}
		mc := &clustersapi.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("c%03d", i)}}
		mc.Status.Conditions, clusters = []metav1.Condition{ready}, append(clusters, mc)
	}
	checkExcerpt(t, printed(t, func(a *app, all bool) error { return a.printFleet(clusters, false, all) }), 26,
		"200 clusters: 120 Ready, 79 Unreachable, 1 Unauthorized\n", "c199", "c120", "180 more clusters", "cluster c199: its token", "and 69 more: no answer")
}

func TestALargeStatusIsSummedUp(t *testing.T) {
	one := standing{SubscriptionStatus: appsapi.SubscriptionStatus{DesiredReleases: crowdSize, CompletedReleases: 198, FailedClusters: 1}}
	var many []standing
	for i := range crowdSize {
		name := fmt.Sprintf("c%03d", i)
		one.Clusters = append(one.Clusters, appsapi.ClusterStatus{Name: name, State: appsapi.StateReady})
		many = append(many, standing{SubscriptionRef: appsapi.SubscriptionRef{Namespace: "default", Name: name}, Ready: true, Reason: "Ready"})
	}
	one.Clusters[90].State, one.Clusters[150].State = appsapi.StateProgressing, appsapi.StateFailed
	many[170].Ready, many[170].Reason = false, "Unhealthy"
	checkExcerpt(t, printed(t, func(a *app, all bool) error { return a.printStandings([]standing{one}, all) }), 26,
		"200 clusters: 198 ready, 1 failed, 1 not ready\n", "c150", "c090", "c000", "180 more clusters")
	checkExcerpt(t, printed(t, func(a *app, all bool) error { return a.printStandings(many, all) }), 24,
		"200 Subscriptions: 199 Ready, 1 Unhealthy\n", "c170", "c000", "180 more Subscriptions")
}

func TestALargeDiffIsSummedUp(t *testing.T) {
	var names []string
	var scales string
	for i := range crowdSize {
		names = append(names, fmt.Sprintf("c%03d", i))
		scales += previewScale(names[i], fmt.Sprint(100+i))
	}
	base := previewApp + previewClusters(names...)
	checkExcerpt(t, func(all bool) string {
		out, _, _ := runDiff(t, base+diffConfig("old", "{}"), base+scales, fmt.Sprint("--all=", all))
		return out
	}, 150, "200 of 200 clusters", "- ConfigMap default/old would be deleted in 200 clusters\n~ Deployment foo/my-nginx would change in 200 clusters\n",
		"- ConfigMap default/old would be deleted\n", "Cluster c000", "181 more groups")
}

func TestManyWarningsAreCounted(t *testing.T) {
	var warnings []string
	for i := range crowdSize {
		warnings = append(warnings, fmt.Sprintf("c%03d", i))
	}
	checkExcerpt(t, printed(t, func(a *app, all bool) error { a.warnOfFirst(warnings, all, "--all"); return nil }), 21, "c019", "180 more warnings; --all")
}

// oneSubscriptionHub counts the lists that only a whole reading makes.
type oneSubscriptionHub struct {
	sub           appsapi.Subscription
	wholeReadings int
}

func (h *oneSubscriptionHub) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	h.sub.DeepCopyInto(into.(*appsapi.Subscription))
	return nil
}

func (h *oneSubscriptionHub) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	if _, is := list.(*clustersapi.ManagedClusterList); is {
		h.wholeReadings++
	}
	return nil
}

func TestAWaitReadsTheWholeHubOnlyForCause(t *testing.T) {
	for name, c := range map[string]struct {
		inputs       string
		final, stale bool
		want         int
	}{
		"nothing new": {inputs: "same"}, "other inputs": {inputs: "other", want: 1},
		"about to end": {inputs: "same", final: true, want: 1}, "long ago": {inputs: "same", stale: true, want: 1},
	} {
		hub, ref := &oneSubscriptionHub{}, appsapi.SubscriptionRef{Name: "shop"}
		hub.sub.Name, hub.sub.Status.ObservedInputs = ref.Name, c.inputs
		f := &follower{hub: hub, refs: []appsapi.SubscriptionRef{ref}, bases: map[appsapi.SubscriptionRef]basis{ref: {inputs: "same"}}}
		if !c.stale {
			f.stale = time.Now().Add(time.Hour)
		}
		if _, err := f.read(t.Context(), func([]standing) bool { return c.final }); err != nil || hub.wholeReadings != c.want {
			t.Errorf("%s: %d whole readings, error %v", name, hub.wholeReadings, err)
		}
	}
}
