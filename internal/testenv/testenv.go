// Package testenv finds what tests need from outside the repository, and waits for conditions.
package testenv

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Deadline bounds every wait. It is generous because it only matters when a test is about to fail.
// Set $ATOLL_TEST_DEADLINE, say to 10s, to see failures sooner.
var Deadline = func() time.Duration {
	if deadline, err := time.ParseDuration(os.Getenv("ATOLL_TEST_DEADLINE")); err == nil {
		return deadline
	}
	return 2 * time.Minute
}()

// Root returns the folder that holds go.mod.
func Root(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	if err != nil {
		tb.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			tb.Fatal("no go.mod in or above the working directory")
		}
		dir = parent
	}
}

// Shared returns the absolute path of third-party test input, which lives in the folder "shared" beside the repository.
func Shared(tb testing.TB, name string) string {
	tb.Helper()
	path := filepath.Join(filepath.Dir(Root(tb)), "shared", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		Missing(tb, "../shared/"+name+" is not there")
	}
	return path
}

// Program returns the path of a program in $KUBEBUILDER_ASSETS or, failing that, on $PATH.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if path, err := exec.LookPath(filepath.Join(assets, name)); err == nil {
			return path
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name+" is neither in $KUBEBUILDER_ASSETS nor on $PATH")
	}
	return path
}

// Missing skips the test, except in CI, where a skipped test would pass unnoticed.
func Missing(tb testing.TB, message string) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatal(message)
	}
	tb.Skip(message)
}

// Eventually calls check until it returns nil, and fails the test with its last error after Deadline.
func Eventually(tb testing.TB, check func() error) {
	tb.Helper()
	deadline := time.Now().Add(Deadline)
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("still not so after %v: %v", Deadline, err)
		}
		time.Sleep(pause)
	}
}

// SeedRapid makes property tests repeatable, unless -rapid.seed is given. Call it from TestMain or from a test.
func SeedRapid() {
	if seed := flag.Lookup("rapid.seed"); seed != nil && seed.Value.String() == "0" {
		_ = seed.Value.Set("1") // cannot fail: the flag is a number
	}
}
