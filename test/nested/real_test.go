package nested

import (
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestARealChildLeavesAnUnreachableClusterBehind(t *testing.T) {
	t.Parallel()
	child, parent := rig.StartRealHub(t, "eu"), rig.StartHubs(t, []string{"parent"})[0]
	members := populate(t, child, 2)
	lost := rig.StartHubs(t, []string{"lost"}, "--controllers=false")[0]
	run(t, child, "join lost --member-kubeconfig "+lost.Kubeconfig)
	lost.Process.Kill()
	parent.Push(t, child)
	shows(t, parent, "clusters", "2 of 3 clusters ready")

	run(t, parent, "apply --as-template -f -", configMap("web", "one"), own("Subscription", "shop", everyCluster, feeds(shopFeed)))
	run(t, parent, "apply -f -", own("Subscription", "regions", everyHub, feeds(shopFeed, ownFeed("Subscription", "shop"))))
	shows(t, parent, "status", "eu Progressing", "in the child hub, lost:", "2 of 3 clusters ready")

	run(t, parent, "apply --as-template --wait -f -", configMap("web", "two"),
		own("Subscription", "shop", everyCluster, feeds(shopFeed), "rollout: {maxUnreachable: 1, stages: [{name: all, clusterAffinity: {}}]}"))
	must(t, hold(members, "configmaps", "web", `"version":"two"`))
	must(t, mentions(run(t, parent, "status"), "eu Ready", "2 of 3 clusters ready"))
	must(t, mentions(run(t, parent, "get descriptions -n clusternet-eu -o yaml"), "left unreachable clusters behind"))
}
