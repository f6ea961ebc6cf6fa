package scale

import (
	"strings"
	"testing"
	"time"

	"github.com/atoll-fleet/atoll/internal/testenv/rig"
	"github.com/atoll-fleet/atoll/internal/testenv/swarm"
)

// BenchmarkCommands reads the largest fleet while all its agents are away. That needs little memory, and leaves a command
// something to say about every cluster.
func BenchmarkCommands(b *testing.B) {
	onEachHub(b, func(h *hub) {
		sizes := counts(b, *clusterCounts)
		s := &stage{hub: h, size: sizes[len(sizes)-1], namespace: "shop", quiet: 8 * time.Second}
		must(b, inParallel(swarm.Names("edge", 0, s.size), h.register))
		h.settle(s.quiet)
		h.atoll(application(s.namespace, "web", "fleet: all"), "apply", "-f", "-")
		await(b, "every Description is written", s.quiet, func() bool {
			h.settle(s.quiet)
			return len(s.descriptions(s.namespace)) == s.size
		})
		s.commands()
		s.say("%s", h.footprint())
	})
}

// register adds a cluster that has a Localization and no agent.
func (h *hub) register(name string) error {
	if err := rig.DeclareCluster(ctx, h.client, name, map[string]string{"fleet": "all"}); err != nil {
		return err
	}
	return h.client.Create(ctx, localization(name, ""))
}

// commands times those that read the whole fleet.
func (s *stage) commands() {
	changed := strings.Replace(application(s.namespace, "web", "fleet: all"), "nginx:1.27", "nginx:1.28", 1)
	for _, line := range []string{"clusters", "status web -n " + s.namespace, "diff web -n " + s.namespace, "diff -f -", "apply --dry-run -f -"} {
		began := time.Now()
		result := rig.Command{Args: strings.Fields(line), Stdin: changed, Kubeconfig: s.kubeconfig}.Try(s)
		s.say("'atoll %s': %.1f s, %d lines, exit status %d", line, time.Since(began).Seconds(), strings.Count(result.Stdout, "\n"), result.Code)
		if differs := line == "diff -f -"; differs && result.Code != 1 || !differs && result.Code != 0 {
			s.Errorf("'atoll %s' failed: %s", line, result.Stderr)
		}
		expect(s.B, strings.Count(result.Stdout, "\n") <= 500, "bounded output")
	}
}
