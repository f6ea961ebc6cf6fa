package bench

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// BenchmarkStartup times a whole 'atoll render' of four objects, which shows what the server in the binary costs offline commands.
//
// Run it with: go test ./test/bench -run '^$' -bench Startup -benchtime 50x
func BenchmarkStartup(b *testing.B) {
	atoll, dir, file := rig.Binary(b), b.TempDir(), filepath.Join(testenv.Root(b), "examples", "app", "web.yaml")
	var spent cost
	for b.Loop() {
		if rendered := spent.run(b, dir, atoll, "render", "-f", file, "--cluster", "east"); strings.Count(rendered, "# Cluster: east") != 4 {
			b.Fatalf("want four objects, got:\n%s", rendered)
		}
	}
	b.ReportMetric(spent.wall.Seconds()*1000/float64(b.N), "wall-ms")
	b.ReportMetric(spent.cpu.Seconds()*1000/float64(b.N), "cpu-ms")
	b.ReportMetric(0, "ns/op") // the same as wall-ms
}
