package cli

import (
	"testing"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func TestSpellingsOfASubscription(t *testing.T) {
	a := &app{connection: connection{namespace: "team"}}
	for arg, want := range map[string]string{"shop": "team/shop", "sub/shop": "team/shop", "Subscription/shop": "team/shop", "retail/shop": "retail/shop"} {
		if got := a.subscriptionRef(arg).String(); got != want {
			t.Errorf("%s means %s, want %s", arg, got, want)
		}
	}
}

func TestWaitingForSomeClustersIgnoresTheOthers(t *testing.T) {
	s := standing{Current: true, SubscriptionStatus: appsapi.SubscriptionStatus{Clusters: []appsapi.ClusterStatus{
		{Name: "east", State: appsapi.StateReady}, {Name: "west", State: appsapi.StateUnreachable},
	}}}
	if !s.readyIn([]string{"east"}) || s.readyIn([]string{"east", "west"}) {
		t.Error("only east is ready")
	}
	if s.Current = false; s.readyIn([]string{"east"}) {
		t.Error("a status from before the sync counts")
	}
}
