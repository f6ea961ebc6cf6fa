package etcd

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
)

// DamageError means that etcd was not started, because its files are not as it left them.
type DamageError struct {
	Path  string
	Cause error
}

func (e *DamageError) Error() string { return fmt.Sprintf("%s is damaged: %v", e.Path, e.Cause) }
func (e *DamageError) Unwrap() error { return e.Cause }

// verify reads all of etcd's files and changes none. On damaged ones etcd itself
// panics on goroutines that nobody can recover, deletes files, or starts empty.
func verify(dir string) error {
	db, log := datadir.ToBackendFileName(dir), datadir.ToWALDir(dir)
	var applied uint64
	err := inspect(db, func() (err error) {
		applied, err = verifyDatabase(db)
		return err
	})
	if err == nil {
		err = inspect(log, func() error { return verifyLog(log, applied) })
	}
	if err == nil {
		err = inspect(db, func() error { return checkSeal(dir) })
	}
	return err
}

// inspect turns a check's error, panic or memory fault into a DamageError.
func inspect(path string, check func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = &DamageError{path, fmt.Errorf("%v", cause)}
		}
	}()
	switch err := check(); {
	case err == nil, errors.Is(err, fs.ErrPermission):
		return err
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("another program has %s open; stop it first", path)
	case errors.Is(err, fs.ErrNotExist):
		return &DamageError{path, errors.New("it is missing")}
	default:
		return &DamageError{path, err}
	}
}

// verifyDatabase returns the index of the last log entry that the database holds.
func verifyDatabase(path string) (applied uint64, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	if info.Size() == 0 {
		return 0, errors.New("it is empty")
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return 0, err
	}
	defer db.Close() //nolint:errcheck // only read
	err = db.View(func(tx *bolt.Tx) error {
		if info.Size() < tx.Size() {
			return fmt.Errorf("it has %d of its %d bytes", info.Size(), tx.Size())
		}
		meta := tx.Bucket(schema.Meta.Name())
		if meta == nil || tx.Bucket(schema.Key.Name()) == nil {
			return errors.New("it is not an etcd database")
		}
		if index := meta.Get(schema.MetaConsistentIndexKeyName); index != nil {
			applied = binary.BigEndian.Uint64(index)
		}
		// Check would crash on the pages that this walk survives, so it comes second.
		if err := tx.ForEach(walkBucket); err != nil {
			return err
		}
		if stats := tx.Cursor().Bucket().Stats(); int64(stats.BranchAlloc+stats.LeafAlloc) > tx.Size() {
			return errors.New("its pages are larger than itself") // and Check would list each of them in memory
		}
		var first error
		for err := range tx.Check() {
			if first == nil {
				first = err
			}
		}
		return first
	})
	return applied, err
}

func walkBucket(name []byte, bucket *bolt.Bucket) error {
	holdsObjects := bytes.Equal(name, schema.Key.Name())
	var previous []byte
	var record mvccpb.KeyValue
	return bucket.ForEach(func(key, value []byte) error {
		if bytes.Compare(previous, key) >= 0 || !bytes.Equal(bucket.Get(key), value) {
			return errors.New("its keys are out of order")
		}
		previous = key
		if holdsObjects {
			return proto.Unmarshal(value, &record)
		}
		return nil
	})
}

// verifyLog checks the records' checksums, and that the log and the database meet.
// A torn last record is what a crash leaves, and was never acknowledged.
func verifyLog(dir string, applied uint64) error {
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil {
		return err
	}
	if len(snapshots) == 0 {
		return errors.New("the log has no beginning")
	}
	start := snapshots[len(snapshots)-1]
	log, err := wal.OpenForRead(zap.NewNop(), dir, start)
	if err != nil {
		return err
	}
	defer log.Close() //nolint:errcheck // only read
	_, state, entries, err := log.ReadAll()
	if err != nil {
		return err
	}
	if end, needed := start.GetIndex()+uint64(len(entries)), max(applied, state.GetCommit()); end < needed {
		return fmt.Errorf("the log ends at entry %d of at least %d", end, needed)
	}
	if applied < start.GetIndex() {
		return fmt.Errorf("the log starts at entry %d, but the database ends at %d", start.GetIndex(), applied)
	}
	return nil
}
