package cli_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func TestApplyTellsHowAChangeIsRolledOut(t *testing.T) {
	s := newScene(t)
	const both = "goes through stages: canary with 1 cluster, then prod with 1 cluster after 'atoll promote'"
	s.deliver(cluster, second, deployment("web:1"), staged("")).prints(both).omits("replaces", "skip it")
	s.ask("promote")
	s.deliver(deployment("web:1")).omits("stages", "rollout")
	s.deliver(inSecond(localization("tax", replicas(2), ""))).prints("Pending", "tax added, in cluster SCENE-b").omits("stages")
	s.deliver(deployment("web:2")).prints(both, "were pending:\n  Localization tax added").omits("Pending for")
	s.deliver(deployment("web:2")).prints("revision 2 goes on, and has yet to reach cluster SCENE-b").omits("ending")
	s.ok(staged("adopt: true"), "apply -f - -n SCENE --dry-run").prints("in the rollout of revision 2, in cluster SCENE-b")
	s.ok("", "explain deploy/web -n SCENE --cluster SCENE-b").prints("from revision 1", "Waiting: revision 2 is being rolled out", "stage prod", "web:2")
	s.ok("", "explain deploy/web -n SCENE --cluster SCENE").prints("from revision 2").omits("Waiting", "Pending")

	// A cluster that has had its turn leaves an ApplyLater Localization pending. One that waits takes it along.
	s.deliver(localization("late", replicas(3), ""), inSecond(localization("vat", replicas(4), "priority: 600"))).
		prints("waits for its turn in the rollout of revision 2, in cluster SCENE-b", "late added, in cluster SCENE\n").omits("vat added")
	s.deliver(inSecond(localization("urgent", replicas(9), "priority: 900, "+applyNow))).prints("skip the stages, in cluster SCENE-b").omits("were pending")

	s.deliver(deployment("web:bad")).prints("replaces the unfinished rollout of revision 2", both)
	s.deliver(deployment("web:bad")).says("revision 3 is paused", "it crashes", "cluster SCENE-b", "'atoll resume app -n SCENE'").omits(both)
	s.deliver(staged("adopt: true")).says("revision 3 is paused").omits(both)
	s.ok("", "explain deploy/web -n SCENE --cluster SCENE-b").prints("Waiting: the rollout of revision 3 stopped")
	s.ok("", "history app -n SCENE").hasLine("0 abandoned", "web:1 to web:2").hasLine("1 paused", "web:2 to web:bad")
	s.ok(subscription("app", everything, ""), "apply -f - -n SCENE --dry-run").says("all clusters get what is written at once")
	s.ask("abort")
	s.deliver(deployment("web:bad")).says("revision 3 was rolled back")
	s.ok("", "scale deploy web -n SCENE --replicas 2").prints(both).omits("rolled back")
}

func TestWritesPointOutHeldClusters(t *testing.T) {
	s := newScene(t)
	s.deliver(cluster, second, deployment("web:1"), configMap("old", "1"), subscription("app", everything, ""))
	s.deliver(deployment("web:2"))
	s.deliver(localization("tax", replicas(2), ""), inSecond(localization("tax", replicas(2), "")))
	s.ask("rollback --cluster SCENE")
	held := []string{"a rollback holds cluster SCENE;", "'atoll resume app -n SCENE'"}
	s.deliver(deployment("web:3")).says(held...).prints("were pending:\n  Localization tax added, in cluster SCENE-b\n").omits("Pending for")
	for _, line := range []string{"scale deploy web --replicas 3", "delete cm old", `patch cm old -p {"data":{"key":"2"}}`} {
		s.ok("", line+" -n SCENE --dry-run").says(held...)
	}
	s.ok("", "explain deploy/web -n SCENE --cluster SCENE").prints("from revision 1", "Held: ", held[1], "web:3")
	s.ok("", "explain deploy/web -n SCENE --cluster SCENE-b").omits("Held")
	s.ask("resume")
	s.deliver(deployment("web:4")).omits("rollback")
}

func TestRequestsAreNeitherRepeatedNorDropped(t *testing.T) {
	s := newScene(t)
	s.apply(cluster, subscription("app", everything, ""))
	set := func(value string) map[string]string {
		sub := s.subscription("app")
		sub.Annotations = map[string]string{}
		for _, key := range []string{
			appsapi.AnnotationSync, appsapi.AnnotationSyncClusters, appsapi.AnnotationApprovedRemoval, appsapi.AnnotationApprovedStage,
			appsapi.AnnotationAbort, appsapi.AnnotationResume, appsapi.AnnotationHold,
		} {
			if value != "" {
				sub.Annotations[key] = value
			}
		}
		s.must(s.hub.Update(t.Context(), sub))
		return maps.Clone(sub.Annotations)
	}
	has := func(want map[string]string) {
		t.Helper()
		if diff := cmp.Diff(want, s.subscription("app").Annotations); diff != "" {
			t.Errorf("annotations (-want +got):\n%s", diff)
		}
	}
	set(`{"clusters":{}}`)
	exported := s.ok("", "get sub app -n SCENE -o yaml").prints(appsapi.AnnotationHold).out
	tidied := strings.Replace(subscription("app", everything, "adopt: true"), "{name: app}", `{name: app, annotations: {`+appsapi.AnnotationHold+`: '{"all":{"revision":1}}'}}`, 1)
	set("")
	s.writesNothing(func() { s.apply(exported).prints("unchanged") })
	s.apply(tidied).says(appsapi.AnnotationHold + " is left as the hub has it")
	has(nil)
	s.ok(tidied, "apply -f - -n SCENE --dry-run -o yaml").omits(`"revision"`)

	live := set("{}")
	for _, file := range []string{exported, tidied, subscription("app", everything, "")} {
		s.apply(file).prints("configured")
		s.apply(file).prints("unchanged")
		has(live)
	}
	s.ok("", "patch sub app -n SCENE -p", `{"metadata":{"annotations":null},"spec":{"suspend":true}}`).says("use 'atoll rollback' or 'atoll resume'")
	has(live)
}

func TestAStageWithoutClustersIsPointedOut(t *testing.T) {
	s := newScene(t)
	input := join(cluster, second, deployment("web:1"), subscription("app", everything, `rollout: {stages: [
  {name: canary, clusterAffinity: {matchLabels: {tier: canray}}}, {name: all, clusterAffinity: {}}, {name: prod, clusterAffinity: {matchLabels: {tier: prod}}}]}`))
	for _, command := range []string{"render", "render --cluster SCENE", "apply"} {
		s.ok(input, command+" -f - -n SCENE").omits("stage all").
			says("stage canary (spec.rollout.stages[0]) selects none", "stage prod (spec.rollout.stages[2]) selects only clusters that earlier stages take")
	}
	s.ok(join(cluster, second, deployment("web:1"), staged("")), "render -f - -n SCENE --cluster SCENE --strict")
}

func TestBadRolloutsAreRefused(t *testing.T) {
	s := newScene(t)
	stage := func(field string) string { return "stages: [{name: a, clusterAffinity: {}, " + field + "}]" }
	tests := []struct{ rollout, field, remedy string }{
		{stage("saok: 5m"), "stages[0].saok", `did you mean "soak"`},
		{stage("soak: 5"), "stages[0].soak", "such as 90s"},
		{stage("soak: 1d"), "stages[0].soak", "24h"},
		{stage("soak: -5m"), "stages[0].soak", "write hours, minutes and seconds"},
		{stage("maxConcurrent: 0"), "stages[0].maxConcurrent", "from 1 to"},
		{stage(`maxConcurrent: "150%"`), "stages[0].maxConcurrent", "from 1% to 100%"},
		{stage(`maxConcurrent: "2"`), "stages[0].maxConcurrent", "without quotes"},
		{stage("approval: manual"), "stages[0].approval", "Manual"},
		{"stages: [{name: a}]", "stages[0].clusterAffinity", "write {}"},
		{"stages: [{name: a b, clusterAffinity: {}}]", "stages[0].name", "letters and digits"},
		{"stages: [{name: a, clusterAffinity: {}}, {name: a, clusterAffinity: {}}]", "stages", "its own name"},
		{"progressDeadline: 0s", "progressDeadline", "such as 10m"},
		{"maxUnreachable: lots", "maxUnreachable", "from 0% to 100%"},
	}
	for _, test := range tests {
		input, field := subscription("app", everything, "\n  rollout: {"+test.rollout+"}"), "spec.rollout."+test.field
		s.writesNothing(func() {
			for _, command := range []string{"render --cluster a", "apply"} {
				s.run(input, command+" -f -").exits(1).says("<stdin>:3: ", field, test.remedy).omits("must match", "problems")
			}
		})
		if err := s.try(s.objects(input)[0]); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("of %s the server said: %v", test.rollout, err)
		}
	}
}
