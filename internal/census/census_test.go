package census

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

func member(ready metav1.ConditionStatus, hub bool, below *clustersapi.Census) *clustersapi.ManagedCluster {
	return &clustersapi.ManagedCluster{
		Spec:   clustersapi.ManagedClusterSpec{Hub: hub},
		Status: clustersapi.ManagedClusterStatus{Below: below, Conditions: []metav1.Condition{{Type: clustersapi.ConditionReady, Status: ready}}},
	}
}

func TestClustersBehindASilentHubCountButAreNotReady(t *testing.T) {
	got := Take([]*clustersapi.ManagedCluster{
		member("True", false, nil), member("False", false, nil), member("True", true, nil),
		member("True", true, &clustersapi.Census{Clusters: 100, Ready: 90, Hubs: 2, Levels: 2}),
		member("False", true, &clustersapi.Census{Clusters: 1000, Ready: 1000, Levels: 1}),
	})
	if want := (clustersapi.Census{Clusters: 1102, Ready: 91, Hubs: 5, Levels: 3}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheCountsOfACircleComeToRest(t *testing.T) {
	around := func(c clustersapi.Census) clustersapi.Census {
		return Take([]*clustersapi.ManagedCluster{member("True", false, nil), member("True", true, &c)})
	}
	counted := clustersapi.Census{Levels: 1}
	for range 2 * MaxLevels {
		counted = around(counted)
	}
	if next := around(counted); next != counted || counted.Levels != MaxLevels {
		t.Errorf("%+v is followed by %+v", counted, next)
	}
}

func TestOnlyAHubsSoundCountsAreStored(t *testing.T) {
	last := &clustersapi.Census{Clusters: 5, Ready: 5, Levels: 1}
	for _, text := range []string{"", "[]", `{"clusters":-1,"levels":1}`, `{"clusters":1,"ready":2,"levels":1}`} {
		if got := Below(member("True", true, last), Parse(text)); got != last {
			t.Errorf("%q replaced the last counts with %+v", text, got)
		}
	}
	heard := Parse(`{"clusters":7,"ready":6,"levels":1}`)
	if got := Below(member("True", true, last), heard); got == nil || got.Clusters != 7 || got.Ready != 6 {
		t.Errorf("a hub's counts are stored as %+v", got)
	}
	if got := Below(member("True", false, nil), heard); got != nil {
		t.Errorf("a member that did not join as a hub has the counts %+v", got)
	}
}
