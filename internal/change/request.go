package change

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// requests are the annotations with which a command asks something of a Subscription once. A copy in a file would ask
// again, and a file without them would take them back, so they are no part of what is applied or edited.
var requests = []struct{ annotation, commands string }{
	{appsapi.AnnotationSync, "'atoll sync'"},
	{appsapi.AnnotationSyncClusters, "'atoll sync'"},
	{appsapi.AnnotationRebalance, "'atoll rebalance'"},
	{appsapi.AnnotationApprovedRemoval, "'atoll promote'"},
	{appsapi.AnnotationApprovedStage, "'atoll promote'"},
	{appsapi.AnnotationAbort, "'atoll abort'"},
	{appsapi.AnnotationResume, "'atoll resume'"},
	{appsapi.AnnotationHold, "'atoll rollback' or 'atoll resume'"},
}

// WithRequestsOf returns a copy of an object that has the requests of its live version, which may be nil, and no others.
func WithRequestsOf(object, live *unstructured.Unstructured) *unstructured.Unstructured {
	annotations, current := object.GetAnnotations(), annotationsOf(live)
	if annotations == nil {
		annotations = map[string]string{}
	}
	for _, request := range requests {
		delete(annotations, request.annotation)
		if value, asked := current[request.annotation]; asked {
			annotations[request.annotation] = value
		}
	}
	if len(annotations) == 0 {
		annotations = nil
	}
	object = object.DeepCopy()
	object.SetAnnotations(annotations)
	return object
}

func annotationsOf(object *unstructured.Unstructured) map[string]string {
	if object == nil {
		return nil
	}
	return object.GetAnnotations()
}

// noteRequests warns of each request that the input would have made, changed or, in an edit, taken back.
func (c *checker) noteRequests() {
	for _, item := range c.Input.Items {
		if !item.Own || item.Ref.Kind != appsapi.KindSubscription {
			continue
		}
		written, current := annotationsOf(item.Content), annotationsOf(c.Hub.Objects[item.Ref])
		for _, request := range requests {
			if value, given := written[request.annotation]; value != current[request.annotation] && (given || c.Input.Mode == Edit) {
				c.report(false, "%s: annotation %s is left as the hub has it; use %s", item, request.annotation, request.commands)
			}
		}
	}
}
