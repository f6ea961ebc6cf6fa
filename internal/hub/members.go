package hub

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/place"
)

// warmWait is how long rounds wait for a cluster's first reading, so that the quickest cluster does not get every replica.
const warmWait = 3 * time.Second

// observers answer for clusters, wherever their nodes and pods are known.
type observers interface {
	Watch(clusters []string)
	Member(cluster string) fit.Member
	Changes() <-chan struct{}
}

// members keeps exactly those clusters under observation that some Dynamic Subscription could use.
type members struct {
	observers
	// warming holds since when each watched cluster is being read from scratch, or zero while it answers.
	warming map[string]time.Time
	// patience is how much longer than warmWait preemption waits for a first reading, since the cluster may have room.
	patience time.Duration
}

// watch tells whether a round should wait for a cluster that has only just been asked.
func (m *members) watch(ctx context.Context, demands []*place.Demand, now time.Time) (wait bool) {
	wanted := make(map[string]time.Time, len(m.warming))
	for _, demand := range demands {
		for i := range demand.Candidates {
			wanted[demand.Candidates[i].Name] = now
		}
	}
	m.Watch(slices.Sorted(maps.Keys(wanted)))
	for name := range wanted {
		if since, known := m.warming[name]; known {
			// One that is read anew, say with a new credential, holds up no round, and preemption only for a while.
			wanted[name] = cmp.Or(since, now.Add(-warmWait))
		}
		if _, err := m.Member(name).Answer(ctx, fit.Question{}); !errors.Is(err, fit.ErrWarming) {
			wanted[name] = time.Time{}
		} else if now.Sub(wanted[name]) < warmWait {
			wait = true
		}
	}
	m.warming = wanted
	return wait
}

func (m *members) get(cluster string) fit.Member {
	if since := m.warming[cluster]; !since.IsZero() && time.Since(since) > warmWait+m.patience {
		return silent{}
	}
	return m.Member(cluster)
}

// silent stands for a cluster whose first reading does not end.
type silent struct{}

func (silent) Answer(context.Context, fit.Question) (fit.Answer, error) {
	return fit.Answer{}, errors.New("listing its nodes and pods takes too long")
}
