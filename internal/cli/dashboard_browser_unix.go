//go:build unix

package cli

import (
	"os/exec"
	"syscall"
)

// detach keeps the Ctrl-C that ends the dashboard from ending the browser.
func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }
