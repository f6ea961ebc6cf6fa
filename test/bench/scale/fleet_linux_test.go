package scale

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// writers is how many requests the controllers have under way in a fan-out. The floor gets as many.
const writers = 16

// application has three feeds and goes to the clusters with a label.
func application(namespace, name, label string) string {
	return strings.NewReplacer("NAMESPACE", namespace, "NAME", name, "LABEL", label, "KILOBYTE", settings()).Replace(`
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: NAMESPACE, name: NAME}
spec:
  replicas: 1
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      containers:
      - {name: main, image: "nginx:1.27", ports: [{containerPort: 80}], envFrom: [{configMapRef: {name: NAME}}], resources: {requests: {cpu: 100m, memory: 64Mi}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: NAMESPACE, name: NAME}
spec: {selector: {app: NAME}, ports: [{port: 80}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: NAMESPACE, name: NAME}
data: {settings: "KILOBYTE"}
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata: {namespace: NAMESPACE, name: NAME}
spec:
  subscribers: [{clusterAffinity: {matchLabels: {LABEL}}}]
  feeds:
  - {apiVersion: apps/v1, kind: Deployment, namespace: NAMESPACE, name: NAME}
  - {apiVersion: v1, kind: Service, namespace: NAMESPACE, name: NAME}
  - {apiVersion: v1, kind: ConfigMap, namespace: NAMESPACE, name: NAME}
---
`)
}

// settings is a kilobyte that compresses as configuration does.
func settings() (text string) {
	for i := 1; len(text) < 1000; i++ {
		text += fmt.Sprintf("option%d=%x ", i, i*2654435761)
	}
	return text
}

func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(writers)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

// awaitReady waits until a Subscription has delivered a Revision to so many clusters.
func (h *hub) awaitReady(namespace, name string, revision int64, clusters int) {
	await(h.B, "Subscription "+name+" is Ready", max(20*time.Millisecond, time.Duration(clusters)*100*time.Microsecond), func() bool {
		var sub appsapi.Subscription
		must(h.B, h.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &sub))
		return meta.IsStatusConditionTrue(sub.Status.Conditions, appsapi.ConditionReady) && sub.Status.Revision >= revision && int(sub.Status.CompletedReleases) == clusters
	})
}

// tally follows the Descriptions of one name, as any client can.
type tally struct {
	mu sync.Mutex
	// generations are by namespace, and written holds when each change of spec since the last reset was seen.
	generations map[string]int64
	written     []time.Time
	stop        func()
}

func (h *hub) tally(name string) *tally {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(appsapi.GroupVersion.WithKind(appsapi.KindDescription + "List"))
	t, stopped := &tally{generations: map[string]int64{}}, make(chan struct{})
	t.stop = sync.OnceFunc(func() { close(stopped) })
	go func() {
		for version := "0"; ; time.Sleep(100 * time.Millisecond) {
			options := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: version, FieldSelector: "metadata.name=" + name}}
			stream, err := h.client.Watch(ctx, list, options)
			for err == nil {
				select {
				case <-stopped:
					stream.Stop()
					return
				case event := <-stream.ResultChan():
					if d, is := event.Object.(*metav1.PartialObjectMetadata); is {
						version = d.ResourceVersion
						t.record(d, event.Type)
					} else if err = fmt.Errorf("the watch ended: %v", event.Object); event.Type == watch.Error {
						version = "0"
					}
				}
			}
		}
	}()
	return t
}

func (t *tally) record(d *metav1.PartialObjectMetadata, event watch.EventType) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if event != watch.Deleted && d.Generation > t.generations[d.Namespace] {
		t.generations[d.Namespace], t.written = d.Generation, append(t.written, time.Now())
	}
}

func (t *tally) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.written)
}

func (t *tally) generation(namespace string) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.generations[namespace]
}

// timed returns how long it takes from the start of cause until so many more writes have been seen.
func (h *hub) timed(t *tally, writes int, cause func()) time.Duration {
	last, began := t.count()+writes, time.Now()
	cause()
	await(h.B, "every Description is written", 10*time.Millisecond, func() bool { return t.count() >= last })
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.written[last-1].Sub(began)
}
