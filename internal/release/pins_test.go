package release

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/render"
)

func TestWhichSourcesAreFetched(t *testing.T) {
	chart, err := fleet.NewChart(&appsapi.HelmChart{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "shop"}}, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	pin := func(version, digest, failure string) appsapi.ChartPin {
		return appsapi.ChartPin{ChartSource: appsapi.ChartSource{Version: version}, Digest: digest, Error: failure}
	}
	pins := []appsapi.ChartPin{pin("1.0.0", "a", ""), pin("^1", "b", "down"), pin("2.0.0", "", "down"), pin("0.9.0", "c", ""), pin("^0", "c", "")}
	var requests []render.Request
	for _, version := range []string{"1.0.0", "^1", "2.0.0", "3.0.0"} {
		requests = append(requests, render.Request{Spec: appsapi.HelmChartSpec{Version: version}})
	}
	for name, tc := range map[string]struct {
		kind  string
		known bool
		retry bool
		want  []int
	}{
		"only the new one":                   {appsapi.KindHelmChart, false, false, []int{3}},
		"and in time the one that failed":    {appsapi.KindHelmChart, false, true, []int{2, 3}},
		"a range too, with a sync":           {appsapi.KindHelmChart, true, false, []int{1, 2, 3}},
		"but not with a sync of another app": {"ConfigMap", true, false, []int{3}},
	} {
		sub := subscription("app", appsapi.Feed{APIVersion: appsapi.GroupVersion.String(), Kind: tc.kind})
		sub.Annotations[appsapi.AnnotationSync] = "now"
		status := &appsapi.HelmChartStatus{Pins: pins}
		if tc.known {
			status.Syncs = map[string]string{"team/app": ""}
		}
		got := PlanPins(chart, status, requests, []*appsapi.Subscription{sub}, tc.retry)
		if !slices.Equal(got.Resolve, tc.want) || len(got.Pins) != 5 || got.Pins[4].Version != "0.9.0" || got.Pins[4].Scope != appsapi.PinUnused {
			t.Errorf("%s: got %+v, want %v fetched and 0.9.0 kept", name, got, tc.want)
		}
	}
}

func TestAPasswordInTheAddressStaysOutOfTheStatus(t *testing.T) {
	hc := &appsapi.HelmChart{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "shop"},
		Spec:       appsapi.HelmChartSpec{Repository: "https://me:hunter2@charts.example.com", Chart: "shop", TargetNamespace: "live"},
	}
	chart, err := fleet.NewChart(hc, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	pins := PlanPins(chart, &hc.Status, render.Requests(chart, nil, nil), nil, true).Pins
	if said := ChartReady(hc, pins).Message; len(pins) > 0 || !strings.Contains(said, "spec.chartPullSecret") || strings.Contains(said, "hunter2") {
		t.Errorf("the status has the pins %v, and says %q", pins, said)
	}
}
