// Package workloads holds the controllers of a simulated cluster: those that turn workloads into pods, and the few
// others that applications wait for. Each is a pure function from cached objects to a plan, and one loop carries out all plans.
package workloads

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/atoll-fleet/atoll/internal/workloop"
)

// kind is the Go type of an object.
type kind = reflect.Type

type key struct {
	kind kind
	cache.ObjectName
}

func keyOf(o object) key { return key{reflect.TypeOf(o), cache.MetaObjectToName(o)} }

func (k key) String() string { return k.kind.Elem().Name() + " " + k.ObjectName.String() }

type endpoint struct {
	client   rest.Interface
	resource string
}

type loop struct {
	view      view
	endpoints map[kind]endpoint
	queue     workloop.Queue[key]
	events    record.EventRecorder
	// unseen maps a key to the []receipt of its writes that the caches may still lack.
	unseen sync.Map
}

// Run works until ctx ends, and logs to ctx's logger. It registers its informers with the factory and starts them.
// The client should have no rate limit.
func Run(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: client.CoreV1().Events("")})
	l := &loop{
		view: view{}, endpoints: map[kind]endpoint{}, queue: workloop.New[key](ctx),
		events: broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "sandbox-workloads"}),
	}
	core, apps := client.CoreV1().RESTClient(), client.AppsV1().RESTClient()
	sources := []struct {
		example object
		endpoint
		informer cache.SharedIndexInformer
	}{
		{&corev1.Pod{}, endpoint{core, "pods"}, factory.Core().V1().Pods().Informer()},
		{&corev1.Node{}, endpoint{core, "nodes"}, factory.Core().V1().Nodes().Informer()},
		{&corev1.Namespace{}, endpoint{core, "namespaces"}, factory.Core().V1().Namespaces().Informer()},
		{&corev1.ServiceAccount{}, endpoint{core, "serviceaccounts"}, factory.Core().V1().ServiceAccounts().Informer()},
		{&corev1.Service{}, endpoint{core, "services"}, factory.Core().V1().Services().Informer()},
		{&corev1.PersistentVolumeClaim{}, endpoint{core, "persistentvolumeclaims"}, factory.Core().V1().PersistentVolumeClaims().Informer()},
		{&appsv1.Deployment{}, endpoint{apps, "deployments"}, factory.Apps().V1().Deployments().Informer()},
		{&appsv1.ReplicaSet{}, endpoint{apps, "replicasets"}, factory.Apps().V1().ReplicaSets().Informer()},
		{&appsv1.StatefulSet{}, endpoint{apps, "statefulsets"}, factory.Apps().V1().StatefulSets().Informer()},
		{&appsv1.DaemonSet{}, endpoint{apps, "daemonsets"}, factory.Apps().V1().DaemonSets().Informer()},
		{&appsv1.ControllerRevision{}, endpoint{apps, "controllerrevisions"}, factory.Apps().V1().ControllerRevisions().Informer()},
		{&batchv1.Job{}, endpoint{client.BatchV1().RESTClient(), "jobs"}, factory.Batch().V1().Jobs().Informer()},
		{&policyv1.PodDisruptionBudget{}, endpoint{client.PolicyV1().RESTClient(), "poddisruptionbudgets"}, factory.Policy().V1().PodDisruptionBudgets().Informer()},
	}
	for _, s := range sources {
		l.view[reflect.TypeOf(s.example)], l.endpoints[reflect.TypeOf(s.example)] = s.informer.GetIndexer(), s.endpoint
	}
	var synced []cache.DoneChecker
	for _, s := range sources {
		var indexErr error
		if _, indexed := s.informer.GetIndexer().GetIndexers()[controllerIndex]; !indexed {
			indexErr = s.informer.AddIndexers(cache.Indexers{controllerIndex: byController})
		}
		registration, err := s.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: l.changed, DeleteFunc: l.changed,
			UpdateFunc: func(was, is any) { l.changed(was); l.changed(is) },
		})
		if err = cmp.Or(indexErr, err); err != nil {
			if ctx.Err() != nil {
				return nil // the informer has stopped, as was asked
			}
			return fmt.Errorf("watch %s: %w", s.resource, err)
		}
		defer s.informer.RemoveEventHandler(registration) //nolint:errcheck // fails only for another informer's registration
		synced = append(synced, registration.HasSyncedChecker())
	}
	factory.Start(ctx.Done())
	if cache.WaitFor(ctx, "", synced...) {
		l.queue.Run(ctx, 4, l.reconcile)
	}
	return nil
}

// gather lets one pass, and one write of status, answer a burst of changes to an object's children.
const gather = 25 * time.Millisecond

func (l *loop) changed(item any) {
	if tombstone, is := item.(cache.DeletedFinalStateUnknown); is {
		item = tombstone.Obj
	}
	if o, is := item.(object); is {
		l.queue.Add(keyOf(o))
		for _, k := range l.view.concerned(o) {
			l.queue.AddAfter(k, gather)
		}
	}
}

func (l *loop) reconcile(ctx context.Context, k key) error {
	if l.behind(k) {
		l.queue.AddAfter(k, 10*gather) // the event that is on its way usually comes first
		return nil
	}
	o := l.view.get(k)
	if o == nil {
		return nil
	}
	p := l.view.decide(o, time.Now())
	if !p.wake.IsZero() {
		l.queue.AddAfter(k, time.Until(p.wake))
	}
	return l.carryOut(ctx, o, p)
}
