package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	alarmInterval = time.Second
	// defragPause spaces out defragmentations, during which all requests wait.
	defragPause = 5 * time.Minute
	mebibyte    = 1 << 20
)

// ErrQuota means that the live data, without any history, fills the quota.
var ErrQuota = errors.New("the hub's data fills its quota")

// worthDefragmenting tells whether a database of the given size would shrink by half, and by enough to matter.
func worthDefragmenting(size, inUse, quota int64) bool {
	return size-inUse > max(inUse, min(64*mebibyte, quota/4))
}

// keepUp returns free space to the disk, and ends the alarm with which etcd refuses writes at its quota.
// Ordinary compaction is the API servers' job, as they must know of it.
func (s *Store) keepUp(ctx context.Context) {
	etcd, options := s.server.etcd.Server, s.server.options
	var (
		stuckAt    int64 // the revision at which reclaiming last failed
		nextDefrag time.Time
	)
	ticker := time.NewTicker(alarmInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var err error
		rested := time.Now().After(nextDefrag)
		switch revision := etcd.KV().Rev(); {
		case s.server.isFull():
			if revision == stuckAt && !rested {
				continue // nothing was deleted since
			}
			if err = s.reclaim(ctx); err != nil {
				stuckAt = revision
			}
		case rested && worthDefragmenting(etcd.Backend().Size(), etcd.Backend().SizeInUse(), options.Quota):
			err = etcd.Defragment()
		default:
			continue
		}
		nextDefrag = time.Now().Add(defragPause)
		if err != nil && ctx.Err() == nil {
			options.Log.Error(err, "Cannot reclaim space", "dir", s.server.dir)
		}
	}
}

func (s *server) isFull() bool {
	return slices.ContainsFunc(s.etcd.Server.Alarms(), func(alarm *etcdserverpb.AlarmMember) bool {
		return alarm.Alarm == etcdserverpb.AlarmType_NOSPACE
	})
}

// reclaim drops all history, shrinks the database and, if that made room, lets writes in again.
func (s *Store) reclaim(ctx context.Context) error {
	etcd, quota := s.server.etcd.Server, s.server.options.Quota
	if _, err := s.client.Compact(ctx, etcd.KV().Rev(), clientv3.WithCompactPhysical()); err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
		return fmt.Errorf("compact the database: %w", err)
	}
	if _, err := s.client.Defragment(ctx, s.transport.ServerList[0]); err != nil {
		return fmt.Errorf("defragment the database: %w; check that the disk has room for a copy of it", err)
	}
	size := etcd.Backend().Size()
	if size > quota/10*9 {
		return fmt.Errorf("%w (%d of %d MiB), so it takes no writes but deletions; start it with a larger --etcd-quota", ErrQuota, size/mebibyte, quota/mebibyte)
	}
	alarm := &clientv3.AlarmMember{MemberID: uint64(etcd.MemberID()), Alarm: etcdserverpb.AlarmType_NOSPACE}
	if _, err := s.client.AlarmDisarm(ctx, alarm); err != nil {
		return fmt.Errorf("end etcd's alarm: %w", err)
	}
	s.server.options.Log.Info("The database had reached its quota, and takes writes again now that its history is dropped",
		"usedMiB", size/mebibyte, "quotaMiB", quota/mebibyte)
	return nil
}
