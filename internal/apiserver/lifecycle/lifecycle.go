// Package lifecycle finishes deletions: it empties namespaces, and collects objects whose owners are gone.
// It reads only metadata, and each write has a precondition, so several may run against the same data.
package lifecycle

import (
	"context"
	"fmt"
	"sync"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-fleet/atoll/internal/workloop"
)

// UserAgent marks this package's requests in an audit log.
const UserAgent = "lifecycle-controller"

type controller struct {
	client     metadata.Interface
	namespaces corev1client.NamespaceInterface
	catalog    *catalog
	graph      *graph

	kindsQueue     workloop.Queue[struct{}]
	objectQueue    workloop.Queue[types.UID]
	namespaceQueue workloop.Queue[string]

	// watches belongs to the one worker of kindsQueue.
	watches map[kind]context.CancelFunc
	// sweeps maps a namespace's name to its *sweep.
	sweeps  sync.Map
	running sync.WaitGroup
}

// Run works until ctx ends, and logs to ctx's logger. It fails only if config is unusable.
func Run(ctx context.Context, config *rest.Config) error {
	c, err := newController(ctx, config)
	if err != nil {
		return fmt.Errorf("start namespace deletion and garbage collection: %w", err)
	}
	c.kindsQueue.Add(struct{}{})
	c.running.Go(func() { c.objectQueue.Run(ctx, 4, c.collect) })
	c.running.Go(func() { c.namespaceQueue.Run(ctx, 2, c.emptyNamespace) })
	c.kindsQueue.Run(ctx, 1, c.followKinds)
	c.running.Wait()
	return nil
}

func newController(ctx context.Context, config *rest.Config) (*controller, error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.QPS, config.RateLimiter, config.WarningHandlerWithContext = UserAgent, -1, nil, rest.NoWarnings{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	client, err := metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	extensions, err := apiextensions.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	served, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	c := &controller{
		client: client, namespaces: core.Namespaces(),
		catalog:    &catalog{discovery: served, client: client, definitions: extensions.CustomResourceDefinitions()},
		kindsQueue: workloop.New[struct{}](ctx), objectQueue: workloop.New[types.UID](ctx), namespaceQueue: workloop.New[string](ctx),
		watches: map[kind]context.CancelFunc{},
	}
	c.graph = newGraph(c.objectQueue.Add)
	return c, nil
}

// followKinds keeps one watch on each kind.
func (c *controller) followKinds(ctx context.Context, _ struct{}) error {
	kinds, err := c.catalog.refresh(ctx)
	if err != nil {
		return err
	}
	wanted := map[kind]bool{}
	for _, k := range kinds {
		wanted[k] = k.watched()
	}
	for k, stop := range c.watches {
		if !wanted[k] {
			stop()
			delete(c.watches, k)
		}
	}
	for _, k := range kinds {
		if k.watched() && c.watches[k] == nil {
			c.watches[k] = c.watch(ctx, k)
		}
	}
	return nil
}

// watch returns a function that ends the watch, and returns once the graph has forgotten the kind.
func (c *controller) watch(ctx context.Context, k kind) context.CancelFunc {
	ctx, cancel := context.WithCancel(ctx)
	client := c.client.Resource(k.resource)
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, options)
		},
	}
	store := &feed{controller: c, kind: &k}
	reflector := cache.NewReflectorWithOptions(source, &metav1.PartialObjectMetadata{}, store, cache.ReflectorOptions{Name: k.String()})
	ended := make(chan struct{})
	c.running.Go(func() {
		defer close(ended)
		reflector.RunWithContext(ctx)
	})
	return func() {
		cancel()
		<-ended
		c.graph.replace(store.kind, nil)
	}
}

// feed passes what a reflector sees of one kind on to the graph and the queues.
type feed struct {
	*controller
	kind *kind
}

func (f *feed) Add(item any) error { return f.Update(item) }

func (f *feed) Update(item any) error {
	o := objectOf(f.kind, item.(*metav1.PartialObjectMetadata))
	f.graph.set(o)
	f.notice(o)
	return nil
}

func (f *feed) Delete(item any) error {
	o := objectOf(f.kind, item.(*metav1.PartialObjectMetadata))
	f.graph.remove(o.uid)
	f.notice(o)
	if _, emptying := f.sweeps.Load(o.namespace); emptying {
		f.namespaceQueue.AddAfter(o.namespace, gatherDeletions)
	}
	return nil
}

func (f *feed) Replace(items []any, _ string) error {
	objects := make([]*object, len(items))
	for i, item := range items {
		objects[i] = objectOf(f.kind, item.(*metav1.PartialObjectMetadata))
		f.notice(objects[i])
	}
	f.graph.replace(f.kind, objects)
	if f.kind.resource == definitionResource() {
		f.kindsQueue.Add(struct{}{}) // the last definition may have gone unseen
	}
	return nil
}

func (f *feed) Resync() error { return nil }

func (f *feed) notice(o *object) {
	switch {
	case f.kind.resource == definitionResource():
		f.kindsQueue.Add(struct{}{})
	case f.kind.String() == "namespaces" && o.deleting:
		f.namespaceQueue.Add(o.name)
	}
}
