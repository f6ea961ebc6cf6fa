package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

// lockSeconds is how long the lock outlives a hub that was killed.
const lockSeconds = 10

var errLocked = errors.New("another hub on this etcd already runs the sandbox, and only one can; leave out --sandbox here, or stop that hub")

// lock keeps other hubs on a shared etcd from running the same members, until the session ends.
func lock(ctx context.Context, etcd *clientv3.Client, prefix string) (*concurrency.Session, error) {
	lease, err := etcd.Grant(ctx, lockSeconds)
	if err != nil {
		return nil, fmt.Errorf("lock the sandbox: %w", err)
	}
	session, err := concurrency.NewSession(etcd, concurrency.WithLease(lease.ID), concurrency.WithTTL(lockSeconds))
	if err != nil {
		return nil, fmt.Errorf("lock the sandbox: %w", err)
	}
	limited, cancel := context.WithTimeoutCause(ctx, (lockSeconds+2)*time.Second, errLocked)
	defer cancel()
	if err := concurrency.NewMutex(session, prefix+lockKey).Lock(limited); err != nil {
		_ = session.Close() // else its lease expires
		if limited.Err() != nil {
			return nil, context.Cause(limited)
		}
		return nil, fmt.Errorf("lock the sandbox: %w", err)
	}
	return session, nil
}

func isLocked(ctx context.Context, kv clientv3.KV, prefix string) (bool, error) {
	holders, err := kv.Get(ctx, prefix+lockKey+"/", clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return false, fmt.Errorf("read the sandbox's lock: %w", err)
	}
	return holders.Count > 0, nil
}
