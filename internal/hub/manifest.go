package hub

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/workloop"
)

// unreadableRetry is how often a payload is tried again. kubectl may create its Secrets after the Manifest.
const unreadableRetry = 2 * time.Second

// manifests keeps the status of Manifests, which plain kubectl can write without the checks of 'atoll apply'.
type manifests struct {
	client client.Client
	events events.EventRecorder
	parsed *parsed
}

func addManifests(mgr manager.Manager, parsed *parsed) error {
	r := &manifests{client: mgr.GetClient(), events: mgr.GetEventRecorder(eventReporter), parsed: parsed}
	return builder.ControllerManagedBy(mgr).
		Named("manifest").
		Watches(&appsapi.Manifest{}, after(statusDelay, itself), builder.WithPredicates(specChanged)).
		WithOptions(workloop.ControllerOptions(2)).
		Complete(r)
}

func (r *manifests) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	manifest := &appsapi.Manifest{}
	if err := r.client.Get(ctx, request.NamespacedName, manifest); err != nil {
		return result(ctx, 0, client.IgnoreNotFound(err))
	}
	var recheck time.Duration
	var ready metav1.Condition
	if manifest.Namespace != appsapi.TemplateNamespace {
		ready = invalid("only Manifests in namespace " + appsapi.TemplateNamespace + " are templates; move it there")
	} else if template, err := r.parsed.template(ctx, manifest); err != nil {
		ready, recheck = invalid(fmt.Sprintf("the template cannot be read; apply it again: %v", err)), unreadableRetry
	} else {
		ready = checkTemplate(template)
	}
	return result(ctx, recheck, observe(ctx, r.client, r.events, manifest, &manifest.Status, ready))
}

func invalid(message string) metav1.Condition {
	return condition.New(appsapi.ConditionReady, false, appsapi.ReasonInvalid, message)
}

func checkTemplate(t *fleet.Template) metav1.Condition {
	if namespaced, _ := kinds.Namespaced(t.Ref.Group, t.Ref.Kind); namespaced && t.Ref.Namespace == "" {
		return invalid(fmt.Sprintf("%s has no namespace; set template.metadata.namespace", t.Ref))
	}
	message := "stores " + t.Ref.String()
	for _, finding := range kinds.Check(t.Object) {
		if finding.Fault == kinds.WrongType {
			return invalid(fmt.Sprintf("%s: %s: %s", t.Ref, finding.Path, finding.Message))
		}
		message += fmt.Sprintf("; warning: %s: %s", finding.Path, finding.Message)
	}
	return condition.New(appsapi.ConditionReady, true, appsapi.ReasonReady, message)
}

// observe gives an object's status exactly these conditions.
func observe(ctx context.Context, c client.Client, recorder events.EventRecorder, object client.Object, status *appsapi.Observation, conditions ...metav1.Condition) error {
	before := *status
	if *status = condition.Observe(before, object.GetGeneration(), time.Now(), conditions...); equality.Semantic.DeepEqual(before, *status) {
		return nil
	}
	return writeObservation(ctx, c, recorder, object, before, *status)
}
