package datadir

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/atoll-fleet/atoll/internal/backup"
	"github.com/atoll-fleet/atoll/internal/etcd"
)

// A transaction stays within etcd's limits of 128 operations and 1.5 MiB.
const (
	batchKeys  = 100
	batchBytes = 1 << 20
)

// Restore makes a new data directory, with an etcd of its own, from a backup.
func Restore(ctx context.Context, file, dir string) (backup.Summary, error) {
	info, err := os.Stat(file)
	if err != nil {
		return backup.Summary{}, err
	}
	if !info.Mode().IsRegular() {
		return backup.Summary{}, fmt.Errorf("%s is not a regular file; name the backup", file)
	}
	opened, err := os.Open(file)
	if err != nil {
		return backup.Summary{}, err
	}
	defer opened.Close() //nolint:errcheck // only read
	source := io.NewSectionReader(opened, 0, info.Size())
	summary, err := backup.Read(source, func(_, _ []byte) error { return context.Cause(ctx) })
	if err != nil {
		return summary, fmt.Errorf("%s: %w", file, err)
	}
	if summary.Format > Format {
		return summary, newerError{file, summary.Format}
	}

	// Looking first leaves a hub's directory untouched; looking again under the lock settles a race.
	if r, err := readRecord(dir); err != nil || r.holdsHub() {
		return summary, cmp.Or(err, occupied(dir))
	}
	d, err := acquire(dir, "atoll restore")
	if err != nil {
		return summary, err
	}
	defer d.Close()
	if d.record.holdsHub() {
		return summary, occupied(dir)
	}
	if err := d.fill(ctx, source, summary.Header); err != nil {
		// The record goes last, since it is what marks the rest as unfinished.
		if os.RemoveAll(d.file(etcdFolder)) == nil {
			_ = os.Remove(d.file(recordFile)) // if it stays, it still says so
		}
		return summary, fmt.Errorf("nothing was restored: %w", err)
	}
	return summary, nil
}

func (r record) holdsHub() bool { return r.Format != 0 && r.Unfinished == "" }

func occupied(dir string) error {
	return fmt.Errorf("%s already holds a hub, which a restore never overwrites; name a new directory, or move this one away", dir)
}

// restoredRevision lies beyond all that clients can have seen: from the hub after the backup was made, and
// from earlier restores of the same backup. No hub writes once a microsecond, so the clock outruns both.
func restoredRevision(backedUp int64, now time.Time) int64 {
	return max(backedUp+1_000_000_000, now.UnixMicro())
}

func (d *Dir) fill(ctx context.Context, source *io.SectionReader, header backup.Header) error {
	r := record{Format: header.Format, Port: header.Port, Unfinished: unfinishedRestore}
	if err := d.begin(r); err != nil {
		return err
	}
	// The revision moves first, so that every object gets a new resourceVersion.
	err := d.withOwnEtcd(ctx, func(context.Context, clientv3.KV) error { return nil })
	if err != nil {
		return err
	}
	if err := etcd.Advance(d.file(etcdFolder), restoredRevision(header.Revision, time.Now())); err != nil {
		return err
	}
	r.Unfinished = ""
	err = d.withOwnEtcd(ctx, func(ctx context.Context, kv clientv3.KV) (err error) {
		if err = load(ctx, kv, source); err == nil {
			r.ID, err = checkMark(ctx, kv, d.path, r)
		}
		return err
	})
	if err != nil {
		return err
	}
	return d.save(r)
}

func (d *Dir) withOwnEtcd(ctx context.Context, use func(context.Context, clientv3.KV) error) error {
	store, err := etcd.Start(ctx, d.file(etcdFolder), etcd.Options{Quota: etcd.NoQuota})
	if err != nil {
		return err
	}
	ctx, cancel := store.Guard(ctx)
	defer cancel(nil)
	err = use(ctx, store.Client())
	store.Close()
	return cmp.Or(store.Err(), context.Cause(ctx), err)
}

func load(ctx context.Context, kv clientv3.KV, source *io.SectionReader) error {
	var (
		batch []clientv3.Op
		size  int
	)
	flush := func() error {
		_, err := kv.Txn(ctx).Then(batch...).Commit()
		batch, size = nil, 0
		return err
	}
	_, err := backup.Read(source, func(key, value []byte) (err error) {
		if len(batch) == batchKeys || size+len(key)+len(value) > batchBytes {
			err = flush()
		}
		batch, size = append(batch, clientv3.OpPut(DefaultPrefix+string(key), string(value))), size+len(key)+len(value)
		return err
	})
	if err != nil {
		return err
	}
	return flush()
}
