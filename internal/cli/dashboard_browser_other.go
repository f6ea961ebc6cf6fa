//go:build !unix

package cli

import "os/exec"

// detach has nothing to do where a browser does not share the console.
func detach(*exec.Cmd) {}
