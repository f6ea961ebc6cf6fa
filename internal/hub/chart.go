package hub

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// addCharts reports every HelmChart as unsupported, so that none is silently ignored.
func addCharts(mgr manager.Manager) error {
	c, recorder := mgr.GetClient(), mgr.GetEventRecorder(eventReporter)
	conditions := append(condition.Unsupported([]fleet.Unsupported{{Message: fleet.UnsupportedChart}}),
		condition.New(appsapi.ConditionReady, false, appsapi.ReasonUnsupported, fleet.UnsupportedChart))
	return builder.ControllerManagedBy(mgr).
		For(&appsapi.HelmChart{}).
		WithOptions(controllerOptions(1)).
		Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			chart := &appsapi.HelmChart{}
			if err := c.Get(ctx, request.NamespacedName, chart); err != nil {
				return result(ctx, 0, client.IgnoreNotFound(err))
			}
			return result(ctx, 0, observe(ctx, c, recorder, chart, &chart.Status.Observation, conditions...))
		}))
}
