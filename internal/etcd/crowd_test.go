package etcd

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// A fleet of agents that returns at once makes thousands of requests, some of which give up.
func TestACrowdOfRequestsDoesNotStallTheConnection(t *testing.T) {
	store, err := Start(t.Context(), filepath.Join(t.TempDir(), "etcd"), Options{NoSync: true})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	defer cancel()
	key := strings.Repeat("k", 500)
	if _, err := store.Client().Put(ctx, key, strings.Repeat("v", 2000)); err != nil {
		t.Fatal(err)
	}
	var crowd errgroup.Group
	for i := range 4000 {
		crowd.Go(func() error {
			impatient, stop := context.WithTimeout(ctx, time.Duration(i%200)*time.Millisecond)
			_, _ = store.Client().Get(impatient, key) // it may time out
			stop()
			for range 2 {
				if _, err := store.Client().Get(ctx, key); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := crowd.Wait(); err != nil {
		t.Error(err)
	}
}
