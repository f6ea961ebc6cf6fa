package cli

import (
	"context"
	"maps"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// follower reads standings again and again. Only a reading of the whole hub tells whether a status is current,
// so it keeps that verdict for as long as the status is of the same inputs, and reads just the Subscriptions.
type follower struct {
	hub  client.Reader
	refs []appsapi.SubscriptionRef
	// bases and unobserved are from the last whole reading, which is too old from stale on.
	bases      map[appsapi.SubscriptionRef]basis
	unobserved map[appsapi.SubscriptionRef]bool
	stale      time.Time
}

// basis is what a status was worked out from.
type basis struct {
	inputs     string
	generation int64
}

// A whole reading is repeated without cause after this many of its own durations.
const wholeReadingGap = 20

// read returns standings that are exact whenever final says that they end the wait.
func (f *follower) read(ctx context.Context, final func([]standing) bool) ([]standing, error) {
	if time.Now().Before(f.stale) {
		subs, err := readSubscriptions(ctx, f.hub, f.refs)
		if err != nil {
			return nil, err
		}
		if standings := standingsOf(subs, f.unobserved); maps.Equal(basesOf(standings), f.bases) && !final(standings) {
			return standings, nil
		}
	}
	began := time.Now()
	standings, err := readStandings(ctx, f.hub, f.refs)
	if err != nil {
		return nil, err
	}
	f.bases, f.unobserved = basesOf(standings), map[appsapi.SubscriptionRef]bool{}
	for _, s := range standings {
		f.unobserved[s.SubscriptionRef] = !s.Current
	}
	f.stale = time.Now().Add(wholeReadingGap * time.Since(began))
	return standings, nil
}

func basesOf(standings []standing) map[appsapi.SubscriptionRef]basis {
	bases := make(map[appsapi.SubscriptionRef]basis, len(standings))
	for _, s := range standings {
		bases[s.SubscriptionRef] = basis{s.ObservedInputs, s.ObservedGeneration}
	}
	return bases
}
