// Package hub runs the controllers. They read the hub, call the pure packages, and write what those decide.
package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/census"
	"github.com/atoll-fleet/atoll/internal/metrics"
	"github.com/atoll-fleet/atoll/internal/push"
	"github.com/atoll-fleet/atoll/internal/scheme"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/tenure"
)

const eventReporter = "atoll-hub"

// Options configure a hub.
type Options struct {
	// LeaderElectionNamespace holds the Lease. Without one, the caller vouches that no other hub runs.
	LeaderElectionNamespace string
	// Identity is the holder's name in the Lease, random if empty. A Lease held under it is taken
	// over at once, so the caller vouches that no running hub has the same.
	Identity string
	// Health, if set, is kept current.
	Health *Health
	// OnLead, if set, is called each time that the controllers start.
	OnLead func()
	Scheduling
	Log logr.Logger
}

// Scheduling configures the dividing of replicas by room.
type Scheduling struct {
	DisablePreemption bool
	// UnschedulableAfter is how long a replica may stay unschedulable in a member. Zero means the default.
	UnschedulableAfter time.Duration
}

// Run runs the controllers until the context ends or leadership is lost.
func Run(ctx context.Context, hub *rest.Config, options Options) error {
	if options.Health == nil {
		options.Health = &Health{}
	}
	defer options.Health.readyUntil(time.Time{})
	err := checkInstalled(ctx, hub)
	if err == nil {
		err = whileLeading(ctx, hub, options, func(term context.Context) error { return runControllers(term, hub, options) })
	}
	if ctx.Err() != nil {
		return nil // being told to stop is no failure
	}
	return err
}

func runControllers(ctx context.Context, hub *rest.Config, options Options) error {
	hub = rest.CopyConfig(hub)
	hub.Wrap(tenure.Guard)
	mgr, err := newManager(ctx, hub, options)
	if err != nil {
		return err
	}
	if err := addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	parsed, ledger, desk := newParsed(mgr.GetAPIReader()), newLedger(), newDesk()
	observed := push.NewObservers()
	err = errors.Join(
		parsed.forgetDeleted(ctx, mgr.GetCache()),
		addSubscriptions(mgr, parsed, ledger, desk),
		addOverrides(mgr, parsed, ledger),
		addManifests(mgr, parsed),
		addManifestSweeper(mgr),
		addCharts(mgr, parsed),
		addScheduler(mgr, desk, &members{observers: observed}, options),
		push.Add(mgr, options.Log, observed),
		mgr.Add(&census.Publisher{Cached: mgr.GetCache(), Live: mgr.GetAPIReader(), Writer: mgr.GetClient(), Log: options.Log}),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			if options.OnLead != nil {
				options.OnLead()
			}
			return metrics.FollowFleet(ctx, mgr.GetCache())
		})),
	)
	if err != nil {
		return err
	}
	return fillAndStart(ctx, mgr)
}

// checkInstalled fails at once, and clearly, where the manager would retry for minutes.
func checkInstalled(ctx context.Context, hub *rest.Config) error {
	c, err := store.Connect(hub)
	if err != nil {
		return err
	}
	return c.List(ctx, &appsapi.RevisionList{}, client.Limit(1))
}

func newManager(ctx context.Context, hub *rest.Config, options Options) (manager.Manager, error) {
	payloads, err := labels.Parse(appsapi.LabelPayloadOf)
	if err != nil {
		return nil, err
	}
	mgr, err := manager.New(hub, manager.Options{
		Scheme:   scheme.Hub(),
		Logger:   options.Log.V(1), // errors still show, and two dozen lines of start-up do not
		NewCache: newEarlyCache,
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject:         map[client.Object]cache.ByObject{&corev1.Secret{}: {Label: payloads}},
		},
		Client:      client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}},
		Controller:  config.Controller{SkipNameValidation: ptr.To(true)}, // a process may run one hub after another
		Metrics:     metricsserver.Options{BindAddress: "0"},
		BaseContext: func() context.Context { return context.WithoutCancel(ctx) }, // it carries the fence
	})
	if err != nil {
		return nil, fmt.Errorf("set up the hub: %w", err)
	}
	return mgr, nil
}
