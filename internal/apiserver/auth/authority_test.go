package auth_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/atoll-fleet/atoll/internal/apiserver/auth"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

const day = 24 * time.Hour

func awaitChange(t *testing.T, s server) {
	t.Helper()
	select {
	case <-s.Changed():
	case <-time.After(testenv.Deadline):
		t.Fatal("no change of the administrator's credential was announced")
	}
}

func TestHubsThatStartTogetherAgree(t *testing.T) {
	// First there are no keys, and then they have expired.
	var earlier auth.Credential
	for _, now := range []time.Time{time.Now(), time.Now().Add(800 * day)} {
		got := make([]auth.Credential, 8)
		var hubs sync.WaitGroup
		for i := range got {
			hubs.Go(func() {
				got[i] = must(auth.Open(t.Context(), store.Client(), prefixOf(t), auth.Options{Clock: clocktesting.NewFakeClock(now)})).Admin()
			})
		}
		hubs.Wait()
		for i := range got {
			if !reflect.DeepEqual(got[i], got[0]) || reflect.DeepEqual(got[i], earlier) {
				t.Fatalf("at %s, hub %d has another credential than hub 0, or the old one", now, i)
			}
		}
		earlier = got[0]
	}
}

func TestUnreadableKeysAreLeftAlone(t *testing.T) {
	key := prefixOf(t) + "/_keys"
	for record, want := range map[string]string{`{"format":2}`: "newer release", `{"format":1,`: "restore a backup", "": "restore a backup"} {
		must(store.Client().Put(t.Context(), key, record))
		_, err := auth.Open(t.Context(), store.Client(), prefixOf(t), auth.Options{RevokeAdmin: true})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), key) {
			t.Errorf("%q: got %v, want %q and the key", record, err, want)
		}
		if now := must(store.Client().Get(t.Context(), key)).Kvs[0].Value; string(now) != record {
			t.Errorf("%q was overwritten", record)
		}
	}
}

func TestCertificatesRenewWhileServing(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	s := start(t, auth.Options{Clock: clock})
	first := s.Admin()
	testenv.Eventually(t, func() error {
		if !clock.HasWaiters() {
			return errors.New("renewal has not started")
		}
		return nil
	})
	// The client keeps the first CA throughout, and its clock is the server's.
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(first.CA)
	accepted := func(credential auth.Credential) bool {
		config := s.bearer("")
		config.CAData, config.Transport = nil, transportFor(&tls.Config{
			RootCAs: roots, Time: clock.Now, Certificates: []tls.Certificate{must(tls.X509KeyPair(credential.Certificate, credential.Key))},
		})
		_, err := whoami(t.Context(), connect(config))
		if err != nil && !apierrors.IsUnauthorized(err) {
			t.Fatalf("at %s: %v", clock.Now(), err)
		}
		return err == nil
	}
	for _, step := range []struct {
		pause             time.Duration
		firstWorks, newCA bool
	}{{200 * day, true, false}, {200 * day, false, false}, {3650 * day, false, true}} {
		clock.Step(step.pause)
		awaitChange(t, s)
		got := []bool{accepted(s.Admin()), accepted(first), string(s.CABundle()) != string(first.CA)}
		if want := []bool{true, step.firstWorks, step.newCA}; !reflect.DeepEqual(got, want) {
			t.Errorf("at %s: the new credential works, the first works, the CA is new: got %v, want %v", clock.Now(), got, want)
		}
	}
}

func TestASecondHub(t *testing.T) {
	ctx := t.Context()
	one := start(t, auth.Options{})
	leaked := one.Admin()
	admin := connect(one.admin())
	_, token := newAccount(ctx, admin)
	roles, bindings := admin.RbacV1().ClusterRoles(), admin.RbacV1().ClusterRoleBindings()
	untouched := must(roles.Get(ctx, "admin", metav1.GetOptions{}))
	edited := must(roles.Get(ctx, "system:auth-delegator", metav1.GetOptions{}))
	edited.Rules = []rbacv1.PolicyRule{edited.Rules[0], {Verbs: []string{"get"}, NonResourceURLs: []string{"/metrics"}}}
	must(roles.Update(ctx, edited, metav1.UpdateOptions{}))
	if err := bindings.Delete(ctx, "system:basic-user", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}

	two := start(t, auth.Options{RevokeAdmin: true})
	awaitChange(t, one)

	t.Run("revokes the administrator on both", func(t *testing.T) {
		if _, err := whoami(ctx, admin); !apierrors.IsUnauthorized(err) {
			t.Errorf("on a connection that was open: got %v", err)
		}
		for _, s := range []server{one, two} {
			if _, err := whoami(ctx, connect(s.as(leaked))); !apierrors.IsUnauthorized(err) {
				t.Errorf("the old credential: got %v", err)
			}
			if name, err := whoami(ctx, connect(s.as(one.Admin()))); name != "atoll-admin" {
				t.Errorf("the new credential: got %q, %v", name, err)
			}
		}
	})
	t.Run("accepts the first one's tokens at once", func(t *testing.T) {
		if _, err := whoami(ctx, connect(two.bearer(token))); err != nil {
			t.Error(err)
		}
	})
	t.Run("restores the default roles and keeps additions", func(t *testing.T) {
		roles := connect(two.admin()).RbacV1().ClusterRoles()
		if got := fmt.Sprint(must(roles.Get(ctx, edited.Name, metav1.GetOptions{})).Rules); !strings.Contains(got, "tokenreviews") || !strings.Contains(got, "/metrics") {
			t.Errorf("%s has the rules %s", edited.Name, got)
		}
		if must(roles.Get(ctx, "admin", metav1.GetOptions{})).ResourceVersion != untouched.ResourceVersion {
			t.Error("a role that nobody had changed was rewritten")
		}
	})
}
