package helm

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	helmrelease "helm.sh/helm/v4/pkg/release"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-fleet/atoll/internal/deliver/plan"
)

const requestTimeout = 35 * time.Second

// turns bounds how many operations of the whole process render at once, which is what takes memory.
var turns = make(chan struct{}, 32)

func takeTurn(ctx context.Context) (done func(), err error) {
	select {
	case turns <- struct{}{}:
		return sync.OnceFunc(func() { <-turns }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (o *Operation) connect(ctx context.Context) error {
	config := rest.CopyConfig(o.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &transport{next, ctx, o} })
	direct, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	cached := memory.NewMemCacheClient(direct)
	o.config = action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	if err := o.config.Init(&getter{config, cached, restmapper.NewDeferredDiscoveryRESTMapper(cached)}, o.Ref.Namespace, "secret"); err != nil {
		return err
	}
	o.client = &client{Client: o.config.KubeClient.(*kube.Client), ctx: ctx, operation: o}
	o.client.Namespace = o.Ref.Namespace
	o.store = &store{Driver: o.config.Releases.Driver, operation: o}
	o.config.KubeClient, o.config.Releases.Driver = o.client, o.store
	return nil
}

// transport ties Helm's requests, most of which take no context, to the operation's.
type transport struct {
	next      http.RoundTripper
	ctx       context.Context
	operation *Operation
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.ctx.Err(); err != nil {
		return nil, err
	}
	limit := requestTimeout
	if request.URL.Query().Has("watch") {
		limit += t.operation.timeout()
	}
	ctx, cancel := context.WithTimeout(request.Context(), limit)
	context.AfterFunc(t.ctx, cancel)
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil && request.Context().Err() == nil {
		t.operation.cutOff.Store(true)
	}
	return response, err
}

// getter gives Helm the member, and never the process's own kubeconfig.
type getter struct {
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	mapper    meta.RESTMapper
}

func (g *getter) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(g.config), nil }

func (g *getter) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return g.discovery, nil
}

func (g *getter) ToRESTMapper() (meta.RESTMapper, error) { return g.mapper, nil }

func (g *getter) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{})
}

// store marks each revision as Atoll's, that of a rollback too.
type store struct {
	driver.Driver
	operation *Operation
	// created is the last revision that the operation made.
	created *releasev1.Release
}

func (s *store) Create(key string, created helmrelease.Releaser) error {
	revision := created.(*releasev1.Release)
	labels := map[string]string{}
	maps.Copy(labels, revision.Labels)
	labels[plan.LabelReleaseOwner], labels[plan.LabelReleaseRevision] = plan.OwnerLabel(s.operation.Owner), strconv.Itoa(revision.Version)
	revision.Labels = labels
	if err := s.Driver.Create(key, revision); err != nil {
		return err
	}
	s.created = revision
	s.operation.prepared()
	return nil
}

type boundSecrets struct {
	corev1client.SecretInterface
	ctx context.Context
}

func (s boundSecrets) Get(_ context.Context, name string, options metav1.GetOptions) (*corev1.Secret, error) {
	return s.SecretInterface.Get(s.ctx, name, options)
}
