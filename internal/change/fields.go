package change

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// The field managers of commands. Users' objects record them, so they must never change.
const (
	ApplyManager = "atoll-apply"
	EditManager  = "atoll-edit"
	// KubectlManager is that of 'kubectl apply' without --server-side.
	KubectlManager = "kubectl-client-side-apply"
)

// Editable returns the part of an object that users write.
func Editable(object *unstructured.Unstructured) *unstructured.Unstructured {
	editable := WithHolds(object, nil)
	delete(editable.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields"} {
		unstructured.RemoveNestedField(editable.Object, "metadata", field)
	}
	return editable
}

// Same tells whether two versions of an object agree in what users write.
func Same(a, b *unstructured.Unstructured) bool {
	return reflect.DeepEqual(Editable(a).Object, Editable(b).Object)
}

// DroppedSinceKubectl returns the fields that 'kubectl apply' last set on live, and that a file no longer has.
func DroppedSinceKubectl(live, file *unstructured.Unstructured) [][]string {
	var last map[string]any
	if live == nil || json.Unmarshal([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &last) != nil {
		return nil
	}
	delete(last, "status")
	metadata, _ := last["metadata"].(map[string]any)
	last["metadata"] = map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}
	return dropped(nil, last, file.Object)
}

func dropped(path []string, last, now map[string]any) [][]string {
	var paths [][]string
	for key, value := range last {
		at := append(slices.Clip(path), key)
		if inner, isMap := value.(map[string]any); isMap {
			innerNow, _ := now[key].(map[string]any)
			paths = append(paths, dropped(at, inner, innerNow)...)
		} else if value != nil && now[key] == nil {
			paths = append(paths, at)
		}
	}
	return paths
}

// KeepApplied returns an edited object's managed fields, with all that apply owned before the edit given back to it.
// So, as with kubectl, a field that was edited still goes when its file drops it. It returns nil if apply lost nothing.
func KeepApplied(before, after []metav1.ManagedFieldsEntry) ([]metav1.ManagedFieldsEntry, error) {
	isApply := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == ApplyManager }
	was, is := slices.IndexFunc(before, isApply), slices.IndexFunc(after, isApply)
	if was < 0 || is >= 0 && reflect.DeepEqual(before[was].FieldsV1, after[is].FieldsV1) {
		return nil, nil
	}
	applied, err := fieldSet(before[was])
	if err != nil {
		return nil, err
	}
	entries := []metav1.ManagedFieldsEntry{before[was]}
	for _, entry := range slices.DeleteFunc(slices.Clone(after), isApply) {
		if entry.Manager == EditManager {
			edited, err := fieldSet(entry)
			if err != nil {
				return nil, err
			}
			rest, err := edited.Difference(applied).ToJSON()
			if err != nil {
				return nil, err
			}
			entry.FieldsV1 = metav1.NewFieldsV1(string(rest))
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func fieldSet(entry metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	set := &fieldpath.Set{}
	return set, set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes()))
}
