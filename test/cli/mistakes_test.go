package cli_test

import (
	"strings"
	"testing"
)

func TestDeleteSaysWhatLeavesTheClusters(t *testing.T) {
	s := newScene(t)
	s.apply(cluster, configMap("a", "1"), configMap("b", "1"), subscription("app", everything, ""))
	for _, line := range []string{"delete cm a -n SCENE --dry-run", "delete cm a -n SCENE"} {
		s.ok("", line).says("Subscription SCENE/app", "ConfigMap SCENE/a", "removes it from the 1 cluster")
	}
}

func TestDeleteRefusesOncePerSubscription(t *testing.T) {
	s := newScene(t)
	input := join(configMap("a", "1"), configMap("b", "1"), configMap("c", "1"))
	s.ok(input, "subscribe app -f - -n SCENE --clusters scene=SCENE")
	r := s.run(input, "delete -f - -n SCENE").exits(1).says("2 more templates", "'atoll delete sub app -n SCENE'")
	if strings.Count(r.errOut, "\n") != 1 {
		t.Errorf("want one line, got:\n%s", r.errOut)
	}
}

func TestApplyNoticesLikelyMistakes(t *testing.T) {
	s := newScene(t)
	s.apply(cluster, configMap("SCENE", "1"), subscription("app", everything, "")).omits("namesake")
	s.ok(configMap("SCENE", "2"), "apply -f - --dry-run").says("did you mean -n SCENE?")
	s.run("", "apply examples/app").exits(2).says("-f examples/app")
	s.run(localization("scale", setReplicas, ""), "apply -f - --wait").exits(1).says("--wait fails", "matches no template")

	twin := `{apiVersion: apps.clusternet.io/v1alpha1, kind: Manifest, metadata: {name: SCENE-twin, namespace: clusternet-reserved},
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: SCENE, namespace: SCENE}}}`
	first := strings.Fields(s.ok("", "get cm -n SCENE -o wide").out)[10]
	s.apply(twin).says(first+" already holds", "SCENE-twin is not created")
	s.must(s.hub.Create(t.Context(), s.objects(twin)[0]))
	s.apply(configMap("SCENE", "3")).says(first, "SCENE-twin", "hold this same object")
}

func TestScaleWarnsOfAnAutoscaler(t *testing.T) {
	s := newScene(t)
	s.apply(deployment("web:1"), `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: auto},
  spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	s.ok("", "scale deploy web -n SCENE --replicas 2").says("HorizontalPodAutoscaler auto targets")
}
