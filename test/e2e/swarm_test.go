package e2e

import (
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv/swarm"
)

func TestManyAgentsJoinAtOnceWithOneToken(t *testing.T) {
	a := newApp(t)
	names := swarm.Names("swarm", 0, 12)
	t.Cleanup(func() {
		for _, name := range names {
			a.Command("leave", name).Try(t)
		}
	})
	members := swarm.New(t)
	members.Join(t, a.Atoll(t, "token", "create", "--uses", "12", "--label", "kind=swarm").Stdout, names...)
	mustMention(t, a.Atoll(t, "token", "list").Stdout, "12/12")

	subscription := a.subscription("app", "subscribers: [{clusterAffinity: {matchLabels: {kind: swarm}}}]")
	a.deliver(deployment("web", 2), configMap("settings", "{mode: first}"), subscription)
	a.deliver(configMap("settings", "{mode: second}"))
	for name, member := range members.Members {
		mustMention(t, name+": "+string(member.Get("v1", "configmaps", a.ns, "settings")), "second")
	}
	a.unsubscribe("app")
	for name, member := range members.Members {
		if member.Get("apps/v1", "deployments", a.ns, "web") != nil {
			t.Errorf("%s still has the Deployment", name)
		}
	}
}
