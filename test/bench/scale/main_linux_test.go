// Package scale measures one hub under many clusters and many Subscriptions, through the public API alone. Its members are
// real agents that deliver to clusters in memory. The hub's API server, its controllers and the agents are three processes
// (a real API server has etcd for a fourth), whose CPU and memory are read from /proc.
//
//	go test ./test/bench/scale -run '^$' -bench . -benchtime 1x -timeout 3h
package scale

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

var (
	clusterCounts      = flag.String("clusters", "100,1000,10000", "the sizes that the fleet grows through")
	subscriptionCounts = flag.String("subscriptions", "100,1000", "the numbers of Subscriptions, each for a tenth of the wide fleet")
	overrideCounts     = flag.String("overrides", "1,10", "the numbers of Globalizations, and of Localizations for each cluster of the wide fleet")
	wideFleet          = flag.Int("wide-fleet", 1000, "the clusters under those Subscriptions and overrides")
	profiles           = flag.String("profiles", "", "a folder for CPU profiles of the hub's controllers")
)

// patience bounds each wait.
const patience = 40 * time.Minute

var ctx = context.Background()

func TestMain(m *testing.M) {
	debug.SetMemoryLimit(9 << 30) // 10,000 agents would otherwise take twice what they need
	os.Exit(rig.Main(m))
}

func counts(b *testing.B, list string) (numbers []int) {
	for text := range strings.SplitSeq(list, ",") {
		number, err := strconv.Atoi(text)
		must(b, err)
		numbers = append(numbers, number)
	}
	return numbers
}

// report prints a line at once, since a run is long.
func report(b *testing.B, format string, args ...any) {
	fmt.Printf("%s: %s\n", b.Name(), fmt.Sprintf(format, args...))
}

// expect fails the run, without ending it, on a target that is a count and so holds on any machine.
func expect(b *testing.B, met bool, target string) {
	b.Helper()
	if !met {
		report(b, "MISSED: %s", target)
		b.Fail()
	}
}

func await(b *testing.B, what string, interval time.Duration, done func() bool) {
	b.Helper()
	for began := time.Now(); !done(); time.Sleep(interval) {
		if time.Since(began) > patience {
			b.Fatalf("waited in vain until %s", what)
		}
	}
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
