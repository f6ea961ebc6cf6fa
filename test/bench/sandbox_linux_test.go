package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// BenchmarkSandbox starts 'atoll up --sandbox 3' on an empty folder, and times it until the kubeconfig is written.
// It then distributes the example application, and measures memory and CPU while nothing happens.
//
// Run it with: go test ./test/bench -run '^$' -bench Sandbox -benchtime 3x
func BenchmarkSandbox(b *testing.B) {
	const settling, resting = 5 * time.Second, 20 * time.Second
	rig.Binary(b)
	sums := map[string]float64{}
	for b.Loop() {
		dir := filepath.Join(b.TempDir(), "data")
		kubeconfig := filepath.Join(dir, "kubeconfig")
		start := time.Now()
		hub := rig.Command{Args: []string{"up", "--data-dir", dir, "--sandbox", "3"}}.Start(b)
		b.Cleanup(hub.Kill)
		var written os.FileInfo
		testenv.Eventually(b, func() (err error) {
			if written, err = os.Stat(kubeconfig); err != nil {
				return fmt.Errorf("%w\n%s", err, hub.LogTail())
			}
			return nil
		})
		sums["ready-s"] += written.ModTime().Sub(start).Seconds()
		sums["ready-cpu-s"] += testenv.CPUSeconds(b, hub.Pid())

		rig.Command{Args: []string{"apply", "-f", "examples/app", "--wait"}, Kubeconfig: kubeconfig}.Run(b)
		time.Sleep(settling)
		before := testenv.CPUSeconds(b, hub.Pid())
		time.Sleep(resting)
		sums["rest-%core"] += 100 * (testenv.CPUSeconds(b, hub.Pid()) - before) / resting.Seconds()
		sums["rest-MiB"] += testenv.MemoryMiB(b, hub.Pid(), "VmRSS")
		sums["peak-MiB"] += testenv.MemoryMiB(b, hub.Pid(), "VmHWM")
		hub.Kill()
	}
	for unit, sum := range sums {
		b.ReportMetric(sum/float64(b.N), unit)
	}
	b.ReportMetric(0, "ns/op") // mostly the rest
}
