package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

var binary struct {
	once sync.Once
	path string
	err  error
}

// Binary returns the path of atoll, built from this source tree on first use.
func Binary(tb testing.TB) string {
	tb.Helper()
	root := testenv.Root(tb)
	binary.once.Do(func() {
		binary.path = filepath.Join(workDir, "bin", "atoll")
		binary.err = build(root, binary.path)
	})
	if binary.err != nil {
		tb.Fatal(binary.err)
	}
	return binary.path
}

func build(root, output string) error {
	// go test caches a result until something that the test process read has changed, and cannot see what children read.
	for _, dir := range []string{"api", "cmd", "internal", "examples", "docs/guides"} {
		if err := filepath.WalkDir(filepath.Join(root, dir), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return err
		}
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", output, "./cmd/atoll")
	cmd.Dir = root
	if messages, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build atoll: %w\n%s", err, messages)
	}
	return nil
}

// Command is one run of a program, from the repository's root.
type Command struct {
	// Program defaults to atoll.
	Program string
	Args    []string
	Stdin   string
	// Kubeconfig is the only way to a cluster: the user's own is never seen.
	Kubeconfig string
	Env        []string
}

// Result is what a Command printed, and its exit status.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (c Command) prepare(ctx context.Context, tb testing.TB) *exec.Cmd {
	tb.Helper()
	if c.Program == "" {
		c.Program = Binary(tb)
	}
	if c.Kubeconfig == "" {
		c.Kubeconfig = os.DevNull
	}
	cmd := exec.CommandContext(ctx, c.Program, c.Args...)
	cmd.Dir = testenv.Root(tb)
	cmd.Stdin = strings.NewReader(c.Stdin)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBERNETES_SERVICE_HOST=", "HOME="+workDir, "XDG_CACHE_HOME=")
	cmd.Env = append(cmd.Env, c.Env...)
	return cmd
}

// Try runs the command, whatever its exit status.
func (c Command) Try(tb testing.TB) Result {
	tb.Helper()
	if c.Program == "" {
		Binary(tb) // building it does not count against the deadline
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*testenv.Deadline) // not the test's: cleanups run commands too
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := c.prepare(ctx, tb)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && (!exited || ctx.Err() != nil) {
		tb.Fatalf("run %v: %v\n%s%s", c.Args, err, &stdout, &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Run runs the command, which must succeed.
func (c Command) Run(tb testing.TB) Result {
	tb.Helper()
	result := c.Try(tb)
	if result.Code != 0 {
		tb.Fatalf("%v exited with %d:\n%s%s", c.Args, result.Code, result.Stdout, result.Stderr)
	}
	return result
}

// Start runs the command in the background, with a log of its own. The caller ends it.
func (c Command) Start(tb testing.TB) *testenv.Process {
	tb.Helper()
	dir, err := os.MkdirTemp(workDir, "process-")
	if err != nil {
		tb.Fatal(err)
	}
	process, err := testenv.Start(c.prepare(context.Background(), tb), filepath.Join(dir, "log"))
	if err != nil {
		tb.Fatalf("start %v: %v", c.Args, err)
	}
	return process
}
