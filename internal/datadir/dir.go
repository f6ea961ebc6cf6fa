// Package datadir looks after the embedded hub's data directory: its lock, its format,
// the etcd that belongs to it, and its backups.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"

	"github.com/atoll-fleet/atoll/internal/atomicfile"
)

// What a data directory holds.
const (
	recordFile     = "atoll.json"
	lockFile       = "atoll.lock"
	etcdFolder     = "etcd"
	socketFile     = "etcd.sock"
	kubeconfigFile = "kubeconfig"
)

// Dir is a data directory that this process has locked.
type Dir struct {
	path   string
	lock   *fileutil.LockedFile
	record record
}

// Open locks the directory for 'atoll up', and makes it if it is missing or empty.
func Open(path string) (*Dir, error) {
	d, err := acquire(path, "atoll up")
	if err != nil {
		return nil, err
	}
	if d.record.Unfinished == unfinishedRestore {
		d.Close()
		return nil, fmt.Errorf("a restore into %s was cut short; run 'atoll restore' again", path)
	}
	d.RemoveKubeconfig()
	return d, nil
}

// acquire writes nothing to a folder that is not Atoll's, or whose format it does not know.
func acquire(path, command string) (*Dir, error) {
	if _, err := readRecord(path); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("make the data directory: %w", err)
	}
	lock, err := takeLock(path, command)
	if err != nil {
		return nil, err
	}
	d := &Dir{path: path, lock: lock}
	if d.record, err = readRecord(path); err == nil { // again, now that nobody else writes it
		err = makePrivate(path)
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func makePrivate(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().Perm() == 0o700 {
		return nil
	}
	if err := os.Chmod(path, 0o700); err != nil {
		return fmt.Errorf("the data directory holds credentials, and must be private: %w; name a folder that you own, or a new one inside this one", err)
	}
	return nil
}

// readRecord returns the zero record for a folder that is missing or empty.
func readRecord(dir string) (record, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	} else if err != nil {
		return record{}, fmt.Errorf("read the data directory: %w; give --data-dir a folder that is yours, or one that does not exist yet", err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	path := filepath.Join(dir, recordFile)
	if !slices.Contains(names, recordFile) {
		if slices.Contains(names, lockFile) && slices.Contains(names, etcdFolder) {
			return record{}, damagedRecord(path, errors.New("it is missing"))
		}
		if i := slices.IndexFunc(names, isContent); i >= 0 {
			return record{}, fmt.Errorf("%s is not empty (it holds %q), and is not Atoll's data directory; name an empty or new folder", dir, names[i])
		}
		return record{}, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return record{}, err
	}
	r, err := parseRecord(dir, text)
	if _, newer := errors.AsType[newerError](err); err != nil && !newer {
		return record{}, damagedRecord(path, err)
	}
	return r, err
}

// isContent is false for what a new volume, or a start that was killed at once, holds.
func isContent(name string) bool {
	temporary, _ := filepath.Match(atomicfile.TempPattern, name) // the pattern is valid
	return !temporary && name != lockFile && name != "lost+found"
}

func damagedRecord(path string, cause error) error {
	return fmt.Errorf(`%s is damaged: %w; nothing was changed: write {"format": %d} to it if the folder %q is beside it, `+
		"or use 'atoll restore' with a new directory", path, cause, Format, etcdFolder)
}

func (d *Dir) save(r record) error {
	if err := atomicfile.Write(d.file(recordFile), r.encode()); err != nil {
		return fmt.Errorf("%w; check that the disk has free space and can be written", err)
	}
	d.record = r
	return nil
}

func (d *Dir) file(name string) string { return filepath.Join(d.path, name) }

// Kubeconfig is the path of the administrator's kubeconfig.
func (d *Dir) Kubeconfig() string { return d.file(kubeconfigFile) }

// RemoveKubeconfig is for a hub that is not ready, which the file would claim.
func (d *Dir) RemoveKubeconfig() {
	_ = os.Remove(d.Kubeconfig()) // a folder that refuses this fails the start too
}

// Port is the one that the hub last listened on, or 0.
func (d *Dir) Port() int { return d.record.Port }

// SetPort remembers the port. Call it after Store.
func (d *Dir) SetPort(port int) error {
	if port == d.record.Port {
		return nil
	}
	r := d.record
	r.Port = port
	return d.save(r)
}

// GatewayPort is the one that the hub's gateway last listened on, or 0.
func (d *Dir) GatewayPort() int { return d.record.GatewayPort }

// SetGatewayPort is like SetPort.
func (d *Dir) SetGatewayPort(port int) error {
	if port == d.record.GatewayPort {
		return nil
	}
	r := d.record
	r.GatewayPort = port
	return d.save(r)
}

// Close releases the lock. Close the store first.
func (d *Dir) Close() {
	// The system releases the lock in any case, and the next holder replaces the socket.
	_ = os.Remove(d.file(socketFile))
	_ = d.lock.Close()
}
