package datadir

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/atoll-fleet/atoll/internal/etcd"
)

const (
	dbFile   = "etcd/member/snap/db"
	walFile  = "etcd/member/wal/0000000000000000-0000000000000000.wal"
	sealFile = "etcd/db.crc32c"
)

func edit(change func([]byte) []byte) func(string) error {
	return func(path string) error {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, change(content), 0o600)
	}
}

func cutTo(size int64) func(string) error {
	return func(path string) error { return os.Truncate(path, size) }
}

// garble overwrites up to size bytes with seeded noise.
func garble(from, size int) func(string) error {
	return edit(func(content []byte) []byte {
		_, _ = rand.NewChaCha8([32]byte{byte(from), byte(from >> 8)}).Read(content[from:min(from+size, len(content))])
		return content
	})
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "data")
	must(t, os.CopyFS(path, os.DirFS(dir)))
	return path
}

// crashed has no seal, as after a kill, so that only the checks of structure are left.
// Its log is cut to a little more than is written, to keep copies cheap.
func crashed(t *testing.T, keys int) string {
	t.Helper()
	path := stoppedHub(t, keys)
	must(t, os.Remove(filepath.Join(path, sealFile)))
	must(t, os.Truncate(filepath.Join(path, walFile), 1<<20))
	return path
}

func TestDamageIsRefusedAndLeftAsItIs(t *testing.T) {
	t.Parallel()
	original := crashed(t, 1100) // enough for the log to have a snapshot
	if kv, _ := open(t, copyOf(t, original)); len(contents(t, kv)) != 1101 {
		t.Fatal("the undamaged directory lacks keys")
	}
	early, err := os.ReadFile(filepath.Join(stoppedHub(t, 1), dbFile))
	must(t, err)
	page := os.Getpagesize()
	for name, c := range map[string]struct {
		file   string
		damage func(string) error
	}{
		"no etcd folder":          {"etcd", os.RemoveAll},
		"no member folder":        {"etcd/member", os.RemoveAll},
		"no database":             {dbFile, os.Remove},
		"empty database":          {dbFile, cutTo(0)},
		"database cut in a page":  {dbFile, cutTo(100)},
		"database cut short":      {dbFile, cutTo(int64(6 * page))},
		"database's head garbled": {dbFile, garble(0, 2*page)},
		"database's body garbled": {dbFile, garble(2*page, 1<<30)},
		"database from long ago":  {dbFile, edit(func([]byte) []byte { return early })},
		"no log folder":           {"etcd/member/wal", os.RemoveAll},
		"no log":                  {walFile, os.Remove},
		"empty log":               {walFile, cutTo(0)},
		"log cut short":           {walFile, cutTo(50000)},
		"log's head garbled":      {walFile, garble(0, 64)},
		"log's middle garbled":    {walFile, garble(50000, 1000)},
		"log's middle zeroed":     {walFile, edit(func(log []byte) []byte { clear(log[49152:53248]); return log })},
		"no format file":          {recordFile, os.Remove},
		"empty format file":       {recordFile, cutTo(0)},
		"format file cut short":   {recordFile, cutTo(20)},
		"format file garbled":     {recordFile, garble(0, 30)},
		"format file of another":  {recordFile, edit(func([]byte) []byte { return []byte("{}") })},
	} {
		t.Run(name, func(t *testing.T) {
			path := copyOf(t, original)
			must(t, c.damage(filepath.Join(path, c.file)))
			wantRefused(t, path, nil, path, "is damaged", "nothing was changed", "atoll restore")
		})
	}
}

// A page that is garbled after a crash may be a free one, so a start may succeed. It must never crash.
func TestGarbledPagesNeverCrashTheProcess(t *testing.T) {
	t.Parallel()
	original := crashed(t, 100)
	random, page, refused := rand.New(rand.NewPCG(1, 1)), os.Getpagesize(), 0
	db, err := os.ReadFile(filepath.Join(original, dbFile))
	must(t, err)
	for from := 0; from < len(bytes.TrimRight(db, "\x00")); from += page {
		path := copyOf(t, original)
		must(t, garble(from+random.IntN(64), 1+random.IntN(32))(filepath.Join(path, dbFile))) // where a page says what it holds
		_, stop, err := tryOpen(t, path, nil)
		if _, damaged := errors.AsType[*etcd.DamageError](err); damaged {
			refused++
			continue
		}
		must(t, err)
		stop()
	}
	if refused == 0 {
		t.Error("no damage was found")
	}
}

func TestAChangedValueIsFoundAfterACleanStop(t *testing.T) {
	t.Parallel()
	path := stoppedHub(t, 1)
	must(t, edit(func(db []byte) []byte { return bytes.ReplaceAll(db, []byte("valuevalue"), []byte("valuevalve")) })(filepath.Join(path, dbFile)))
	wantRefused(t, path, nil, "has changed since the hub stopped")
}

func TestATornLastRecordIsNoDamage(t *testing.T) {
	t.Parallel()
	path := crashed(t, 10)
	must(t, edit(func(log []byte) []byte {
		end := (len(bytes.TrimRight(log, "\x00")) + 7) / 8 * 8
		return slices.Concat(log[:end], []byte{0, 16, 0, 0, 0, 0, 0, 0}, []byte("half of a record"), make([]byte, 8192))
	})(filepath.Join(path, walFile)))
	if kv, _ := open(t, path); len(contents(t, kv)) != 11 {
		t.Error("keys were lost")
	}
}

func TestTheRemedyForALostFormatFileWorks(t *testing.T) {
	t.Parallel()
	path := stoppedHub(t, 10)
	must(t, os.WriteFile(filepath.Join(path, recordFile), []byte(`{"format": 1}`), 0o600))
	if kv, _ := open(t, path); len(contents(t, kv)) != 11 {
		t.Error("keys were lost")
	}
}
