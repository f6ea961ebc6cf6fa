//go:build unix

package datadir

import (
	"fmt"
	"os"
	"syscall"
)

// checkOwner keeps root from leaving files in a directory that the hub's own user then cannot open.
func checkOwner(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
		return fmt.Errorf("the hub is stopped, so a backup writes to %s, which belongs to user %d; run it as that user", dir, owner)
	}
	return nil
}
