package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

const (
	phase     = "{.status.rollout.phase}"
	manual    = "approval: Manual"
	rollsBack = "onFailure: Rollback"
	goodImage = "nginx:1.27"
	badImage  = "nginx:never-ready"
)

func stage(name string, member *rig.Cluster, fields ...string) string {
	selector := fmt.Sprintf("clusterAffinity: {matchLabels: {%s: %s}}", clustersapi.LabelClusterName, member.Name)
	return "{" + strings.Join(append(fields, "name: "+name, selector), ", ") + "}"
}

func stages(all ...string) string { return "stages: [" + strings.Join(all, ", ") + "]" }

// staged is the Subscription "app" with the given fields in spec.rollout.
func (a *app) staged(fields ...string) string {
	return a.subscription("app", "rollout: {"+strings.Join(fields, ", ")+"}")
}

// ofStage is a path in a Subscription.
func ofStage(name, field string) string {
	return fmt.Sprintf(`{.status.rollout.stages[?(@.name==%q)].%s}`, name, field)
}

// web is a Deployment that never becomes healthy with badImage.
func (a *app) web(image string) string {
	fields := []string{"terminationGracePeriodSeconds: 0"}
	if image == badImage && !a.one.Simulated {
		fields = append(fields, "nodeSelector: {"+rig.NoSuchNode+": x}")
	}
	return strings.Replace(deployment("web", 2, fields...), goodImage, image, 1)
}

func TestBadImageStopsAtTheCanaryAndIsRolledBack(t *testing.T) {
	a := parallelApp(t)
	a.deliver(a.web(goodImage), a.staged(stages(stage("canary", a.one))))
	untouched := a.watchWrites(a.ns, a.two, a.three)
	descriptionWrites := a.countDescriptionWrites()

	a.apply(a.web(badImage), a.staged(stages(stage("canary", a.one)), rollsBack, "progressDeadline: 8s"))
	a.in(a.one, "Deployment/web").gets(images, badImage)
	mustFail(t, a.try(waiting("status", "app")...), appsapi.ReasonRolledBack, "stage canary", a.one.Name, "Deployment", a.ns+"/web")
	a.in(a.one, "Deployment/web").gets(images, goodImage)

	a.barrier()
	untouched()
	if diff := cmp.Diff(map[string]int{a.one.Namespace: 2}, descriptionWrites()); diff != "" {
		t.Errorf("writes of Descriptions (-want +got):\n%s", diff)
	}

	a.deliver(a.web("nginx:1.28"), a.staged(stages(stage("canary", a.one)), rollsBack))
	for _, member := range a.Members {
		a.in(member, "Deployment/web").has(images, "nginx:1.28")
	}
}

// countDescriptionWrites returns a count, by namespace, of the writes since then that changed the spec of the app's Descriptions.
func (a *app) countDescriptionWrites() func() map[string]int {
	seen := len(a.Hub.AtollWrites(a.t))
	return func() map[string]int {
		counts := map[string]int{}
		for _, write := range a.Hub.AtollWrites(a.t)[seen:] {
			if write.Resource == "descriptions" && write.Name == a.ns+".app" && write.Code < 300 {
				counts[write.Namespace]++
			}
		}
		return counts
	}
}

func TestEveryStageGetsWhatTheCanaryRan(t *testing.T) {
	a := parallelApp(t)
	a.deliver(configMap("settings", "{mode: first}"), a.subscription("app"))
	mustFail(t, a.try("promote", "app"))
	a.apply(configMap("settings", "{mode: second}"), a.staged(stages(stage("canary", a.one), stage("second", a.two, manual))))
	a.sub("app").gets(ofStage("second", "state"), string(appsapi.StageAwaitingApproval))

	a.apply(a.globalization("late", "ConfigMap/settings", setMode("late")))
	a.sub("app").says(stateOf(a.one, "pending"), "late")
	mustFail(t, a.try("promote", "app", "--stage", "unknown"), "unknown")
	a.in(a.two, "ConfigMap/settings").has(mode, "first")
	a.atoll(waiting("promote", "app", "--stage", "second")...)
	for _, member := range a.Members {
		a.in(member, "ConfigMap/settings").has(mode, "second")
		a.sub("app").has(stateOf(member, "revision"), "2")
		a.sub("app").says(stateOf(member, "pending"), "late")
	}

	// The Globalization takes the same way, and the last approval is not good for it.
	a.atoll("sync", "app")
	a.in(a.one, "ConfigMap/settings").gets(mode, "late")
	a.sub("app").gets(ofStage("second", "state"), string(appsapi.StageAwaitingApproval))
	a.in(a.three, "ConfigMap/settings").has(mode, "second")
}

func TestUrgentLocalizationPassesAPausedRolloutAndOutlastsItsAbort(t *testing.T) {
	a := parallelApp(t)
	a.deliver(a.web(goodImage), a.subscription("app"))
	mustFail(t, a.try("abort", "app"))
	a.apply(a.web(badImage), configMap("added", "{}"), a.staged(stages(stage("canary", a.one)), "progressDeadline: 1s"))
	mustFail(t, a.try(waiting("status", "app")...), appsapi.ReasonRolloutPaused, a.one.Name, "atoll abort")
	a.in(a.one, "ConfigMap/added").arrives()

	defer a.watchWrites(a.ns, a.three)()
	a.apply(a.localization(a.one, "urgent", "Deployment/web", now, setReplicas(3)), a.localization(a.two, "urgent", "Deployment/web", now, setReplicas(4)))
	a.in(a.one, "Deployment/web").gets(replicas+" "+images, "3 "+badImage)
	a.in(a.two, "Deployment/web").gets(replicas+" "+images, "4 "+goodImage)
	a.in(a.two, "ConfigMap/added").isAbsent()
	a.sub("app").has(phase, string(appsapi.RolloutPaused))

	a.atoll(waiting("abort", "app")...)
	a.in(a.one, "Deployment/web").has(replicas+" "+images, "3 "+goodImage)
	a.in(a.one, "ConfigMap/added").isAbsent()
	a.in(a.two, "Deployment/web").has(replicas+" "+images, "4 "+goodImage)

	a.atoll("resume", "app")
	a.in(a.one, "Deployment/web").gets(images, badImage)
	a.sub("app").gets(phase, string(appsapi.RolloutPaused))
}

func TestRollbackNeedsNeitherTemplateNorOverride(t *testing.T) {
	a := parallelApp(t)
	const password, encoded = "kept-for-rollback", "a2VwdC1mb3Itcm9sbGJhY2s="
	old := []string{
		configMap("old", "{mode: template}"), secret("login", password),
		a.globalization("all", "ConfigMap/old", setMode("global")), a.localization(a.one, "own", "ConfigMap/old", setMode("local")),
	}
	a.deliver(append(old, configMap("constant", "{}"), a.subscription("app", to(a.one, a.two)))...)
	a.command(stream(old...), "delete", "-f", "-").Run(t)
	a.await("app")
	a.in(a.one, "Secret/login").isAbsent()
	a.in(a.two, "ConfigMap/old").isAbsent()

	// The deletions may have reached the clusters as one change or as several.
	revision := func() string {
		return a.at(a.Hub, a.one.Namespace, "Description/"+a.ns+".app").field("{.spec.revision}")
	}
	descriptionWrites := a.countDescriptionWrites()
	mustFail(t, a.try("rollback", "app", "--to", "99"), "99")
	mustFail(t, a.try("rollback", "app", "--cluster", "unknown"), "unknown")
	want := map[string]int{}
	for revision() != "1" {
		a.atoll(waiting("rollback", "app", "--cluster", a.one.Name)...)
		want[a.one.Namespace]++
	}
	a.in(a.one, "ConfigMap/old").has(mode, "local")
	a.in(a.two, "ConfigMap/old").isAbsent()
	a.atoll(waiting("rollback", "app", "--to", "1", "--cluster", a.two.Name)...)
	want[a.two.Namespace]++
	a.in(a.two, "ConfigMap/old").has(mode, "global")
	for _, member := range []*rig.Cluster{a.one, a.two} {
		a.in(member, "Secret/login").has("{.data.password}", encoded)
	}
	mustFail(t, a.try(waiting("status", "app")...), appsapi.ReasonHeld, "atoll resume")
	a.barrier()
	if diff := cmp.Diff(want, descriptionWrites()); diff != "" {
		t.Errorf("writes of Descriptions (-want +got):\n%s", diff)
	}

	unpack, err := zstd.NewReader(nil)
	must(t, err)
	defer unpack.Close()
	if kinds := kindsHolding(t, unpack, a.Hub, password); !slices.Equal(kinds, []string{"Secret"}) {
		t.Errorf("the password is in objects of the kinds %v, want Secret alone", kinds)
	}

	a.atoll(waiting("resume", "app")...)
	a.in(a.one, "Secret/login").isAbsent()
}

func TestRollbackOfAFleetWritesEachAffectedDescriptionOnce(t *testing.T) {
	a := parallelApp(t)
	a.deliver(configMap("settings", "{mode: first}"), a.subscription("app"))
	a.deliver(a.globalization("us", "ConfigMap/settings", now, "clusterAffinity: {matchLabels: {region: us}}", setMode("second")))
	a.in(a.two, "ConfigMap/settings").has(mode, "second")

	descriptionWrites := a.countDescriptionWrites()
	a.atoll(waiting("rollback", "app")...)
	a.barrier()
	for _, member := range a.Members {
		a.in(member, "ConfigMap/settings").has(mode, "first")
	}
	if diff := cmp.Diff(map[string]int{a.two.Namespace: 1, a.three.Namespace: 1}, descriptionWrites()); diff != "" {
		t.Errorf("writes of Descriptions (-want +got):\n%s", diff)
	}
}

func TestRolloutPassesAStoppedMemberOnlyIfAllowed(t *testing.T) {
	strict, lenient := newApp(t), newApp(t)
	for _, a := range []*app{strict, lenient} {
		a.deliver(configMap("settings", "{mode: first}"), a.subscription("app"))
	}
	stopped := strict.three
	stopped.Stop(t)
	defer stopped.Start(t)
	strict.AwaitMember(t, stopped, false)

	const us = "{name: us, clusterAffinity: {matchLabels: {region: us}}}"
	strict.apply(configMap("settings", "{mode: second}"), strict.staged(stages(us)))
	lenient.apply(configMap("settings", "{mode: second}"), lenient.staged(stages(us), "maxUnreachable: 1"))
	lenient.sub("app").gets(phase, string(appsapi.RolloutCompleted))
	lenient.in(lenient.one, "ConfigMap/settings").has(mode, "second")
	strict.sub("app").gets(ofStage("us", "healthy"), "1")
	strict.sub("app").says(ofStage("us", "message"), stopped.Name, "unreachable")
	strict.in(strict.one, "ConfigMap/settings").has(mode, "first")

	stopped.Start(t)
	strict.AwaitMember(t, stopped, true)
	for _, a := range []*app{strict, lenient} {
		a.await("app")
		for _, member := range a.Members {
			a.in(member, "ConfigMap/settings").has(mode, "second")
		}
	}
}
