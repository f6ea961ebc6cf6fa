package etcd

import (
	"errors"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
)

// Advance makes the stopped etcd in dir go on from a later revision, and treat all
// before it as compacted. It works because etcd never starts below its last compaction.
func Advance(dir string, revision int64) error {
	if err := unseal(dir); err != nil {
		return err
	}
	db, err := bolt.Open(datadir.ToBackendFileName(dir), 0o600, &bolt.Options{NoFreelistSync: true})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		meta, value := tx.Bucket(schema.Meta.Name()), mvcc.RevToBytes(mvcc.Revision{Main: revision}, mvcc.NewRevBytes())
		return errors.Join(meta.Put(schema.ScheduledCompactKeyName, value), meta.Put(schema.FinishedCompactKeyName, value))
	})
	return errors.Join(err, db.Close())
}
