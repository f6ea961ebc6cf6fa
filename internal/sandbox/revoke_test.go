package sandbox

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/etcd"
)

func TestRevocationReachesStoppedMembers(t *testing.T) {
	store, err := etcd.Start(t.Context(), t.TempDir(), etcd.Options{NoSync: true})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	run := func(options Options, use func([]Member)) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		options.Store, options.Prefix = store, "/test"
		s, err := Start(ctx, options)
		if err != nil {
			t.Fatal(err)
		}
		use(s.Members())
		stop()
		if err := s.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	ask := func(config *rest.Config) error {
		_, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion()
		return err
	}

	var leaked *rest.Config
	run(Options{Count: 1}, func(members []Member) { leaked = members[0].Config })
	run(Options{RevokeAdmin: true}, func([]Member) {})
	run(Options{Count: 1}, func(members []Member) {
		leaked.Host = members[0].Config.Host
		if err := ask(leaked); !apierrors.IsUnauthorized(err) {
			t.Errorf("the revoked credential gets %v, want it refused", err)
		}
		if err := ask(members[0].Config); err != nil {
			t.Errorf("the new credential gets %v", err)
		}
	})
}
