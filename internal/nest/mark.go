package nest

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/nest/parcel"
)

const fieldManager = "atoll-parent"

// mark is a write to an object's labels and annotations, which is no part of the change.
type mark struct {
	object   client.Object
	metadata map[string]any
}

// remark lets go of what is kept, and passes a request to sync on to the Subscriptions that were there before it.
func remark(s parcel.Situation, decision parcel.Decision) (marks []mark) {
	add := func(key parcel.Key, wanted func(metav1.Object) bool, metadata map[string]any) {
		for _, live := range parcel.Stored(s.Child, key) {
			if wanted(live) {
				marks = append(marks, mark{live.(client.Object), metadata})
			}
		}
	}
	for _, key := range decision.Kept {
		add(key, func(metav1.Object) bool { return true }, map[string]any{
			"labels": map[string]any{appsapi.LabelFromParent: nil}, "annotations": map[string]any{appsapi.AnnotationParent: nil},
		})
	}
	request := parcel.SyncRequest(s.Spec)
	for _, item := range decision.Items {
		if request != "" && item.Own && !item.Drop && item.Ref.Kind == appsapi.KindSubscription {
			add(parcel.Key{ObjectRef: item.Ref, Own: true},
				func(live metav1.Object) bool { return live.GetAnnotations()[appsapi.AnnotationParentSync] != request },
				map[string]any{"annotations": map[string]any{appsapi.AnnotationParentSync: request, appsapi.AnnotationSync: request}})
		}
	}
	return marks
}

func (m mark) write(ctx context.Context, hub client.Writer) error {
	patch, _ := json.Marshal(map[string]any{"metadata": m.metadata}) // strings always encode
	err := hub.Patch(ctx, m.object.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, patch), client.FieldOwner(fieldManager))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("annotate %s in the child hub: %w", client.ObjectKeyFromObject(m.object), err)
	}
	return nil
}
