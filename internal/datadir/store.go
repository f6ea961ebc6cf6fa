package datadir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/atoll-fleet/atoll/internal/etcd"
)

// Store opens the directory's etcd: the user's if external is set, and otherwise its own.
func (d *Dir) Store(ctx context.Context, external *External, options etcd.Options) (*etcd.Store, error) {
	next := d.record
	if next.Format == 0 || next.Unfinished != "" {
		if err := d.begin(record{Format: Format, Port: next.Port, Unfinished: unfinishedUp}); err != nil {
			return nil, err
		}
		next = d.record
	} else if err := d.checkSameStorage(external); err != nil {
		return nil, err
	}
	next.Etcd = external
	options.Existing = next.Unfinished == ""
	store, err := d.openStore(ctx, external, options)
	if err != nil {
		return nil, err
	}
	ctx, cancel := store.Guard(ctx)
	defer cancel(nil)
	next.ID, err = d.identify(ctx, store.Client(), next)
	next.Unfinished = ""
	if err == nil && string(next.encode()) != string(d.record.encode()) {
		err = d.save(next)
	}
	if err != nil {
		store.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if external == nil {
		if err := store.Share(d.file(socketFile)); err != nil {
			options.Log.Error(err, "'atoll backup' will work only while this hub is stopped")
		}
	}
	return store, nil
}

// begin records that the directory is being made, and clears away an earlier attempt.
func (d *Dir) begin(r record) error {
	if err := d.save(r); err != nil {
		return err
	}
	return os.RemoveAll(d.file(etcdFolder))
}

func (d *Dir) checkSameStorage(external *External) error {
	switch had := d.record.Etcd; {
	case had == nil && external != nil:
		return fmt.Errorf("%s holds a hub with an etcd of its own; leave out --etcd-servers, or name a new --data-dir", d.path)
	case had != nil && external == nil:
		return fmt.Errorf("the hub of %s keeps its data in the etcd at %s; pass --etcd-servers, or name a new --data-dir", d.path, strings.Join(had.Servers, ","))
	case had != nil && had.Prefix != external.Prefix:
		return fmt.Errorf("the hub of %s keeps its data under %s; pass that as --etcd-prefix, or name a new --data-dir", d.path, had.Prefix)
	}
	return nil
}

func (d *Dir) openStore(ctx context.Context, external *External, options etcd.Options) (*etcd.Store, error) {
	if external != nil {
		return etcd.Connect(ctx, external.Cluster)
	}
	store, err := etcd.Start(ctx, d.file(etcdFolder), options)
	if _, damaged := errors.AsType[*etcd.DamageError](err); damaged {
		return nil, fmt.Errorf("%w; nothing was changed: keep this directory, and use 'atoll restore' with a new one", err)
	}
	return store, err
}

// Prefix starts all of the hub's keys.
func (d *Dir) Prefix() string { return d.record.prefix() }

func (r record) prefix() string {
	if r.Etcd != nil {
		return r.Etcd.Prefix
	}
	return DefaultPrefix
}

// markKey, under the prefix, holds a record with the format and the ID.
const markKey = "/format"

// identify returns the ID of the data in etcd. A new directory marks an empty prefix as its own,
// by a transaction, since several hubs may start at once.
func (d *Dir) identify(ctx context.Context, kv clientv3.KV, r record) (string, error) {
	if r.Unfinished != "" {
		if err := checkOutermost(ctx, kv, r.prefix()); err != nil {
			return "", err
		}
		mark := record{Format: Format, ID: uuid.NewString()}
		_, err := kv.Txn(ctx).
			If(clientv3.Compare(clientv3.CreateRevision(r.prefix()+"/"), "=", 0).WithPrefix()).
			Then(clientv3.OpPut(r.prefix()+markKey, string(mark.encode()))).Commit()
		if err != nil {
			return "", fmt.Errorf("write to etcd: %w", err)
		}
	}
	return checkMark(ctx, kv, d.path, r)
}

// checkOutermost keeps a hub out of another's prefix, whose backups would carry off its private keys and Secrets.
func checkOutermost(ctx context.Context, kv clientv3.KV, prefix string) error {
	for outer := path.Dir(prefix); len(outer) > 1; outer = path.Dir(outer) {
		found, err := kv.Get(ctx, outer+markKey, clientv3.WithCountOnly())
		if err != nil {
			return fmt.Errorf("read from etcd: %w", err)
		}
		if found.Count > 0 {
			return fmt.Errorf("the prefix %s lies inside %s, which is another hub's; choose an --etcd-prefix beside it, such as %[2]s-2", prefix, outer)
		}
	}
	return nil
}

func checkMark(ctx context.Context, kv clientv3.KV, dir string, r record) (id string, err error) {
	where, remedy := "the etcd in "+dir, "use 'atoll restore' with a new directory"
	if r.Etcd != nil {
		where = fmt.Sprintf("the prefix %s of the etcd at %s", r.prefix(), strings.Join(r.Etcd.Servers, ","))
		remedy = "check --etcd-servers and --etcd-prefix, or name a new --data-dir"
	}
	found, err := kv.Get(ctx, r.prefix()+markKey)
	switch {
	case err != nil:
		return "", fmt.Errorf("read from etcd: %w", err)
	case len(found.Kvs) == 0 && r.Unfinished != "":
		return "", fmt.Errorf("%s holds keys that are not Atoll's; choose another --etcd-prefix", where)
	case len(found.Kvs) == 0:
		return "", fmt.Errorf("%s holds no hub, though %s had one; nothing was changed: %s", where, dir, remedy)
	}
	mark, err := parseRecord(where, found.Kvs[0].Value)
	if _, newer := errors.AsType[newerError](err); newer {
		return "", err
	} else if err != nil {
		return "", fmt.Errorf("the key %s in %s is damaged: %w; %s", found.Kvs[0].Key, where, err, remedy)
	}
	if r.ID != "" && r.ID != mark.ID {
		return "", fmt.Errorf("%s holds another hub than the one that %s was made for; nothing was changed: %s", where, dir, remedy)
	}
	return mark.ID, nil
}
