package plan

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// Live is all that decisions need of an object in a member. It is small enough to keep for every object.
type Live struct {
	UID        types.UID
	Generation int64
	// Owner is the value of AnnotationOwner, and Labelled tells whether LabelManagedBy is in place.
	Owner    string
	Labelled bool
	// Prune is the value of appsapi.AnnotationPrune.
	Prune string
	// Fields is the Fingerprint, leaving out the replicas.
	Fields        string
	Replicas      *int64
	ReadyReplicas int64
	// Serving counts the ready replicas that are meant to stay. For a custom kind that does not say, its health decides.
	Serving       int64
	Health        State
	HealthMessage string
	// Expires is set for a Job that the member deletes once it has finished.
	Expires bool
	// Deleted is when its deletion was asked for, and Finalizers are what that waits for.
	Deleted    time.Time
	Finalizers []string
	// Defines is the kind that a CustomResourceDefinition adds.
	Defines schema.GroupKind
	// Scales is the target of a HorizontalPodAutoscaler.
	Scales *appsapi.ObjectRef
	// Release is the one that Helm's annotations name, and Record is set for a Secret in which Helm keeps a revision.
	Release appsapi.ObjectRef
	Record  *Record
}

// Terminating tells whether the object is being deleted.
func (l *Live) Terminating() bool { return !l.Deleted.IsZero() }

// Observe summarizes an object. replicasPointer is empty for a kind that cannot be scaled.
func Observe(ref appsapi.ObjectRef, object *unstructured.Unstructured, replicasPointer string) *Live {
	live := &Live{
		UID:        object.GetUID(),
		Generation: object.GetGeneration(),
		Owner:      annotation(object.Object, AnnotationOwner),
		Labelled:   text(object.Object, "metadata", "labels", LabelManagedBy) == ManagedByAtoll,
		Prune:      pruneOf(object.Object),
		Release:    releaseOf(object.Object),
		Record:     recordOf(object),
		Fields:     Fingerprint(object, nil, []string{replicasPointer}),
		Replicas:   ReplicasOf(object.Object, replicasPointer),
		Defines:    definedKind(ref, object.Object),
	}
	live.Health, live.HealthMessage = health(object)
	if live.Replicas != nil {
		var counted bool
		live.ReadyReplicas, counted, _ = unstructured.NestedInt64(object.Object, "status", "readyReplicas")
		if live.Serving = min(live.ReadyReplicas, *live.Replicas); !counted && IsCustom(ref) && live.Health == Ready {
			live.Serving = *live.Replicas
		}
	}
	if deleted := object.GetDeletionTimestamp(); deleted != nil {
		live.Deleted, live.Finalizers = deleted.Time, object.GetFinalizers()
	}
	switch KindOf(ref) {
	case NamespaceKind:
		if live.Terminating() {
			inSpec, _, _ := unstructured.NestedStringSlice(object.Object, "spec", "finalizers")
			live.Finalizers = append(live.Finalizers, inSpec...)
		}
	case jobKind:
		_, live.Expires, _ = unstructured.NestedInt64(object.Object, "spec", "ttlSecondsAfterFinished")
	case AutoscalerKind:
		target, _, _ := unstructured.NestedStringMap(object.Object, "spec", "scaleTargetRef")
		group := schema.FromAPIVersionAndKind(target["apiVersion"], target["kind"]).Group
		live.Scales = &appsapi.ObjectRef{Group: group, Kind: target["kind"], Namespace: ref.Namespace, Name: target["name"]}
	}
	return live
}

// ReplicasOf returns the count under pointer, or nil.
func ReplicasOf(content map[string]any, pointer string) *int64 {
	value, _ := lookup(content, tokens(pointer))
	if count, ok := value.(int64); ok {
		return &count
	}
	return nil
}

// Ignores tells whether pointer lies under any of the ignored ones.
func Ignores(ignored []string, pointer string) bool {
	return slices.ContainsFunc(ignored, func(ancestor string) bool { return within(pointer, ancestor) })
}

// health is kstatus's verdict, disregarding deletion: a Job's result still counts while it expires.
func health(object *unstructured.Unstructured) (State, string) {
	if metadata, ok := object.Object["metadata"].(map[string]any); ok && object.GetDeletionTimestamp() != nil {
		object = &unstructured.Unstructured{Object: maps.Clone(object.Object)}
		object.Object["metadata"] = maps.Clone(metadata)
		object.SetDeletionTimestamp(nil)
	}
	if readyIsOutdated(object) {
		return Waiting, "its Ready condition is that of an earlier generation"
	}
	result, err := status.Compute(object)
	switch {
	case err != nil:
		return Waiting, "its status cannot be read: " + err.Error()
	case result.Status == status.CurrentStatus:
		return Ready, ""
	case result.Status == status.FailedStatus:
		return Unhealthy, result.Message
	}
	return Waiting, result.Message
}

// readyIsOutdated covers kinds that record the generation in their conditions alone, where kstatus does not look.
func readyIsOutdated(object *unstructured.Unstructured) bool {
	if _, found := lookup(object.Object, []string{"status", "observedGeneration"}); found {
		return false
	}
	value, _ := lookup(object.Object, []string{"status", "conditions"})
	conditions, _ := value.([]any)
	return slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any)
		observed, _ := condition["observedGeneration"].(int64)
		return condition["type"] == "Ready" && observed > 0 && observed < object.GetGeneration()
	})
}
