package scale

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv/swarm"
)

// BenchmarkOverrides delivers one application to the wide fleet, under more and more Localizations and Globalizations.
func BenchmarkOverrides(b *testing.B) {
	onEachHub(b, func(h *hub) {
		s := &stage{hub: h, size: *wideFleet, quiet: 3 * time.Second}
		names := swarm.Names("edge", 0, s.size)
		s.grow(h.atoll("", "token", "create", "--uses", "0", "--label", "fleet=all"), names)
		made := 0
		for _, count := range counts(b, *overrideCounts) {
			for ; made < count; made++ {
				must(b, inParallel(overrideLayer(made, names), func(override client.Object) error { return h.client.Create(ctx, override) }))
			}
			h.settle(s.quiet)
			h.controllers.Kill() // so that the peak is this stage's
			h.startControllers()
			h.settle(s.quiet)

			s.namespace = fmt.Sprint("shop-", count)
			before, began := h.usage(), time.Now()
			h.atoll(application(s.namespace, "web", "fleet: all"), "apply", "-f", "-")
			h.awaitReady(s.namespace, "web", 1, s.size)
			took := time.Since(began)
			h.settle(s.quiet)
			s.say("%d Localizations each, and %[1]d Globalizations: Ready after %.1f s; %s; %s", count, took.Seconds(), h.since(before), h.footprint())
			h.atoll("", "delete", "subscription", "web", "-n", s.namespace)
		}
	})
}

// overrideLayer is a Globalization, and a Localization for each cluster but in the first layer, where they came with the clusters.
func overrideLayer(layer int, clusters []string) []client.Object {
	name := fmt.Sprint("layer-", layer)
	label := func(key, value string) appsapi.OverrideSpec {
		return overrideSpec(fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, key, value))
	}
	overrides := []client.Object{&appsapi.Globalization{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsapi.GlobalizationSpec{OverrideSpec: label("all-"+name, "yes")}}}
	if layer == 0 {
		return overrides
	}
	for _, cluster := range clusters {
		local := localization(cluster, "")
		local.Name, local.Spec = name, label(name, cluster)
		overrides = append(overrides, local)
	}
	return overrides
}
