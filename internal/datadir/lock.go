package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
)

// lockedError means that another process holds the directory.
type lockedError struct{ dir, holder string }

func (e lockedError) Error() string {
	return fmt.Sprintf("%s is in use by %s; stop that first, or name another --data-dir", e.dir, e.holder)
}

// takeLock uses a lock of the system's, which ends with its process however that ends.
// The file's text only serves the message.
func takeLock(dir, command string) (*fileutil.LockedFile, error) {
	path := filepath.Join(dir, lockFile)
	lock, err := fileutil.TryLockFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		holder, _ := os.ReadFile(path)
		return nil, lockedError{dir, cmp.Or(strings.TrimSpace(string(holder)), "another process")}
	} else if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w; check that its disk has free space and can be written", err)
	}
	host, _ := os.Hostname()
	if lock.Truncate(0) == nil {
		fmt.Fprintf(lock, "'%s' (process %d on %s)\n", command, os.Getpid(), host)
	}
	return lock, nil
}
