package datadir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/atoll-fleet/atoll/internal/atomicfile"
	"github.com/atoll-fleet/atoll/internal/backup"
	"github.com/atoll-fleet/atoll/internal/etcd"
)

const (
	// pageKeys bounds a page's memory, since a value may have 1.5 MiB.
	pageKeys = 200
	// pageTimeout is needed because etcd's client waits for a lost server without end.
	pageTimeout = time.Minute
)

// Backup writes the hub of a data directory to a file, as it was at one revision. The hub may be running.
func Backup(ctx context.Context, dir, file string) (backup.Summary, error) {
	r, err := readRecord(dir)
	if err != nil {
		return backup.Summary{}, err
	}
	if r.Format == 0 || r.Unfinished != "" {
		return backup.Summary{}, fmt.Errorf("%s holds no hub; name the --data-dir of 'atoll up'", dir)
	}
	if err := checkDestination(dir, file); err != nil {
		return backup.Summary{}, err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	store, release, err := reach(ctx, dir, r, abort)
	if err != nil {
		return backup.Summary{}, err
	}
	defer release()
	defer store.Close()
	ctx, cancel := store.Guard(ctx)
	defer cancel(nil)

	var summary backup.Summary
	if _, err = checkMark(ctx, store.Client(), dir, r); err == nil {
		err = atomicfile.Replace(file, func(w io.Writer) (err error) {
			summary, err = dump(ctx, store.Client(), r, w)
			return err
		})
	}
	if err != nil {
		return summary, fmt.Errorf("no backup was written: %w", cmp.Or(context.Cause(ctx), err))
	}
	return summary, nil
}

// checkDestination keeps a slip from replacing anything but an earlier backup.
func checkDestination(dir, file string) error {
	own, _ := os.Stat(dir)
	parent, err := filepath.Abs(file)
	for err == nil && parent != filepath.Dir(parent) {
		parent = filepath.Dir(parent)
		if info, err := os.Stat(parent); err == nil && os.SameFile(info, own) {
			return fmt.Errorf("%s is inside the data directory; keep backups elsewhere", file)
		}
	}
	info, err := os.Stat(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s %w; name the file to write", file, atomicfile.ErrNotRegular)
	case info.Size() > 0 && !backup.LooksLike(file):
		return fmt.Errorf("%s exists and is not a backup; name another file", file)
	}
	return nil
}

// reach finds the directory's etcd: the user's, the running hub's, or else one that it starts under the lock.
func reach(ctx context.Context, dir string, r record, abort context.CancelCauseFunc) (store *etcd.Store, release func(), err error) {
	if r.Etcd != nil {
		store, err = etcd.Connect(ctx, r.Etcd.Cluster)
		return store, func() {}, err
	}
	d, err := acquire(dir, "atoll backup")
	if locked, ok := errors.AsType[lockedError](err); ok {
		store, err = etcd.Attach(ctx, filepath.Join(dir, socketFile), func() { abort(errors.New("the hub stopped meanwhile; try again")) })
		if err != nil {
			return nil, nil, fmt.Errorf("%s is in use by %s, which does not answer: %w; try again once it has started or ended", dir, locked.holder, err)
		}
		return store, func() {}, nil
	} else if err != nil {
		return nil, nil, err
	}
	if err = checkOwner(dir); err == nil {
		// A hub that is over its quota needs a backup more than most.
		store, err = d.openStore(ctx, nil, etcd.Options{Existing: true, Quota: etcd.NoQuota})
	}
	if err != nil {
		d.Close()
		return nil, nil, err
	}
	return store, d.Close, nil
}

// dump leaves out the keys that expire, which are Events.
func dump(ctx context.Context, kv clientv3.KV, r record, w io.Writer) (backup.Summary, error) {
	prefix := r.prefix()
	var (
		out      *backup.Writer
		revision int64
	)
	for from := prefix + "/"; ; {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := kv.Get(pageCtx, from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix+"/")), clientv3.WithRev(revision), clientv3.WithLimit(pageKeys))
		cancel()
		if errors.Is(err, rpctypes.ErrCompacted) {
			return backup.Summary{}, errors.New("etcd dropped the revision while it was being read; try again")
		} else if err != nil {
			return backup.Summary{}, fmt.Errorf("read from etcd: %w", err)
		}
		if out == nil {
			revision = page.Header.Revision
			out, err = backup.NewWriter(w, backup.Header{Format: r.Format, Revision: revision, Time: time.Now().UTC().Truncate(time.Second), Port: r.Port})
			if err != nil {
				return backup.Summary{}, err
			}
		}
		for _, entry := range page.Kvs {
			from = string(entry.Key) + "\x00"
			if entry.Lease != 0 {
				continue
			}
			if err := out.Add(entry.Key[len(prefix):], entry.Value); err != nil {
				return backup.Summary{}, err
			}
		}
		if !page.More {
			return out.Close()
		}
	}
}
