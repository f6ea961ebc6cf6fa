//go:build linux

// Package limits_test tries the limits that the manual states on the built program, under caps on its memory and processor time.
package limits_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// trial is one run of atoll. In its arguments, FILE stands for a file that holds the input, and ARCHIVE for one named as a chart's is.
type trial struct {
	name, args string
	input      func(*os.File) error
	// refusal is a part of the error, or empty if the run must succeed.
	refusal string
}

func (tr trial) run(t *testing.T) {
	cpu, peak := caps{memoryMiB: 1024, seconds: 20}.try(t, tr)
	t.Logf("%.2f s, %d MiB", cpu.Seconds(), peak)
}

// caps are enforced by the kernel. Processor time, unlike the clock, does not depend on what else the machine does.
type caps struct{ memoryMiB, seconds int }

func (c caps) try(tb testing.TB, tr trial) (cpu time.Duration, peakMiB int64) {
	tb.Helper()
	dir, name := tb.TempDir(), "input.yaml"
	if strings.Contains(tr.args, "ARCHIVE") {
		name = "input.tgz"
	}
	file, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		tb.Fatal(err)
	}
	if err := errors.Join(tr.input(file), file.Close()); err != nil {
		tb.Fatal(err)
	}
	script := fmt.Sprintf(`ulimit -d %d && ulimit -t %d && exec "$@"`, c.memoryMiB<<10, c.seconds)
	args := strings.Fields(strings.NewReplacer("FILE", name, "ARCHIVE", name).Replace(tr.args))
	cmd := exec.CommandContext(tb.Context(), "sh", append([]string{"-c", script, "sh", rig.Binary(tb)}, args...)...)
	var messages bytes.Buffer
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &messages, append(os.Environ(), "KUBECONFIG="+os.DevNull, "GOMAXPROCS=2")
	err = cmd.Run()
	if cmd.ProcessState == nil {
		tb.Fatal(err)
	}
	const maxMessages = 4 << 10
	if tr.refusal == "" && err != nil {
		tb.Errorf("%v:\n%.1000s", err, &messages)
	} else if tr.refusal != "" && (cmd.ProcessState.ExitCode() != 1 || !strings.Contains(messages.String(), tr.refusal) || messages.Len() > maxMessages) {
		tb.Errorf("got %v and %d bytes, want a short refusal with %q:\n%.1000s", err, messages.Len(), tr.refusal, &messages)
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10) //nolint:unconvert // it is narrower on 32-bit systems
}

// repeated writes head, then count items, and then tail. In an item, NUMBER stands for its index.
func repeated(head, item string, count int, tail string) func(*os.File) error {
	return func(file *os.File) error {
		out := bufio.NewWriterSize(file, 1<<20)
		fmt.Fprint(out, head) // Flush reports the error
		if before, after, numbered := strings.Cut(item, "NUMBER"); numbered {
			for i := range count {
				fmt.Fprintf(out, "%s%07d%s", before, i, after)
			}
		} else {
			for range count {
				_, _ = out.WriteString(item)
			}
		}
		fmt.Fprint(out, tail)
		return out.Flush()
	}
}

func text(content string) func(*os.File) error { return repeated(content, "", 0, "") }

// sparse makes a file that takes no room on the disk.
func sparse(size int64) func(*os.File) error {
	return func(file *os.File) error { return file.Truncate(size) }
}
