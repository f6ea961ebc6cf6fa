// Package pull is the hub's side of agents: it admits them, follows their heartbeats, asks them about room,
// and gives them the archives of their charts. It never connects to a member.
package pull

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/probe"
	"github.com/atoll-fleet/atoll/internal/wake"
	"github.com/atoll-fleet/atoll/internal/wire"
)

const (
	hubTimeout = 30 * time.Second
	// workers is how many each controller has.
	workers = 8
	// sweepInterval separates two looks for silent agents.
	sweepInterval = time.Second
	// retimedAtOnce bounds the Leases that one sweep gives another duration.
	retimedAtOnce = 50
)

// Agents knows what the agents of a hub have reported.
type Agents struct {
	leases   coordinationv1client.CoordinationV1Interface
	informer toolscache.SharedInformer
	handler  toolscache.ResourceEventHandlerRegistration
	queries  *queries
	log      logr.Logger
	// reported is raised when a finding may have become another.
	reported wake.Signal

	mu sync.Mutex
	// pulses are by the cluster's namespace.
	pulses   map[string]*pulse
	duration time.Duration
}

// Add makes the manager's leader serve agents. It raises reported when what is known of a cluster changes,
// and changes when an answer about room may have.
func Add(mgr manager.Manager, log logr.Logger, reported, changes wake.Signal) (*Agents, error) {
	config := rest.CopyConfig(mgr.GetConfig())
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	leases, err := coordinationv1client.NewForConfigAndClient(config, mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	onlyAgents := fields.OneTermEqualSelector(metav1.ObjectNameField, clustersapi.AgentAccount)
	a := &Agents{
		leases: leases, log: log.WithName("pull"), reported: reported, pulses: map[string]*pulse{},
		informer: toolscache.NewSharedInformer(toolscache.NewListWatchFromClient(leases.RESTClient(), "leases", metav1.NamespaceAll, onlyAgents), &coordinationv1.Lease{}, 0),
	}
	a.queries = newQueries(mgr, changes, a.trouble)
	if err := a.informer.SetTransform(stripLease); err != nil {
		return nil, err
	}
	a.handler, err = a.informer.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    a.observe,
		UpdateFunc: func(_, lease any) { a.observe(lease, false) },
		DeleteFunc: a.forget,
	})
	return a, errors.Join(err, mgr.Add(a), mgr.Add(a.queries), addRegistrar(mgr, a), addArchives(mgr))
}

func stripLease(object any) (any, error) {
	if lease, is := object.(*coordinationv1.Lease); is {
		lease.ManagedFields = nil
	}
	return object, nil
}

// HasSynced tells whether every Lease has been seen.
func (a *Agents) HasSynced() bool { return a.handler.HasSynced() }

// Has tells whether an agent has joined in a namespace.
func (a *Agents) Has(namespace string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.pulses[namespace] != nil
}

// Finding is nil while nothing is known that is newer than the cluster's status.
func (a *Agents) Finding(cluster *clustersapi.ManagedCluster) (*probe.Finding, *clustersapi.Capacity) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if p := a.pulses[cluster.Namespace]; p != nil {
		return p.finding(cluster)
	}
	return nil, nil
}

// Remote returns what answers for the cluster in a namespace. It is the same for as long as the cluster has an agent.
func (a *Agents) Remote(namespace string) *Remote { return a.queries.remote(namespace) }

// trouble says why a cluster's answers cannot be trusted, or returns nil.
func (a *Agents) trouble(namespace string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch p := a.pulses[namespace]; {
	case p == nil || p.silent:
		return errors.New("its agent is silent")
	case p.report != nil && !p.report.Ready():
		return errors.New(p.report.Message)
	}
	return nil
}

func (a *Agents) leaseDuration() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.duration = wire.LeaseDuration(len(a.pulses), a.duration)
	return a.duration
}

func (a *Agents) observe(object any, atStart bool) {
	lease := object.(*coordinationv1.Lease)
	a.mu.Lock()
	p := a.pulses[lease.Namespace]
	if p == nil {
		p = &pulse{}
		a.pulses[lease.Namespace] = p
	}
	news := p.observe(lease, atStart, time.Now())
	a.mu.Unlock()
	if news {
		a.announce(lease.Namespace)
	}
}

func (a *Agents) forget(object any) {
	name, err := toolscache.DeletionHandlingObjectToName(object)
	if err != nil {
		a.log.Error(err, "Cannot name a deleted Lease")
		return
	}
	a.mu.Lock()
	delete(a.pulses, name.Namespace)
	a.mu.Unlock()
	a.queries.forget(name.Namespace)
	a.announce(name.Namespace)
}

func (a *Agents) announce(namespace string) {
	a.reported.Raise()
	a.queries.announce(namespace)
}

// Start follows the Leases until the context ends.
func (a *Agents) Start(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { a.informer.RunWithContext(ctx) })
	toolscache.WaitForCacheSync(ctx.Done(), a.HasSynced)
	// Agents get a whole duration after any time in which they could not have been heard.
	listening, checked := time.Now(), time.Now()
	for ; ctx.Err() == nil; wake.Sleep(ctx, sweepInterval) {
		const checkInterval, asleep = 3 * time.Second, 10 * time.Second
		if since := time.Now().Round(0).Sub(checked); since >= checkInterval { // by the wall clock, which counts a sleep
			if since > asleep || !a.hubAnswers(ctx) {
				listening = time.Now()
			}
			checked = time.Now()
		}
		a.retime(ctx, a.sweep(listening, time.Now()))
	}
	return nil
}

func (a *Agents) hubAnswers(ctx context.Context) bool {
	a.mu.Lock()
	idle := len(a.pulses) == 0
	a.mu.Unlock()
	if idle {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, err := a.leases.Leases(clustersapi.AgentsNamespace).Get(ctx, clustersapi.AgentAccount, metav1.GetOptions{})
	return err == nil || apierrors.IsNotFound(err)
}

// sweep marks the agents that have fallen silent, and returns some whose Leases have the wrong duration.
func (a *Agents) sweep(listening, now time.Time) (mistimed []string) {
	duration := a.leaseDuration()
	var fallen []string
	a.mu.Lock()
	for namespace, p := range a.pulses {
		if p.lapses(listening, now) {
			fallen = append(fallen, namespace)
		}
		if p.written != duration && len(mistimed) < retimedAtOnce {
			mistimed = append(mistimed, namespace)
		}
	}
	a.mu.Unlock()
	for _, namespace := range fallen {
		a.announce(namespace)
	}
	return mistimed
}

// retime tells agents how often to beat, which each learns at its next beat.
func (a *Agents) retime(ctx context.Context, namespaces []string) {
	ctx, cancel := context.WithTimeout(ctx, 2*sweepInterval)
	defer cancel()
	patch := fmt.Appendf(nil, `{"spec":{"leaseDurationSeconds":%d}}`, int(a.leaseDuration().Seconds()))
	for _, namespace := range namespaces {
		if _, err := a.leases.Leases(namespace).Patch(ctx, clustersapi.AgentAccount, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			a.log.V(1).Info("Cannot set the duration of a Lease; will retry", "namespace", namespace, "error", err.Error())
		}
	}
}

func durationOf(lease *coordinationv1.Lease) time.Duration {
	return time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
}
