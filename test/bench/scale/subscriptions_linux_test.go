package scale

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/atoll-fleet/atoll/internal/testenv/swarm"
)

// BenchmarkSubscriptions gives each of many Subscriptions a tenth of the fleet.
func BenchmarkSubscriptions(b *testing.B) {
	const groups, batch, quiet = 10, 50, 3 * time.Second
	onEachHub(b, func(h *hub) {
		each := *wideFleet / groups
		for group := range groups {
			token := h.atoll("", "token", "create", "--uses", "0", "--label", fmt.Sprint("group=g", group))
			h.swarm.Join(b, token, swarm.Names("edge", group*each, each)...)
		}
		numbered := func(i int) (name, text string) {
			name = fmt.Sprint("app-", i)
			return name, application("shop", name, fmt.Sprint("group: g", i%groups))
		}
		made := 0
		for _, count := range counts(b, *subscriptionCounts) {
			say := func(format string, args ...any) {
				report(b, "%4d Subscriptions of %d clusters: %s", count, each, fmt.Sprintf(format, args...))
			}
			const single = 5
			before, began, first := h.usage(), time.Now(), made
			for made < count-single {
				var names, texts []string
				for ; len(names) < batch && made < count-single; made++ {
					name, text := numbered(made)
					names, texts = append(names, name), append(texts, text)
				}
				h.atoll(strings.Join(texts, ""), "apply", "-f", "-")
				for _, name := range names {
					h.awaitReady("shop", name, 1, each)
				}
			}
			took := time.Since(began)
			h.settle(quiet)
			say("%d more delivered in %.0f s; %s", made-first, took.Seconds(), h.since(before))

			var applying, delivering []time.Duration
			for ; made < count; made++ {
				name, text := numbered(made)
				began := time.Now()
				h.atoll(text, "apply", "-f", "-")
				applied := time.Now()
				h.awaitReady("shop", name, 1, each)
				applying, delivering = append(applying, applied.Sub(began)), append(delivering, time.Since(applied))
				h.settle(quiet / 3)
			}
			slices.Sort(applying)
			slices.Sort(delivering)
			say("one more is Ready %.2f s after it is stored (median of %d, at most %.2f s); 'atoll apply' takes %.2f s before that",
				delivering[single/2].Seconds(), single, delivering[single-1].Seconds(), applying[single/2].Seconds())
			say("%s", h.footprint())

			h.controllers.Kill()
			h.startControllers()
			began = time.Now()
			await(b, "every Subscription has had a pass", 250*time.Millisecond, func() bool {
				return h.metric("controller_runtime_reconcile_total", `controller="subscription"`) >= float64(count) && h.metric("workqueue_depth", `controller="subscription"`) == 0
			})
			took = time.Since(began)
			h.settle(quiet)
			spent := h.usage()
			say("a restart has caught up after %.1f s, with %d writes and %.1f s of the controllers' CPU; %s", took.Seconds(), spent.writes, spent.controllers, h.footprint())
			expect(b, spent.writes == 0, "a restart rewrites nothing")
		}
	})
}
