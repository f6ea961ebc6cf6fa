package placement

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// change is one version of an object. All four API servers share an etcd, so its revision orders the whole fleet's changes.
type change struct {
	revision int
	seen     time.Time
	cluster  *rig.Cluster
	object   client.Object
	gone     bool
}

// journal holds every version of the objects that tell where replicas are, so that "never" can be checked.
type journal struct {
	sync.Mutex
	changes map[string][]change // by the scenario's namespace
	latest  map[types.UID]change
	// broken is set if a watch has ended, and so may have missed something.
	broken error
}

func (w *world) watched(visit func(*rig.Cluster, client.ObjectList)) {
	for _, list := range []client.ObjectList{&appsapi.SubscriptionList{}, &appsapi.PlacementList{}, &appsapi.DescriptionList{}} {
		visit(w.Hub, list)
	}
	for _, member := range w.Members {
		for _, list := range []client.ObjectList{&corev1.PodList{}, &appsv1.DeploymentList{}, &appsv1.StatefulSetList{}} {
			visit(member, list)
		}
	}
}

// watch feeds the journal and the kubelet. Unlike an informer, it never skips a version.
func (w *world) watch(tb testing.TB) {
	w.journal.changes, w.journal.latest = map[string][]change{}, map[types.UID]change{}
	running, stop := context.WithCancel(logr.NewContext(ctx, logr.Discard())) // watches complain when the servers stop
	tb.Cleanup(stop)
	w.watched(func(cluster *rig.Cluster, list client.ObjectList) {
		testenv.Eventually(tb, func() error { return cluster.Client.List(ctx, list, rig.FromCache()) })
		watcher, err := watchtools.NewRetryWatcherWithContext(running, list.GetResourceVersion(), &cache.ListWatch{
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return cluster.Client.Watch(ctx, list, &client.ListOptions{Raw: &options})
			},
		})
		must(tb, err)
		go func() {
			for event := range watcher.ResultChan() {
				if object, ok := event.Object.(client.Object); ok {
					w.journal.add(change{revisionOf(object), time.Now(), cluster, object, event.Type == watch.Deleted})
				}
				if pod, ok := event.Object.(*corev1.Pod); ok && event.Type != watch.Deleted {
					w.kubelet.sync(cluster, pod)
				}
			}
			w.journal.Lock()
			defer w.journal.Unlock()
			w.journal.broken = fmt.Errorf("the watch of %T in %s has ended", list, cluster.Name)
		}()
	})
	go func() {
		for ; running.Err() == nil; time.Sleep(time.Second) {
			for _, c := range w.journal.present() {
				if pod, ok := c.object.(*corev1.Pod); ok {
					w.kubelet.sync(c.cluster, pod)
				}
			}
		}
	}()
}

func revisionOf(object client.Object) int {
	revision, _ := strconv.Atoi(object.GetResourceVersion())
	return revision
}

// scenarioOf gives the namespace of the scenario that an object belongs to.
func scenarioOf(object client.Object) string {
	if description, ok := object.(*appsapi.Description); ok {
		return description.Spec.Subscription.Namespace
	}
	return object.GetNamespace()
}

func (j *journal) add(c change) {
	j.Lock()
	defer j.Unlock()
	j.changes[scenarioOf(c.object)] = append(j.changes[scenarioOf(c.object)], c)
	if j.latest[c.object.GetUID()] = c; c.gone {
		delete(j.latest, c.object.GetUID())
	}
}

// present returns the last version of each object that exists.
func (j *journal) present() []change {
	j.Lock()
	defer j.Unlock()
	return slices.Collect(maps.Values(j.latest))
}

// history returns the scenario's changes in order, once the journal has all that was written before the call.
func (s *scenario) history() []change {
	s.Helper()
	s.watched(func(cluster *rig.Cluster, list client.ObjectList) {
		var options []client.ListOption
		if cluster != s.Hub {
			options = append(options, client.InNamespace(s.ns))
		}
		testenv.Eventually(s, func() error {
			must(s, cluster.Client.List(ctx, list, options...))
			return s.journal.matches(s.ns, cluster, list)
		})
	})
	s.journal.Lock()
	defer s.journal.Unlock()
	must(s, s.journal.broken)
	return slices.SortedFunc(slices.Values(s.journal.changes[s.ns]), func(a, b change) int { return cmp.Compare(a.revision, b.revision) })
}

// matches checks that the journal's last word on one kind is what the list holds.
func (j *journal) matches(namespace string, cluster *rig.Cluster, list client.ObjectList) error {
	listed, known := map[types.UID]int{}, map[types.UID]int{}
	err := meta.EachListItem(list, func(item runtime.Object) error {
		if object := item.(client.Object); scenarioOf(object) == namespace {
			listed[object.GetUID()] = revisionOf(object)
		}
		return nil
	})
	for _, c := range j.present() {
		if c.cluster == cluster && scenarioOf(c.object) == namespace && fmt.Sprintf("%TList", c.object) == fmt.Sprintf("%T", list) {
			known[c.object.GetUID()] = c.revision
		}
	}
	if err == nil && !maps.Equal(listed, known) {
		return fmt.Errorf("the journal is behind the %T of %s", list, cluster.Name)
	}
	return err
}
