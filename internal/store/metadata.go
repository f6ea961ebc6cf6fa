package store

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// MetadataListOf returns an empty list that asks for no more than the metadata of a kind.
func MetadataListOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

// ListMetadata reads the metadata of a kind in pages. Each item carries the kind, so that it can be written.
func ListMetadata(ctx context.Context, reader client.Reader, kind schema.GroupVersionKind, options ...client.ListOption) ([]*metav1.PartialObjectMetadata, error) {
	items, err := List[*metav1.PartialObjectMetadata](ctx, reader, MetadataListOf(kind), options...)
	if err != nil {
		return nil, fmt.Errorf("list the %s objects: %w", kind.Kind, err)
	}
	for _, item := range items {
		item.SetGroupVersionKind(kind)
	}
	return items, nil
}
