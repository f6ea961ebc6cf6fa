package change

import (
	"slices"
	"strings"
	"testing"
)

func TestApplyWarnsOfPriority(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: shop}}, spec: {containers: [{name: c, image: x, resources: {limits: {memory: 1Gi}}}]}}`
	const raise = `{apiVersion: apps.clusternet.io/v1alpha1, kind: Globalization, metadata: {name: raise}, spec: {
  feed: {kind: "*", name: web}, overrides: [{type: MergePatch, value: "spec: {priorityClassName: gold}"}]}}`
	const raised = "changes the priority class of Pod default/web from none to gold; priority decides which pods preempt which, as 'atoll plan' shows [Subscription default/shop, 2 clusters: east, north]"
	for name, c := range map[string]struct{ stored, input, want string }{
		"a new override":      {pod, raise, raised},
		"a new template":      {raise, pod, raised},
		"an unrelated change": {pod + "\n---\n" + raise, template("cart", "shop", "2"), ""},
		"millibytes":          {pod, strings.Replace(pod, "1Gi", "512m", 1), "did you mean 512Mi?"},
	} {
		t.Run(name, func(t *testing.T) {
			hub := hubOf(slices.Concat(base, []string{cluster("north", "eu"), c.stored})...)
			got := planOf(hub, Apply, c.input).Warnings
			if len(got) != min(1, len(c.want)) || !strings.HasSuffix(strings.Join(got, ""), c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
