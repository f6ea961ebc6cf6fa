package testenv

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
)

// CPUSeconds returns the CPU time that a running process has used.
func CPUSeconds(tb testing.TB, pid int) float64 {
	tb.Helper()
	const userField, systemField, ticksPerSecond = 11, 12, 100 // fields count from the program's name
	return (procNumber(tb, pid, "stat", ")", userField) + procNumber(tb, pid, "stat", ")", systemField)) / ticksPerSecond
}

// MemoryMiB returns a figure of a running process's status, such as VmRSS or its peak, VmHWM.
func MemoryMiB(tb testing.TB, pid int, figure string) float64 {
	tb.Helper()
	return procNumber(tb, pid, "status", figure+":", 0) / 1024
}

// procNumber reads a field that follows a marker in one of a process's files in /proc.
func procNumber(tb testing.TB, pid int, file, marker string, field int) float64 {
	tb.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		tb.Fatal(err)
	}
	_, rest, found := strings.Cut(string(text), marker)
	if !found {
		tb.Fatalf("process %d has ended", pid)
	}
	number, err := strconv.ParseFloat(strings.Fields(rest)[field], 64)
	if err != nil {
		tb.Fatal(err)
	}
	return number
}
