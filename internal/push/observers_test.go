package push

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

func (f *fixture) awaitAnswer(cluster string, want error) {
	f.Helper()
	testenv.Eventually(f.T, func() error {
		if _, err := f.observers.Member(cluster).Answer(f.Context(), fit.Question{}); !errors.Is(err, want) {
			return fmt.Errorf("got %v", []error{err, want})
		}
		return nil
	})
}

func (f *fixture) awaitCapacity(cluster string, want bool) {
	f.Helper()
	testenv.Eventually(f.T, func() error {
		if capacity := f.await(cluster, "Ready").Status.Capacity; (capacity != nil) != want {
			return fmt.Errorf("the capacity is %+v", capacity)
		}
		return nil
	})
}

func TestAMemberIsWatchedOnlyWhileItIsWanted(t *testing.T) {
	f := newFixture(t)
	g := f.newGate()
	f.join("watched", g.config)
	f.declare("unjoined", clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Push})
	f.start(brisk)
	f.awaitCapacity("watched", false)
	f.awaitAnswer("watched", errNotWatched)
	if watches := g.watches.Load(); watches != 0 {
		t.Fatalf("a cluster that nobody wants got %d watches", watches)
	}

	f.observers.Watch([]string{"watched", "unjoined", "unknown"})
	f.awaitAnswer("watched", nil)
	<-f.observers.Changes()
	f.awaitAnswer("unknown", errNoLink)
	if _, err := f.observers.Member("unjoined").Answer(t.Context(), fit.Question{}); !strings.Contains(fmt.Sprint(err), "atoll join") {
		t.Errorf("a cluster without a credential answers %v", err)
	}
	f.awaitCapacity("watched", true)
	f.wantQuiet(g, func() {})

	member := f.observers.Member("watched")
	f.editCredential("watched", func(c *membership.Credential) { c.Token.Issued = c.Token.Issued.Add(-time.Second) })
	g.down.Store(true)
	f.await("watched", "Unreachable")
	f.awaitAnswer("watched", fit.ErrStale)
	g.down.Store(false)
	f.awaitAnswer("watched", nil)
	if f.observers.Member("watched") != member {
		t.Error("a new token or an outage cost the ledger")
	}

	f.awaitCapacity("watched", true)
	f.observers.Watch(nil)
	f.awaitCapacity("watched", false)
}
