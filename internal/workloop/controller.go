package workloop

import (
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// ControllerOptions are for the controllers that run on a manager. They cap the wait between retries,
// since the default of 16 minutes outlasts anybody's patience.
func ControllerOptions(workers int) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, 15*time.Second),
		SkipNameValidation:      new(true), // a process may run one hub after another
	}
}
