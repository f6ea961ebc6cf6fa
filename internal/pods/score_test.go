package pods_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-fleet/atoll/internal/pods"
)

// Every pod here requests zero, so the resource scores are the same on all nodes.
func TestScores(t *testing.T) {
	const nothing, size = "cpu=0 memory=0", "cpu=4 memory=4Gi"
	n1, n2, n3 := node("n1", size, inZone("east")), node("n2", size, inZone("east")), node("n3", size, inZone("west"))
	web := func(name, node string) *corev1.Pod { return pod(name, 0, nothing, app("web"), on(node)) }
	soft := func(key string) func(*corev1.Node) { return taint(key, corev1.TaintEffectPreferNoSchedule) }
	image := func(n *corev1.Node) {
		n.Status.Images = []corev1.ContainerImage{{Names: []string{"app:latest"}, SizeBytes: 1500 << 20}}
	}
	likes := func(key, value string, weight int32) corev1.PreferredSchedulingTerm {
		return corev1.PreferredSchedulingTerm{Weight: weight, Preference: corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}}}
	}
	builtIn := pods.Options{DefaultSpread: labels.SelectorFromSet(labels.Set{"app": "web"})}
	for name, c := range map[string]struct {
		cluster []any
		pod     []podChange
		options pods.Options
		want    [3]int64
	}{
		"soft taints, against the most on any node": {
			cluster: []any{node("n1", size, soft("a"), soft("b"), soft("c")), node("n2", size, soft("a")), n3},
			want:    [3]int64{0, 3 * 67, 3 * 100}},
		"preferred node affinity, against the highest sum": {
			cluster: []any{n1, n2, n3},
			pod: []podChange{func(p *corev1.Pod) {
				affinityOf(p).NodeAffinity = &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
					likes(zoneKey, "east", 10), likes(hostKey, "n2", 30)}}
			}},
			want: [3]int64{2 * 25, 2 * 100, 0}},
		"preferred pod affinity and anti-affinity": { // sums -30, 10 and 0
			cluster: []any{n1, n2, n3, web("a", "n1")},
			pod:     []podChange{prefers("web", zoneKey, 10), prefers("web", hostKey, -40)},
			want:    [3]int64{0, 2 * 100, 2 * 75}},
		"the terms of running pods, a required one weighing 1": { // sums 1, 3 and -1
			cluster: []any{n1, n2, n3,
				pod("a", 0, nothing, on("n1"), needs("web", hostKey)),
				pod("b", 0, nothing, on("n2"), prefers("web", hostKey, 3)),
				pod("c", 0, nothing, on("n3"), prefers("web", hostKey, -1))},
			want: [3]int64{2 * 50, 2 * 100, 0}},
		"soft spreading gives a node without the label nothing": { // 2 ln 4 and ln 4 round to 3 and 1
			cluster: []any{n1, node("n2", size), n3, web("a", "n1"), web("b", "n1"), web("c", "n3")},
			pod:     []podChange{spreads("web", zoneKey, corev1.ScheduleAnyway)},
			want:    [3]int64{2 * 33, 0, 2 * 100}},
		"built-in spreading over hosts and zones": { // 6 + ln 5 + ln 4, 6 + ln 4 and 6 round to 9, 7 and 6
			cluster: []any{n1, n2, n3, web("a", "n1")}, options: builtIn,
			want: [3]int64{0, 2 * (88 - 66), 2 * (100 - 66)}},
		"a pod's own constraints displace the built-in ones": {
			cluster: []any{n1, n2, n3, web("a", "n1")}, options: builtIn,
			pod: []podChange{spreads("other", zoneKey, corev1.DoNotSchedule)}},
		"an image, scaled by the share of nodes that have it": { // (500 - 23) / (1000 - 23)
			cluster: []any{n1, node("n2", size, image), n3},
			want:    [3]int64{0, 48, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			leads := clusterOf(c.cluster...).Leads(pod("new", 0, nothing, append(c.pod, app("web"))...), c.options)
			same(t, "leads", map[string]int64{"n1": c.want[0], "n2": c.want[1], "n3": c.want[2]}, leads)
		})
	}
}
