package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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
		sums["ready-cpu-s"] += cpuSeconds(b, hub)

		rig.Command{Args: []string{"apply", "-f", "examples/app", "--wait"}, Kubeconfig: kubeconfig}.Run(b)
		time.Sleep(settling)
		before := cpuSeconds(b, hub)
		time.Sleep(resting)
		sums["rest-%core"] += 100 * (cpuSeconds(b, hub) - before) / resting.Seconds()
		sums["rest-MiB"] += procNumber(b, hub, "status", "VmRSS:", 0) / 1024
		sums["peak-MiB"] += procNumber(b, hub, "status", "VmHWM:", 0) / 1024
		hub.Kill()
	}
	for unit, sum := range sums {
		b.ReportMetric(sum/float64(b.N), unit)
	}
	b.ReportMetric(0, "ns/op") // mostly the rest
}

func cpuSeconds(b *testing.B, process *testenv.Process) float64 {
	b.Helper()
	const userField, systemField, ticksPerSecond = 11, 12, 100 // fields count from the program's name
	return (procNumber(b, process, "stat", ")", userField) + procNumber(b, process, "stat", ")", systemField)) / ticksPerSecond
}

// procNumber reads a field that follows a marker in one of a process's files in /proc.
func procNumber(b *testing.B, process *testenv.Process, file, marker string, field int) float64 {
	b.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", process.Pid(), file))
	if err != nil {
		b.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(text), marker)
	number, err := strconv.ParseFloat(strings.Fields(rest)[field], 64)
	if err != nil {
		b.Fatal(err)
	}
	return number
}
