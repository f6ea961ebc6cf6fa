package cli

import (
	"os"
	"os/exec"
	"runtime"

	"github.com/atoll-fleet/atoll/internal/terminal"
)

// offerBrowser opens a link for a person at a terminal who has a screen.
func (a *app) offerBrowser(link string) {
	if !terminal.Is(a.in) || !terminal.Is(a.out) {
		return
	}
	var opener *exec.Cmd
	switch chosen := os.Getenv("BROWSER"); {
	case chosen != "":
		opener = exec.Command(chosen, link)
	case os.Getenv("SSH_CONNECTION") != "":
		return
	case runtime.GOOS == "darwin":
		opener = exec.Command("open", link)
	case runtime.GOOS == "windows":
		opener = exec.Command("rundll32", "url.dll,FileProtocolHandler", link)
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		opener = exec.Command("xdg-open", link)
	default:
		return
	}
	detach(opener)
	if err := opener.Start(); err != nil {
		a.warnf("no browser was opened, so open the link yourself: %v", err)
		return
	}
	go opener.Wait() //nolint:errcheck // the link is on the screen anyway
}
