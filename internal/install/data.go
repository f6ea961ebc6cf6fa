package install

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/crds"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/store"
)

// Data is what a hub stores.
type Data struct {
	// Counts has the number of objects of each kind that has any.
	Counts map[string]int
	// Members leave the hub.
	Members []client.ObjectKey
	// definitions start with that of Subscriptions.
	definitions []*unstructured.Unstructured
}

// readData also returns the rest of what 'install --crds-only' made.
func readData(ctx context.Context, hub client.Reader) (data *Data, rest []*unstructured.Unstructured, err error) {
	base, err := store.Installation()
	if err != nil {
		return nil, nil, err
	}
	data = &Data{Counts: map[string]int{}}
	var others []*unstructured.Unstructured
	for _, object := range base {
		if object.GetKind() != "CustomResourceDefinition" {
			others = append(others, object)
		} else if err := data.add(ctx, hub, object); err != nil {
			return nil, nil, err
		}
	}
	secrets, err := payloadSecrets(ctx, hub)
	if err != nil {
		return nil, nil, err
	}
	if len(secrets) > 0 {
		data.Counts[secretKind.Kind] = len(secrets)
	}
	rest, err = existing(ctx, hub, others...)
	// Clusternet has a namespace of the same name, which may outlive its CRDs.
	rest = slices.DeleteFunc(rest, func(o *unstructured.Unstructured) bool {
		return o.GetName() == appsapi.TemplateNamespace && o.GetLabels()[appsapi.LabelHubNamespace] != "true"
	})
	return data, rest, err
}

func (d *Data) add(ctx context.Context, hub client.Reader, definition *unstructured.Unstructured) error {
	live, err := get(ctx, hub, definition)
	if live == nil {
		return err
	}
	if !crds.IsAtolls(live) {
		return fmt.Errorf("the CustomResourceDefinition %s is not Atoll's, so this seems to be a Clusternet hub; nothing was changed: choose Atoll's hub with --context", live.GetName())
	}
	kind := kindOf(live)
	objects, err := store.ListMetadata(ctx, hub, kind)
	if err != nil {
		return err
	}
	if len(objects) > 0 {
		d.Counts[kind.Kind] = len(objects)
	}
	if kind.Kind == clustersapi.KindManagedCluster {
		for _, object := range objects {
			d.Members = append(d.Members, client.ObjectKeyFromObject(object))
		}
	}
	if kind.Kind == appsapi.KindSubscription {
		d.definitions = slices.Insert(d.definitions, 0, live)
	} else {
		d.definitions = append(d.definitions, live)
	}
	return nil
}

func kindOf(definition *unstructured.Unstructured) schema.GroupVersionKind {
	group, _, _ := unstructured.NestedString(definition.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(definition.Object, "spec", "names", "kind")
	if group == clustersapi.GroupVersion.Group {
		return clustersapi.GroupVersion.WithKind(kind)
	}
	return appsapi.GroupVersion.WithKind(kind)
}

func payloadSecrets(ctx context.Context, hub client.Reader) ([]*metav1.PartialObjectMetadata, error) {
	return store.ListMetadata(ctx, hub, corev1.SchemeGroupVersion.WithKind("Secret"), client.MatchingFields{"type": string(payload.SecretType)})
}
