package store

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

// plainList is an UnstructuredList that decodes each item once, and not twice.
// It is for custom resources, whose items all name their kind.
type plainList struct{ unstructured.UnstructuredList }

func (l *plainList) DeepCopyObject() runtime.Object { return &plainList{*l.DeepCopy()} }

func (l *plainList) UnmarshalJSON(text []byte) error {
	var page struct {
		APIVersion string           `json:"apiVersion"`
		Kind       string           `json:"kind"`
		Metadata   map[string]any   `json:"metadata"`
		Items      []map[string]any `json:"items"`
	}
	if err := json.Unmarshal(text, &page); err != nil {
		return err
	}
	l.Object = map[string]any{"apiVersion": page.APIVersion, "kind": page.Kind, "metadata": page.Metadata}
	l.Items = make([]unstructured.Unstructured, len(page.Items))
	for i, item := range page.Items {
		l.Items[i].Object = item
	}
	return nil
}
