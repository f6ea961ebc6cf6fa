package reference

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/crds"
	"github.com/atoll-fleet/atoll/internal/scheme"
)

// Kind is what a CustomResourceDefinition says of its stored version.
type Kind struct {
	schema.GroupVersionKind
	Namespaced bool
	ShortNames []string
	// UsersWrite is false for the kinds that only the hub and the agents write.
	UsersWrite bool
	Schema     map[string]any
	goType     reflect.Type
}

// writtenByUsers is in the order in which they meet them.
var writtenByUsers = []string{
	appsapi.KindSubscription, appsapi.KindLocalization, appsapi.KindGlobalization, appsapi.KindHelmChart, clustersapi.KindManagedCluster, appsapi.KindManifest,
}

// Kinds returns Atoll's kinds, with those that users write first.
func Kinds() ([]Kind, error) {
	definitions, err := crds.All()
	if err != nil {
		return nil, err
	}
	var kinds []Kind
	for _, crd := range definitions {
		spec := child(crd.Object, "spec")
		versions, _ := spec["versions"].([]any)
		if len(versions) != 1 {
			return nil, fmt.Errorf("%s has %d versions, and the reference can describe only one", crd.GetName(), len(versions))
		}
		version, _ := versions[0].(map[string]any)
		kind := Kind{Namespaced: spec["scope"] == "Namespaced", Schema: child(child(version, "schema"), "openAPIV3Schema")}
		kind.Group, kind.Version, kind.Kind = text(spec, "group"), text(version, "name"), text(child(spec, "names"), "kind")
		kind.ShortNames, _, _ = unstructured.NestedStringSlice(spec, "names", "shortNames")
		kind.UsersWrite = slices.Contains(writtenByUsers, kind.Kind)
		object, err := scheme.Hub().New(kind.GroupVersionKind)
		if err != nil {
			return nil, err
		}
		kind.goType = reflect.TypeOf(object).Elem()
		kinds = append(kinds, kind)
	}
	rank := func(kind Kind) int { return slices.Index(append(slices.Clone(writtenByUsers), kind.Kind), kind.Kind) }
	slices.SortStableFunc(kinds, func(a, b Kind) int { return cmp.Compare(rank(a), rank(b)) })
	return kinds, nil
}

// child returns nil if there is no such object, and text "".
func child(object map[string]any, key string) map[string]any {
	value, _ := object[key].(map[string]any)
	return value
}

func text(object map[string]any, key string) string {
	value, _ := object[key].(string)
	return value
}
