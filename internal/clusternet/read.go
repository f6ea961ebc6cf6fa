// Package clusternet turns what a Clusternet hub holds into files that 'atoll apply' takes. It never writes to that hub.
package clusternet

import (
	"context"
	"errors"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/crds"
	"github.com/atoll-fleet/atoll/internal/store"
)

// Hub holds a Clusternet hub's objects by kind. They are untyped, since some of Atoll's types of those names differ.
type Hub map[string][]*unstructured.Unstructured

var kinds = []schema.GroupVersionKind{
	clustersapi.GroupVersion.WithKind(clustersapi.KindManagedCluster),
	appsapi.GroupVersion.WithKind(appsapi.KindManifest),
	appsapi.GroupVersion.WithKind(appsapi.KindHelmChart),
	appsapi.GroupVersion.WithKind(appsapi.KindSubscription),
	appsapi.GroupVersion.WithKind(appsapi.KindGlobalization),
	appsapi.GroupVersion.WithKind(appsapi.KindLocalization),
	appsapi.GroupVersion.WithKind(appsapi.KindDescription),
}

// Read needs only the API server, so Clusternet itself may be stopped.
func Read(ctx context.Context, server client.Reader) (Hub, error) {
	definition := &unstructured.Unstructured{}
	definition.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	switch err := server.Get(ctx, client.ObjectKey{Name: "subscriptions." + appsapi.GroupVersion.Group}, definition); {
	case apierrors.IsNotFound(err):
		return nil, errors.New("this cluster lacks Clusternet's CustomResourceDefinitions; choose Clusternet's parent cluster with --context")
	case err != nil:
		return nil, err
	case crds.IsAtolls(definition):
		return nil, errors.New("this cluster is an Atoll hub already; choose Clusternet's parent cluster with --context")
	}
	hub := Hub{}
	for _, kind := range kinds {
		empty := &unstructured.UnstructuredList{}
		empty.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		objects, err := store.List[*unstructured.Unstructured](ctx, server, empty)
		// A kind whose definition is gone has no objects.
		if err != nil && !errors.Is(err, store.ErrNotInstalled) {
			return nil, fmt.Errorf("list the %s objects: %w", kind.Kind, err)
		}
		hub[kind.Kind] = objects
	}
	return hub, nil
}
