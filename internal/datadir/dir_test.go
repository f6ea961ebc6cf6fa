package datadir

import (
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/atoll-fleet/atoll/internal/etcd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tryOpen does with a directory what 'atoll up' does.
func tryOpen(t *testing.T, path string, external *External) (client *clientv3.Client, stop func(), err error) {
	t.Helper()
	dir, err := Open(path)
	if err != nil {
		return nil, nil, err
	}
	store, err := dir.Store(t.Context(), external, etcd.Options{NoSync: true})
	if err != nil {
		dir.Close()
		return nil, nil, err
	}
	stop = sync.OnceFunc(func() { store.Close(); dir.Close() })
	t.Cleanup(stop)
	return store.Client(), stop, nil
}

func open(t *testing.T, path string) (*clientv3.Client, func()) {
	t.Helper()
	client, stop, err := tryOpen(t, path, nil)
	must(t, err)
	return client, stop
}

func put(t *testing.T, kv clientv3.KV, key, value string) int64 {
	t.Helper()
	done, err := kv.Put(t.Context(), key, value)
	must(t, err)
	return done.Header.Revision
}

func contents(t *testing.T, kv clientv3.KV) map[string]string {
	t.Helper()
	found, err := kv.Get(t.Context(), DefaultPrefix, clientv3.WithPrefix())
	must(t, err)
	all := map[string]string{}
	for _, entry := range found.Kvs {
		all[string(entry.Key)] = string(entry.Value)
	}
	return all
}

// stoppedHub returns a directory that holds the given number of keys.
func stoppedHub(t *testing.T, keys int) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "data")
	kv, stop := open(t, path)
	for i := range keys {
		put(t, kv, fmt.Sprintf("/atoll/hub/%04d", i), strings.Repeat("value", 40))
	}
	stop()
	return path
}

// fingerprint leaves out the lock, which names whoever tried last.
func fingerprint(t *testing.T, dir string) map[string]uint32 {
	t.Helper()
	sums := map[string]uint32{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || entry.Name() == lockFile {
			return err
		}
		content, err := os.ReadFile(path)
		sums[path] = crc32.ChecksumIEEE(content)
		return err
	}))
	return sums
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

// wantRefused also checks that the attempt changed no file.
func wantRefused(t *testing.T, path string, external *External, parts ...string) {
	t.Helper()
	before := fingerprint(t, path)
	_, _, err := tryOpen(t, path, external)
	wantError(t, err, parts...)
	if diff := cmp.Diff(before, fingerprint(t, path)); diff != "" {
		t.Errorf("files changed:\n%s", diff)
	}
}

func TestANewVolumeIsTakenAndMadePrivate(t *testing.T) {
	t.Parallel()
	path := t.TempDir()
	must(t, os.Chmod(path, 0o755))
	must(t, os.Mkdir(filepath.Join(path, "lost+found"), 0o700))
	open(t, path)
	must(t, filepath.Walk(path, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestSomebodyElsesFolderIsLeftAlone(t *testing.T) {
	for _, name := range []string{"notes.txt", kubeconfigFile, etcdFolder} {
		path := t.TempDir()
		must(t, os.WriteFile(filepath.Join(path, name), []byte("mine"), 0o600))
		wantRefused(t, path, nil, name, "is not Atoll's data directory", "name an empty or new folder")
		if entries, _ := os.ReadDir(path); len(entries) != 1 {
			t.Errorf("the folder now holds %v", entries)
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	const newer = `{"format": 2, "id": {"now": "an object"}}`
	path := t.TempDir()
	kv, stop := open(t, path)
	put(t, kv, DefaultPrefix+markKey, newer)
	stop()
	_, _, err := tryOpen(t, path, nil)
	wantError(t, err, "the etcd in "+path+" has format 2", "use a newer release")

	must(t, os.WriteFile(filepath.Join(path, recordFile), []byte(newer), 0o600))
	wantRefused(t, path, nil, path+" has format 2", "use a newer release")
}

func TestStorageIsNotSwitchedByAccident(t *testing.T) {
	t.Parallel()
	// No row gets as far as connecting.
	external := &External{Cluster: etcd.Cluster{Servers: []string{"https://etcd.invalid:2379"}}, Prefix: "/one"}
	wantRefused(t, stoppedHub(t, 0), external, "an etcd of its own", "leave out --etcd-servers")

	path := t.TempDir()
	must(t, os.WriteFile(filepath.Join(path, recordFile), record{Format: Format, ID: "id", Etcd: external}.encode(), 0o600))
	wantRefused(t, path, nil, "https://etcd.invalid:2379", "pass --etcd-servers")
	wantRefused(t, path, &External{Cluster: external.Cluster, Prefix: "/two"}, "under /one", "--etcd-prefix")
}

func TestAnotherHubsEtcdIsNoticed(t *testing.T) {
	t.Parallel()
	mine, other := stoppedHub(t, 0), stoppedHub(t, 0)
	must(t, os.Rename(filepath.Join(mine, recordFile), filepath.Join(other, recordFile)))
	_, _, err := tryOpen(t, other, nil)
	wantError(t, err, "holds another hub")
}

func TestAFirstStartThatWasKilledIsRepeated(t *testing.T) {
	t.Parallel()
	path := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(path, etcdFolder, "member", "wal.tmp"), 0o700))
	must(t, os.WriteFile(filepath.Join(path, recordFile), record{Format: Format, Unfinished: unfinishedUp}.encode(), 0o600))
	kv, stop := open(t, path)
	put(t, kv, "/atoll/kept", "yes")
	stop()
	if kv, _ = open(t, path); contents(t, kv)["/atoll/kept"] != "yes" {
		t.Error("the second start began afresh too")
	}
}

func TestOneHubsPrefixIsNeverInsideAnothers(t *testing.T) {
	t.Parallel()
	kv, _ := open(t, t.TempDir())
	claim := func(prefix string) error {
		_, err := new(Dir).identify(t.Context(), kv, record{Format: Format, Etcd: &External{Prefix: prefix}, Unfinished: unfinishedUp})
		return err
	}
	before := contents(t, kv)
	for _, inside := range []string{"/atoll/staging", "/atoll/teams/shop"} {
		wantError(t, claim(inside), inside+" lies inside /atoll,", "--etcd-prefix")
	}
	if diff := cmp.Diff(before, contents(t, kv)); diff != "" {
		t.Errorf("the first hub's keys changed:\n%s", diff)
	}
	for _, beside := range []string{"/atoll", "/atoll-staging", "/teams/shop", "/teams/blog"} {
		must(t, claim(beside))
	}
	wantError(t, claim("/teams"), "choose another --etcd-prefix")
}
