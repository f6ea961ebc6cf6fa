package auth

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/atoll-fleet/atoll/internal/apiserver/auth/keys"
)

const (
	// checkEvery is short because timers stand still while a machine sleeps, and certificates do not.
	checkEvery  = time.Minute
	etcdTimeout = 30 * time.Second
)

// keepCurrent renews certificates, and follows what other servers on the same etcd do to them.
func (a *Authority) keepCurrent(ctx context.Context) {
	ticker := a.options.Clock.NewTicker(checkEvery)
	defer ticker.Stop()
	watch := func() clientv3.WatchChan {
		return a.etcd.Watch(ctx, a.key, clientv3.WithRev(a.state.Load().revision+1))
	}
	for changes := watch(); ; {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-ticker.C():
			if err = a.renew(ctx, false); changes == nil {
				changes = watch()
			}
		case answer, open := <-changes:
			if !open {
				changes = nil
			}
			// Only the ticker renews, so that servers whose clocks disagree cannot keep each other writing.
			for _, event := range answer.Events {
				if event.Type == clientv3.EventTypePut && event.Kv.ModRevision > a.state.Load().revision {
					var set keys.Set
					if set, err = a.decode(event.Kv.Value); err == nil {
						err = a.use(set, event.Kv.ModRevision)
					}
				}
			}
		}
		if err != nil && ctx.Err() == nil {
			a.options.Log.Error(err, "Cannot keep the certificates current; will retry")
		}
	}
}

// renew brings the stored keys up to date and uses them. Of servers that write at once one wins, and the others read again.
func (a *Authority) renew(ctx context.Context, revokeAdmin bool) error {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	for {
		stored, err := a.etcd.Get(ctx, a.key)
		if err != nil {
			return fmt.Errorf("read the keys at %s in etcd: %w", a.key, err)
		}
		var record []byte
		var written int64
		if len(stored.Kvs) > 0 {
			record, written = stored.Kvs[0].Value, stored.Kvs[0].ModRevision
		}
		set, changed, err := a.next(record, written != 0, revokeAdmin)
		if err != nil {
			return err
		}
		if !changed {
			return a.use(set, stored.Header.Revision)
		}
		if record, err = set.Encode(); err != nil {
			return err
		}
		answer, err := a.etcd.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(a.key), "=", written)).Then(clientv3.OpPut(a.key, string(record))).Commit()
		if err != nil {
			return fmt.Errorf("write the keys at %s in etcd: %w", a.key, err)
		}
		if answer.Succeeded {
			return a.use(set, answer.Header.Revision)
		}
	}
}

// next returns what should be stored in place of record.
func (a *Authority) next(record []byte, exists, revokeAdmin bool) (set keys.Set, changed bool, err error) {
	now := a.options.Clock.Now()
	if !exists {
		if a.state.Load() != nil {
			return set, false, fmt.Errorf("the keys at %s have gone from etcd; restore a backup, or restart to make new ones", a.key)
		}
		set, err = keys.New(now)
		return set, true, err
	}
	if set, err = a.decode(record); err != nil {
		return set, false, err
	}
	if set, changed, err = set.Renew(now); err != nil || !revokeAdmin {
		return set, changed, err
	}
	set, err = set.RevokeAdmin(now)
	return set, true, err
}

func (a *Authority) decode(record []byte) (keys.Set, error) {
	set, err := keys.Decode(record)
	switch {
	case errors.Is(err, keys.ErrNewerFormat):
		return set, fmt.Errorf("the keys at %s in etcd were %w; run that release", a.key, err)
	case err != nil:
		return set, fmt.Errorf("the keys at %s in etcd are damaged: %w; restore a backup", a.key, err)
	}
	return set, nil
}

// use serves with set, which was current at etcd's revision.
func (a *Authority) use(set keys.Set, revision int64) (err error) {
	old, now := a.state.Load(), a.options.Clock.Now()
	next := &state{Set: set, revision: revision}
	if next.admin, err = credentialOf(set); err != nil {
		return err
	}
	if old != nil && old.CA.Certificate.Equal(set.CA.Certificate) && !keys.Due(old.serving.Leaf, now) {
		next.serving = old.serving
	} else if next.serving, err = set.Serving(a.options.Hosts, now); err != nil {
		return err
	}
	a.state.Store(next)
	if old == nil || old.CA.Certificate.Equal(set.CA.Certificate) && old.Admin.Certificate.Equal(set.Admin.Certificate) {
		return nil
	}
	a.options.Log.Info("The administrator has a new credential", "expires", set.Admin.Certificate.NotAfter)
	select {
	case a.changed <- struct{}{}:
	default:
	}
	return nil
}
