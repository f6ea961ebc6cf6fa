package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// BenchmarkDiff compares 'atoll diff --from' with 'atoll render', both of Online Boutique for 10,000 clusters,
// each with a Localization. The change is one new image for all. It fails if the diff takes over twice the CPU time.
//
// Run it with: go test ./test/bench -run '^$' -bench Diff -benchtime 3x
func BenchmarkDiff(b *testing.B) {
	const clusters = 10_000
	atoll := rig.Binary(b)
	application, err := os.ReadFile(testenv.Shared(b, "manifests/online-boutique/kubernetes-manifests.yaml"))
	if err != nil {
		b.Fatal(err)
	}
	for _, d := range differences {
		b.Run(d.name, func(b *testing.B) {
			dir := b.TempDir()
			var fleet strings.Builder
			for i := range clusters {
				writeCluster(&fleet, fmt.Sprintf("cluster-%05d", i), i, d)
			}
			for name, text := range map[string]string{
				"old.yaml": string(application), "new.yaml": strings.Replace(string(application), "redis:alpine", "redis:8", 1), "fleet.yaml": fleet.String(),
			} {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					b.Fatal(err)
				}
			}
			rendering, comparing := cost{}, cost{status: 1}
			for b.Loop() {
				rendering.run(b, dir, atoll, "render", "-f", "new.yaml", "-f", "fleet.yaml")
				report := comparing.run(b, dir, atoll, "diff", "--from", "old.yaml", "--from", "fleet.yaml", "-f", "new.yaml", "-f", "fleet.yaml")
				if !strings.HasPrefix(report, "10000 of 10000 clusters") || strings.Count(report, "image: redis:8") != 1 {
					b.Fatalf("the diff is not one change for all:\n%.2000s", report)
				}
			}
			ratio := comparing.cpu.Seconds() / rendering.cpu.Seconds()
			b.ReportMetric(rendering.cpu.Seconds()/float64(b.N), "render-cpu-s")
			b.ReportMetric(comparing.cpu.Seconds()/float64(b.N), "diff-cpu-s")
			b.ReportMetric(ratio, "times-cpu")
			b.ReportMetric(comparing.wall.Seconds()/rendering.wall.Seconds(), "times-wall")
			b.ReportMetric(0, "ns/op")
			if ratio > 2 {
				b.Errorf("diff took %v of CPU time, over twice render's %v", comparing.cpu, rendering.cpu)
			}
		})
	}
}
