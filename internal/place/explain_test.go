package place

import "testing"

func TestAShortfallNamesItsCauseOnce(t *testing.T) {
	const (
		full      = "has no room: 0/1 nodes are available: 1 Insufficient cpu (the nearest is short by 1)"
		noVictims = "; preempting Subscriptions of priority below 0 would place no more"
	)
	for name, tc := range map[string]struct {
		replicas int32
		options  string
		clusters []string
		want     string
	}{
		"no cluster":       {2, "", nil, "no cluster is eligible"},
		"too few clusters": {3, "minClusters: 3", []string{"a", "b"}, "every eligible cluster (2) has room, but it must keep to minClusters 3"},
		"a label that none has": {2, "topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]", []string{"a", "b"},
			"every eligible cluster (2) has room, but it must keep to maxSkew 1 over rack"},
		"the one allowed is full": {6, "maxClusters: 1", []string{"a", "c"}, "short of 1 cpu; it must keep to maxClusters 1; c " + full + noVictims},
		"all are full":            {15, "", []string{"a", "b", "c"}, "short of 2 cpu; a " + full + "; likewise b, c" + noVictims},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(map[string][]int64{"a": {4}, "b": {4}, "c": {5}})
			f.demands["app"] = newDemand("app", 0, tc.replicas, cpus(1), tc.options, tc.clusters)
			f.settle()
			if got := f.placement("app").Workloads[0].Shortfall; got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
		})
	}
}
