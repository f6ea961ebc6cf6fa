package up

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// disk is a folder whose free space a test decides.
type disk struct {
	path string
	// leave makes the given number of bytes free for a command, and lift makes room again.
	leave func(bytes int, command rig.Command) rig.Command
	lift  func()
}

func tmpfs(t *testing.T) disk {
	t.Helper()
	path := t.TempDir()
	if err := syscall.Mount("tmpfs", path, "tmpfs", 0, "size=96m"); errors.Is(err, os.ErrPermission) {
		t.Skip("mounting is not allowed; the limit on file sizes stands in")
	} else {
		must(t, err)
	}
	t.Cleanup(func() { must(t, syscall.Unmount(path, syscall.MNT_DETACH)) })
	ballast := filepath.Join(path, "ballast")
	lift := func() { must(t, os.RemoveAll(ballast)) }
	return disk{path: path, lift: lift, leave: func(bytes int, command rig.Command) rig.Command {
		lift()
		var stat syscall.Statfs_t
		must(t, syscall.Statfs(path, &stat))
		must(t, os.WriteFile(ballast, make([]byte, int(stat.Bavail)*int(stat.Bsize)-bytes), 0o600))
		return command
	}}
}

// sizeLimit fails writes as a full disk does, though file by file.
func sizeLimit(t *testing.T) disk {
	t.Helper()
	return disk{path: t.TempDir(), lift: func() {}, leave: func(bytes int, command rig.Command) rig.Command {
		script := fmt.Sprintf(`ulimit -f %d && exec "$@"`, bytes/512)
		return rig.Command{Program: "sh", Args: append([]string{"-c", script, "sh", rig.Binary(t)}, command.Args...)}
	}}
}

func TestAFullDiskDestroysNothing(t *testing.T) {
	t.Parallel()
	for name, newDisk := range map[string]func(*testing.T) disk{"tmpfs": tmpfs, "file size limit": sizeLimit} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const remedy = "check that the disk has free space"
			disk := newDisk(t)
			dir := filepath.Join(disk.path, "data")
			up := upCommand(dir, "--controllers=false")
			wantFailure(t, disk.leave(0, up), dir, remedy)
			wantFailure(t, disk.leave(1<<20, up), dir, remedy)

			// etcd reserves two log segments of 16 MiB. With less room, its attempt at the second can fail another write.
			h := launch(t, dir, disk.leave(40<<20, up)).ready(t)
			writers := h.write(t, "filler", 200<<10)
			if status := h.status(t); status != 1 || strings.Contains(h.Log(), "goroutine ") {
				t.Errorf("the hub ended with status %d", status)
			}
			must(t, wantText(h.LogTail(), "error: etcd cannot go on in "+dir, remedy))
			wantMissing(t, h.kubeconfig())
			writers.await(t, 1)
			acknowledged := writers.stop()

			// What is reserved already may do for a start, but not for more writes.
			h = launch(t, dir, disk.leave(256<<10, up))
			testenv.Eventually(t, func() error {
				if wantText(h.Log(), "Ctrl-C") == nil {
					defer h.ready(t).write(t, "more", 200<<10).running.Wait()
				}
				return wantText(h.Log(), remedy)
			})
			if status := h.status(t); status != 1 {
				t.Errorf("a start on the full disk ended with status %d", status)
			}

			disk.lift()
			h = start(t, dir, "--controllers=false")
			h.wantValues(t, acknowledged)
			must(t, h.create(t.Context(), "after", ""))

			file, restored := filepath.Join(t.TempDir(), "hub.backup"), filepath.Join(disk.path, "restored")
			rig.Command{Args: []string{"backup", "--data-dir", dir, file}}.Run(t)
			h.stop(t)
			wantFailure(t, disk.leave(1<<20, rig.Command{Args: []string{"restore", file, "--data-dir", restored}}), "nothing was restored", remedy)
			wantMissing(t, filepath.Join(restored, "etcd"))
		})
	}
}
