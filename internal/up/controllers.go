package up

import (
	"context"
	"time"

	"k8s.io/client-go/rest"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/hub"
)

// restartPause lets the controllers' last requests end before others begin.
const restartPause = 5 * time.Second

// runControllers starts them again when they lose the Lease, as after a sleep or an outage of etcd.
// 'atoll hub' exits then, but here that would take the API server down too.
func runControllers(ctx context.Context, config *rest.Config, options Options) error {
	controllers := hub.Options{
		LeaderElectionNamespace: appsapi.TemplateNamespace,
		Health:                  options.Health,
		OnLead:                  func() { options.Log.V(1).Info("The hub is running") },
		Scheduling:              options.Scheduling,
		Log:                     options.Log,
	}
	if options.Etcd == nil {
		// The directory's lock proves that an earlier holder of this name is gone.
		controllers.Identity = "atoll-up"
	}
	for {
		err := hub.Run(ctx, config, controllers)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // being told to stop is no failure
		}
		options.Log.Error(err, "The controllers stopped, and will start again")
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(restartPause):
		}
	}
}
