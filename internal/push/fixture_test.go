package push

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/scheme"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	os.Exit(kube.Main(m))
}

// brisk probes often, but is patient enough for a loaded machine.
var brisk = timing{interval: 50 * time.Millisecond, retry: 20 * time.Millisecond, timeout: time.Minute, renewRetry: time.Second, capacity: 50 * time.Millisecond}

// fixture is one server that is both the hub and, behind gates, the member.
type fixture struct {
	*testing.T
	server *kube.APIServer
	hub    client.Client
	// observers are those of the last start.
	observers *Observers
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, server: kube.Server(t, "hub")}
	kube.InstallCRDs(t, f.server)
	var err error
	f.hub, err = store.Connect(f.server.Config)
	f.must(err)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// start runs push until the test ends or the returned function is called.
func (f *fixture) start(pace timing) (stop func()) {
	config := rest.CopyConfig(f.server.Config)
	config.UserAgent = "atoll"
	mgr, err := manager.New(config, manager.Options{Scheme: scheme.Hub(), Metrics: metrics.Options{BindAddress: "0"}})
	f.must(err)
	f.observers = NewObservers()
	f.must(add(mgr, mgr.GetLogger(), f.observers, pace))
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- mgr.Start(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			f.Error(err)
		}
	})
	f.Cleanup(stop)
	return stop
}

func (f *fixture) forgetAtEnd(name string) {
	f.Cleanup(func() {
		ctx, namespace := context.Background(), fleet.DefaultClusterNamespace(name)
		for _, kind := range []client.Object{&clustersapi.ManagedCluster{}, &appsapi.Description{}, &corev1.Secret{}} {
			f.must(f.hub.DeleteAllOf(ctx, kind, client.InNamespace(namespace)))
		}
	})
}

func (f *fixture) join(name string, member *rest.Config) {
	f.Helper()
	f.forgetAtEnd(name)
	_, err := membership.Join(f.Context(), f.hub, membership.JoinRequest{Name: name, Member: member})
	f.must(err)
}

func (f *fixture) declare(name string, spec clustersapi.ManagedClusterSpec) {
	f.Helper()
	f.forgetAtEnd(name)
	namespace := fleet.DefaultClusterNamespace(name)
	f.must(client.IgnoreAlreadyExists(f.hub.Create(f.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})))
	f.must(f.hub.Create(f.Context(), &clustersapi.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: spec}))
}

func (f *fixture) credential(name string) (membership.Credential, *corev1.Secret) {
	f.Helper()
	secret := &corev1.Secret{}
	f.must(f.hub.Get(f.Context(), client.ObjectKey{Namespace: fleet.DefaultClusterNamespace(name), Name: membership.CredentialName}, secret))
	credential, err := membership.ParseCredential(secret)
	f.must(err)
	return credential, secret
}

func (f *fixture) editCredential(name string, edit func(*membership.Credential)) {
	f.Helper()
	credential, secret := f.credential(name)
	edit(&credential)
	credential.Store(secret)
	f.must(f.hub.Update(f.Context(), secret))
}

// await returns the cluster once its Ready condition is current and has the reason.
func (f *fixture) await(name, reason string) *clustersapi.ManagedCluster {
	f.Helper()
	cluster := &clustersapi.ManagedCluster{}
	testenv.Eventually(f.T, func() error {
		f.must(f.hub.Get(f.Context(), client.ObjectKey{Namespace: fleet.DefaultClusterNamespace(name), Name: name}, cluster))
		if ready := meta.FindStatusCondition(cluster.Status.Conditions, "Ready"); ready == nil || ready.Reason != reason || ready.ObservedGeneration != cluster.Generation {
			return fmt.Errorf("cluster %s has %+v, want %s", name, ready, reason)
		}
		return nil
	})
	return cluster
}

// describe gives a cluster one ConfigMap of its own name, through a payload Secret.
func (f *fixture) describe(name, value string) *appsapi.Description {
	f.Helper()
	packed, err := payload.Pack(content.EncodeObjects([][]byte{
		fmt.Appendf(nil, `{"apiVersion":"v1","data":{"value":%q},"kind":"ConfigMap","metadata":{"name":%q,"namespace":"default"}}`, value, name),
	}), true)
	f.must(err)
	subscription := appsapi.SubscriptionRef{Namespace: "default", Name: name}
	d := &appsapi.Description{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.DefaultClusterNamespace(name), Name: fleet.DescriptionName(subscription)}}
	stored, secrets := packed.For(payload.Owner{Kind: appsapi.KindDescription, Namespace: d.Namespace, Name: d.Name})
	f.must(client.IgnoreAlreadyExists(f.hub.Create(f.Context(), secrets[0])))
	missing := f.hub.Get(f.Context(), client.ObjectKeyFromObject(d), d) != nil
	before := d.DeepCopy()
	d.Spec = appsapi.DescriptionSpec{Subscription: subscription, Payload: stored, Sources: stored}
	if missing {
		f.must(f.hub.Create(f.Context(), d))
	} else {
		f.must(f.hub.Patch(f.Context(), d, client.MergeFrom(before)))
	}
	return d
}

func (f *fixture) awaitDelivery(d *appsapi.Description, value string) {
	f.Helper()
	testenv.Eventually(f.T, func() error {
		delivered := &corev1.ConfigMap{}
		if err := f.hub.Get(f.Context(), client.ObjectKey{Namespace: "default", Name: d.Spec.Subscription.Name}, delivered); err != nil {
			return err
		}
		f.must(f.hub.Get(f.Context(), client.ObjectKeyFromObject(d), d))
		if delivered.Data["value"] != value || d.Status.ObservedGeneration != d.Generation || !meta.IsStatusConditionTrue(d.Status.Conditions, "Ready") {
			return fmt.Errorf("the member has %v, and the Description says %+v", delivered.Data, d.Status)
		}
		return nil
	})
}

// gate stands before the server, counts what passes and can fail it.
type gate struct {
	config *rest.Config
	// down answers every request with an error, and silent answers none.
	down, silent    atomic.Bool
	probes, watches atomic.Int64
	// lastWriter is the Authorization header of the last write.
	lastWriter atomic.Value
}

func (f *fixture) newGate() *gate {
	target, err := url.Parse(f.server.Config.Host)
	f.must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(f.server.Config))
	f.must(err)
	g := &gate{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/api/v1/namespaces/kube-system":
			g.probes.Add(1)
		case r.URL.Query().Has("watch"):
			g.watches.Add(1)
		case r.Method != http.MethodGet:
			g.lastWriter.Store(r.Header.Get("Authorization"))
		}
		switch {
		case g.silent.Load():
			<-r.Context().Done()
		case g.down.Load():
			w.WriteHeader(http.StatusBadGateway)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, proxy.ErrorLog
	server.StartTLS()
	f.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	g.config = rest.CopyConfig(f.server.Config)
	g.config.Host, g.config.CAData = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return g
}

func (g *gate) awaitProbes(t *testing.T, more int64) {
	t.Helper()
	want := g.probes.Load() + more
	testenv.Eventually(t, func() error {
		if g.probes.Load() < want {
			return errors.New("too few probes")
		}
		return nil
	})
}
