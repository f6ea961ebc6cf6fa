package datadir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/atoll-fleet/atoll/internal/backup"
)

func backUp(t *testing.T, dir string) (string, backup.Summary) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "hub.backup")
	summary, err := Backup(t.Context(), dir, file)
	must(t, err)
	return file, summary
}

func restore(t *testing.T, file string) *clientv3.Client {
	t.Helper()
	path := filepath.Join(t.TempDir(), "restored")
	_, err := Restore(t.Context(), file, path)
	must(t, err)
	client, _ := open(t, path)
	return client
}

func TestABackupUnderWritesIsOfOneRevision(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), strings.Repeat("too-long-for-a-socket-", 6))
	kv, _ := open(t, path)
	for i := range 3 * pageKeys {
		put(t, kv, fmt.Sprintf("/atoll/m%04d", i), "small")
	}
	for i := range 3 {
		put(t, kv, fmt.Sprint("/atoll/large", i), strings.Repeat("x", 1400<<10))
	}
	writing, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := 0; writing.Err() == nil; i++ {
			_, _ = kv.Txn(writing).Then(clientv3.OpPut("/atoll/a", strconv.Itoa(i)), clientv3.OpPut("/atoll/z", strconv.Itoa(i))).Commit()
		}
	})
	file, summary := backUp(t, path)
	stop()
	writer.Wait()

	then, err := kv.Get(t.Context(), DefaultPrefix, clientv3.WithPrefix(), clientv3.WithRev(summary.Revision))
	must(t, err)
	if then.Header.Revision == summary.Revision {
		t.Fatal("nothing was written meanwhile")
	}
	got := contents(t, restore(t, file))
	for _, entry := range then.Kvs {
		if got[string(entry.Key)] != string(entry.Value) {
			t.Errorf("%s is not as at revision %d", entry.Key, summary.Revision)
		}
	}
	if len(got) != len(then.Kvs) || summary.Keys != len(got) {
		t.Errorf("%d keys were restored and %d reported, want %d", len(got), summary.Keys, len(then.Kvs))
	}
}

func TestARestoreGoesOnBeyondAllThatClientsHaveSeen(t *testing.T) {
	t.Parallel()
	path := stoppedHub(t, 3)
	file, _ := backUp(t, path)
	kv, _ := open(t, path)
	want := contents(t, kv)
	seen := put(t, kv, "/atoll/later", "lost")
	for range 2 { // the second must also outrun the first
		restored := restore(t, file)
		if diff := cmp.Diff(want, contents(t, restored)); diff != "" {
			t.Error(diff)
		}
		old, err := restored.Get(t.Context(), DefaultPrefix, clientv3.WithPrefix(), clientv3.WithMaxModRev(seen))
		must(t, err)
		if len(old.Kvs) > 0 {
			t.Errorf("%s has a revision that clients may have seen", old.Kvs[0].Key)
		}
		if answer := <-restored.Watch(t.Context(), "/atoll/later", clientv3.WithRev(seen+1)); !errors.Is(answer.Err(), rpctypes.ErrCompacted) {
			t.Errorf("an old watch got %v, want to be told to list again", answer)
		}
		seen = put(t, restored, "/atoll/later", "lost again")
	}
}

func TestKeysThatExpireAreNotMadeEternal(t *testing.T) {
	t.Parallel()
	path := t.TempDir()
	client, _ := open(t, path)
	lease, err := client.Grant(t.Context(), 3600)
	must(t, err)
	_, err = client.Put(t.Context(), "/atoll/event", "v", clientv3.WithLease(lease.ID))
	must(t, err)
	if _, summary := backUp(t, path); summary.Keys != 1 {
		t.Errorf("got %d keys, want only the format's", summary.Keys)
	}
}

func TestBackupReplacesOnlyABackup(t *testing.T) {
	t.Parallel()
	path := t.TempDir()
	open(t, path)
	file, _ := backUp(t, path)
	_, err := Backup(t.Context(), path, file)
	must(t, err)
	folder := filepath.Dir(file)
	notes := filepath.Join(folder, "notes")
	must(t, os.WriteFile(notes, []byte("mine"), 0o600))
	before := fingerprint(t, folder)
	for destination, want := range map[string]string{
		notes:                            "is not a backup",
		folder:                           "is not a regular file",
		filepath.Join(path, "etcd", "b"): "inside the data directory",
		filepath.Join(folder, "no", "b"): "no backup was written",
	} {
		_, err := Backup(t.Context(), path, destination)
		wantError(t, err, want)
	}
	_, err = Backup(t.Context(), filepath.Join(folder, "typo"), file)
	wantError(t, err, "holds no hub")
	if diff := cmp.Diff(before, fingerprint(t, folder)); diff != "" {
		t.Error(diff)
	}
}

func TestRootDoesNotSpoilAnotherUsersStoppedHub(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can open another user's hub")
	}
	path := stoppedHub(t, 0)
	must(t, os.Chown(path, 65534, 65534))
	_, err := Backup(t.Context(), path, filepath.Join(t.TempDir(), "hub.backup"))
	wantError(t, err, "user 65534", "run it as that user")
}

func writeBackup(t *testing.T, format int, key, value string) string {
	t.Helper()
	var content bytes.Buffer
	w, err := backup.NewWriter(&content, backup.Header{Format: format})
	must(t, err)
	must(t, w.Add([]byte(key), []byte(value)))
	_, err = w.Close()
	must(t, err)
	file := filepath.Join(t.TempDir(), "made.backup")
	must(t, os.WriteFile(file, content.Bytes(), 0o600))
	return file
}

func TestARefusedRestoreLeavesNothing(t *testing.T) {
	t.Parallel()
	hub := stoppedHub(t, 3)
	good, _ := backUp(t, hub)
	before := fingerprint(t, hub)
	_, err := Restore(t.Context(), good, hub)
	wantError(t, err, "already holds a hub")
	if diff := cmp.Diff(before, fingerprint(t, hub)); diff != "" {
		t.Error(diff)
	}

	must(t, cutTo(150)(good))
	for file, want := range map[string]string{
		good:                                "damaged or cut short",
		filepath.Join(hub, recordFile):      "not a file that 'atoll backup' wrote",
		hub:                                 "not a regular file",
		writeBackup(t, Format+1, "/k", "v"): "use a newer release",
		// This one passes the checks, and fails while it is loaded.
		writeBackup(t, Format, "/k", strings.Repeat("x", 3<<20)): "nothing was restored",
	} {
		target := t.TempDir()
		_, err := Restore(t.Context(), file, target)
		wantError(t, err, want)
		if left := fingerprint(t, target); len(left) > 0 {
			t.Errorf("%s: left %v", want, left)
		}
	}
}

func TestARestoreThatWasKilledIsNotServedButCanBeRepeated(t *testing.T) {
	t.Parallel()
	path := stoppedHub(t, 3)
	file, _ := backUp(t, path)
	must(t, os.WriteFile(filepath.Join(path, recordFile), record{Format: Format, Unfinished: unfinishedRestore}.encode(), 0o600))
	wantRefused(t, path, nil, "run 'atoll restore' again")
	_, err := Restore(t.Context(), file, path)
	must(t, err)
	if kv, _ := open(t, path); len(contents(t, kv)) != 4 {
		t.Error("keys are missing")
	}
}
