//go:build !linux

package testenv

import "os/exec"

// dieWithParent has no means here: children outlive a test binary that panics or is killed.
func dieWithParent(*exec.Cmd) {}
