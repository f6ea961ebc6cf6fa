package etcd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/atoll-fleet/atoll/internal/inmemory"
)

const (
	// DefaultQuota is how large the database may grow, in bytes.
	DefaultQuota = 2 << 30
	// NoQuota is for an etcd that is only filled or read. It leaves an alarm as it is.
	NoQuota = -1
)

// Options adjust an embedded etcd. The zero value suits a real hub.
type Options struct {
	// Existing makes missing data an error, where etcd would start empty.
	Existing bool
	// Quota defaults to DefaultQuota.
	Quota int64
	// NoSync skips fsync, for data that need not outlive the process.
	NoSync bool
	Log    logr.Logger
}

type server struct {
	dir     string
	options Options
	etcd    *embed.Etcd
	grpc    *grpc.Server
	// failure ends when etcd gives up. Some of its goroutines are then parked for good.
	failure context.Context
	fail    context.CancelCauseFunc

	stopUpkeep context.CancelFunc
	upkeep     sync.WaitGroup
}

// shrinkSegments keeps an empty hub from reserving 128 MB of disk. The size is no part of the format.
var shrinkSegments sync.Once

// Start runs an etcd on the data in dir, which it creates if need be, and returns when it serves.
// Damaged data is left as it is, and gives a *DamageError. ctx limits only the start: the etcd runs until Close.
func Start(ctx context.Context, dir string, options Options) (*Store, error) {
	shrinkSegments.Do(func() { wal.SegmentSizeBytes = 16 << 20 })
	if _, err := os.Stat(datadir.ToMemberDir(dir)); err == nil || options.Existing {
		if err := verify(dir); err != nil {
			return nil, err
		}
		if err := unseal(dir); err != nil {
			return nil, err
		}
	}
	options.Quota = cmp.Or(options.Quota, DefaultQuota)
	s := &server{dir: dir, options: options}
	s.failure, s.fail = context.WithCancelCause(context.Background())
	if err := s.launch(ctx); err != nil {
		return nil, err
	}

	// Without the policy, the server drops the API servers' connections for pinging too often.
	s.grpc = v3rpc.Server(s.etcd.Server, nil, nil,
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}))
	pipe := inmemory.Listen(inmemory.Pipe)
	go func() { _ = s.grpc.Serve(pipe) }() // it returns when stopped
	var running context.Context
	running, s.stopUpkeep = context.WithCancel(s.failure)
	store, err := dialed(pipe.Dial)
	if err != nil {
		s.stop()
		return nil, fmt.Errorf("connect to the embedded etcd: %w", err)
	}
	store.server = s

	ctx, cancel := store.Guard(ctx)
	defer cancel(nil)
	// The read returns once the log is replayed, and with it any alarm.
	if _, err = store.client.Get(ctx, "/"); err == nil && options.Quota != NoQuota && s.isFull() {
		err = store.reclaim(ctx)
	}
	if err != nil {
		store.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if options.Quota != NoQuota {
		s.upkeep.Go(func() { store.keepUp(running) })
	}
	return store, nil
}

func (s *server) config() *embed.Config {
	cfg := embed.NewConfig()
	cfg.Dir = s.dir
	cfg.ListenClientUrls, cfg.ListenPeerUrls = nil, nil
	cfg.TickMs, cfg.ElectionMs = 20, 100 // a restart waits for one election
	cfg.QuotaBackendBytes = s.options.Quota
	cfg.UnsafeNoFsync = s.options.NoSync
	cfg.WatchProgressNotifyInterval = time.Minute // wakes every watcher; it need only outpace compaction
	// Raft keeps these entries in memory, for followers that this etcd never has.
	cfg.SnapshotCount, cfg.SnapshotCatchUpEntries = 1000, 100
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(newLogger(s.options.Log, s.giveUp))
	return cfg
}

// launch starts etcd on a goroutine of its own, which a failure may park.
func (s *server) launch(ctx context.Context) error {
	launched := make(chan *embed.Etcd, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				s.giveUp(fmt.Errorf("%v", cause))
			}
		}()
		e, err := embed.StartEtcd(s.config())
		if err != nil {
			s.giveUp(err)
			return
		}
		launched <- e
	}()
	select {
	case s.etcd = <-launched:
	case <-s.failure.Done():
		return context.Cause(s.failure)
	}
	select {
	case <-s.etcd.Server.ReadyNotify():
		return nil
	case <-s.failure.Done():
		return context.Cause(s.failure)
	case <-ctx.Done():
		s.unlessFailed(s.etcd.Close)
		return context.Cause(ctx)
	}
}

func (s *server) giveUp(cause error) {
	s.fail(fmt.Errorf("etcd cannot go on in %s: %w; every acknowledged write is kept: "+
		"check that the disk has free space and can be written, then try again", s.dir, cause))
}

func (s *server) stop() {
	s.stopUpkeep()
	s.unlessFailed(func() {
		s.upkeep.Wait()
		s.grpc.Stop()
		s.etcd.Close()
		if err := seal(s.dir); err != nil {
			s.options.Log.V(1).Info("The next start will check the data without a checksum", "cause", err)
		}
	})
}

// unlessFailed waits for work, but not beyond a failure, whose parked goroutines may hold locks that work needs.
func (s *server) unlessFailed(work func()) {
	if s.failure.Err() != nil {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-s.failure.Done():
	}
}
