package etcd

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

const smallQuota = 4 * mebibyte

func start(t *testing.T, dir string, quota int64) *Store {
	t.Helper()
	store, err := Start(t.Context(), dir, Options{NoSync: true, Quota: quota})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store
}

// fill writes until etcd refuses, and returns how many writes it took.
func fill(t *testing.T, store *Store, key func(int) string) int {
	t.Helper()
	for i := range 1000 {
		_, err := store.Client().Put(t.Context(), key(i), strings.Repeat("x", 100<<10))
		if errors.Is(err, rpctypes.ErrNoSpace) {
			return i
		} else if err != nil {
			t.Fatal(err)
		}
		store.server.etcd.Server.Backend().ForceCommit() // the quota counts only what is committed
	}
	t.Fatal("the quota was never reached")
	return 0
}

// fillForGood writes new keys until defragmenting no longer helps.
func fillForGood(t *testing.T, store *Store) (written int) {
	t.Helper()
	for range 20 {
		written += fill(t, store, func(i int) string { return fmt.Sprint("/key", written+i) })
		if err := store.reclaim(t.Context()); errors.Is(err, ErrQuota) {
			return written
		} else if err != nil {
			t.Fatal(err)
		}
	}
	t.Fatal("the quota never stayed full")
	return 0
}

func count(t *testing.T, store *Store) int {
	t.Helper()
	found, err := store.Client().Get(t.Context(), "/", clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		t.Fatal(err)
	}
	return int(found.Count)
}

func awaitWrites(t *testing.T, store *Store) {
	t.Helper()
	testenv.Eventually(t, func() error {
		_, err := store.Client().Put(t.Context(), "/after", "v")
		return err
	})
}

func TestHistoryThatFillsTheQuotaIsDropped(t *testing.T) {
	t.Parallel()
	store := start(t, t.TempDir(), smallQuota)
	fill(t, store, func(int) string { return "/one" })
	awaitWrites(t, store)
	if size := store.server.etcd.Server.Backend().Size(); size > smallQuota/4 || count(t, store) != 2 {
		t.Errorf("the database has %d bytes and %d keys, want a small one with 2", size, count(t, store))
	}
}

func TestDeletingMakesRoomInAFullQuota(t *testing.T) {
	t.Parallel()
	store := start(t, t.TempDir(), smallQuota)
	fillForGood(t, store)
	if _, err := store.Client().Delete(t.Context(), "/key", clientv3.WithPrefix()); err != nil {
		t.Fatal(err)
	}
	awaitWrites(t, store)
}

func TestALargerQuotaEndsTheAlarmAtStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	store := start(t, dir, smallQuota)
	written := fillForGood(t, store)
	store.Close()
	if _, err := Start(t.Context(), dir, Options{NoSync: true, Quota: smallQuota}); !errors.Is(err, ErrQuota) {
		t.Fatalf("got %v, want ErrQuota", err)
	}
	store = start(t, dir, 2*smallQuota)
	if got := count(t, store); got < written {
		t.Errorf("%d of %d keys are left", got, written)
	}
	if _, err := store.Client().Put(t.Context(), "/after", "v"); err != nil {
		t.Error(err)
	}
}

func TestCompactedSpaceReturnsToTheDisk(t *testing.T) {
	t.Parallel()
	store := start(t, t.TempDir(), 4*smallQuota)
	var revision int64
	for range 60 {
		put, err := store.Client().Put(t.Context(), "/one", strings.Repeat("x", 100<<10))
		if err != nil {
			t.Fatal(err)
		}
		revision = put.Header.Revision
	}
	if _, err := store.Client().Compact(t.Context(), revision, clientv3.WithCompactPhysical()); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, func() error {
		store.server.etcd.Server.Backend().ForceCommit()
		_, err := store.Client().Put(t.Context(), "/small", "v") // freed pages count from a later commit on
		if size := store.server.etcd.Server.Backend().Size(); size > 2*mebibyte {
			return fmt.Errorf("the database has %d bytes", size)
		}
		return err
	})
}

func TestClusterValidate(t *testing.T) {
	for want, cluster := range map[string]Cluster{
		"":               {Servers: []string{"https://a:2379", "https://[::1]:2379"}, CAFile: "ca", CertFile: "c", KeyFile: "k"},
		"go together":    {Servers: []string{"https://a:2379"}, CertFile: "c"},
		`not "a:2379"`:   {Servers: []string{"a:2379"}},
		"HOST:PORT":      {Servers: []string{"https://a"}},
		"write https":    {Servers: []string{"http://a:2379"}, CAFile: "ca"},
		"http and https": {Servers: []string{"https://a:2379", "http://b:2379"}},
	} {
		if err := cluster.Validate(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", cluster, err, want)
		}
	}
}
