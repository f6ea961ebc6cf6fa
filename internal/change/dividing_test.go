package change

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/release"
)

const (
	dividedWeb = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {app: web}}, spec: {replicas: 4, template: {spec: {containers: [{name: c, image: x}]}}}}`
	byWeight   = "schedulingStrategy: Dividing, "
	byRoom     = byWeight + "dividingScheduling: {type: Dynamic}, "
)

func feedingWeb(name, spec string) string {
	return fmt.Sprintf(`{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: %s}, spec: {%s
  feeds: [{kind: "*", labelSelector: {matchLabels: {app: web}}}], subscribers: [{clusterAffinity: {}}]}}`, name, spec)
}

func TestApplySpeaksOfDividing(t *testing.T) {
	const scaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h, labels: {app: web}}, spec: {maxReplicas: 9, scaleTargetRef: {kind: Deployment, name: web}}}`
	const gold = `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: gold}, value: 5}`
	other := template("other", "none", "1")
	for name, c := range map[string]struct{ stored, spec, warning, note string }{
		"static shares":         {other, byWeight, "", "of 4 replicas of Deployment default/web, east gets 2, west gets 2"},
		"a class of no feed":    {gold, byRoom + "priorityClassName: gold, ", "", "'atoll plan --fleet'"},
		"an unknown class":      {gold, byRoom + "priorityClassName: golf, ", "did you mean gold?", ""},
		"contradictory bounds":  {other, strings.Replace(byRoom, "Dynamic", "Dynamic, dynamicDividing: {minClusters: 3, maxClusters: 2}", 1), "minClusters (3) is above maxClusters (2)", ""},
		"its own autoscaler":    {scaler, byWeight, "cannot be both divided and scaled", ""},
		"another's autoscaler":  {strings.Replace(scaler, "app: web", "app: shop", 1), byWeight, "would fight its shares", "east gets 2"},
		"a rival":               {feedingWeb("rival", ""), byWeight, "default/s divides Deployment default/web, and Subscription default/rival also gives it to 2 clusters", "east gets 2"},
		"a rival that divides":  {feedingWeb("rival", byWeight), "", "default/rival divides Deployment default/web, and Subscription default/s also", ""},
		"two that do not split": {feedingWeb("rival", ""), "", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			plan := planOf(hubOf(slices.Concat(base, []string{dividedWeb, c.stored})...), Apply, feedingWeb("s", c.spec))
			notes := plan.Timing(appsapi.SubscriptionRef{Namespace: "default", Name: "s"}, release.Records{}, nil).Notes
			says := func(lines []string, want string) bool {
				return len(lines) == min(1, len(want)) && strings.Contains(strings.Join(lines, ""), want)
			}
			if !says(plan.Warnings, c.warning) || !says(notes, c.note) {
				t.Errorf("got %q and %q, want %q and %q", plan.Warnings, notes, c.warning, c.note)
			}
		})
	}
}

func TestAShareLeavesNothingOfAnOverriddenCount(t *testing.T) {
	const scale = `{apiVersion: apps.clusternet.io/v1alpha1, kind: Globalization, metadata: {name: scale}, spec: {
  feed: {kind: "*", name: web}, overrides: [{type: MergePatch, value: "spec: {replicas: 2}"}]}}`
	keys := map[string]bool{}
	for spec, want := range map[string]int{"": 0, byWeight: 1} {
		state := must(hubOf(cluster("east", "eu"), dividedWeb, scale, feedingWeb("s", spec)).State())
		subject := release.SubjectIn(state, state.Subscriptions[0])
		fingerprint := subject.Fingerprint()
		in := release.NewInput(subject, release.Records{}, nil, time.Time{})
		decided := release.Decide(in)
		if got := len(decided.Steps[0].Findings.Ineffective); got != want {
			t.Errorf("with %q %d overrides are ineffective, want %d", spec, got, want)
		}
		if payload := string(decided.Steps[0].Findings.Objects[0].JSON()); !strings.Contains(payload, `"replicas":2`) || subject.Fingerprint() != fingerprint {
			t.Errorf("with %q the fingerprint or the payload changed: %s", spec, payload)
		}
		keys[subject.RenderKey(state.Clusters[0])] = true
	}
	if len(keys) != 2 {
		t.Error("findings with and without shares have the same key")
	}
}
