package up

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"
)

var (
	kills = flag.Int("kills", 3, "how often TestKillsLoseNoAcknowledgedWrite kills the hub under writes")
	seed  = flag.Uint64("seed", 1, "the seed for the moments of those kills")
)

func TestKillsLoseNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	dir, random := newDir(t), rand.New(rand.NewPCG(*seed, 0))
	acknowledged := map[string]string{}
	for round := range *kills {
		if round%2 == 0 { // also during a start, the very first among them
			h := launch(t, dir, upCommand(dir))
			awaitLock(t, h)
			time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
			h.Kill()
		}
		h := start(t, dir)
		h.wantValues(t, acknowledged)
		writers := h.write(t, fmt.Sprint("round", round), random.IntN(8000))
		writers.await(t, 20+random.IntN(300))
		time.Sleep(time.Duration(random.IntN(100_000)) * time.Microsecond)
		h.Kill()
		maps.Copy(acknowledged, writers.stop())
	}
	h := start(t, dir)
	h.wantValues(t, acknowledged)
	t.Logf("%d acknowledged writes outlived %d kills", len(acknowledged), *kills)

	// The package datadir tries every kind of damage. This shows how one reaches the user.
	h.Kill()
	db := filepath.Join(dir, "etcd", "member", "snap", "db")
	must(t, os.Rename(db, db+".moved"))
	wantFailure(t, upCommand(dir), db+" is damaged: it is missing", "'atoll restore'")
	wantMissing(t, h.kubeconfig()) // the killed hub's must not pass for readiness
	must(t, os.Rename(db+".moved", db))
	start(t, dir).wantValues(t, acknowledged)
}
