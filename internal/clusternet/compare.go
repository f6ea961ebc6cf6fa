package clusternet

import (
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/preview"
)

// Comparison says how what Atoll would deliver differs from what Clusternet last did. It holds no values, which may be secret.
type Comparison struct {
	// Same counts the objects that would not change, once for each cluster.
	Same int
	// Differences has the names of the clusters for each.
	Differences map[string][]string
}

// Compare holds Atoll's rendering against Clusternet's Descriptions. Charts take no part, since a Description has only their values.
func (i *Import) Compare(descriptions []*unstructured.Unstructured, rendered []preview.Cluster) Comparison {
	delivered := map[string]map[appsapi.ObjectRef]map[string]any{}
	for _, description := range descriptions {
		cluster := i.members[description.GetNamespace()].name
		if delivered[cluster] == nil {
			delivered[cluster] = map[appsapi.ObjectRef]map[string]any{}
		}
		for _, object := range objectsIn(description) {
			delivered[cluster][change.RefOf(object)] = object.Object
		}
	}
	c := Comparison{Differences: map[string][]string{}}
	for _, cluster := range rendered {
		note := func(ref appsapi.ObjectRef, what string) {
			line := ref.String() + " " + what
			c.Differences[line] = append(c.Differences[line], cluster.Name)
		}
		old := delivered[cluster.Name]
		for _, object := range cluster.Objects {
			if object.Release != nil {
				continue
			}
			before, found := old[object.Ref]
			delete(old, object.Ref)
			if !found {
				note(object.Ref, "would be delivered, and Clusternet has not delivered it")
			} else if paths := differences("", before, decoded(object.JSON()).Object); len(paths) > 0 {
				note(object.Ref, "would change at "+phrase.FirstFew(paths, 3))
			} else {
				c.Same++
			}
		}
		// The error that made the rendering incomplete says more than a list of what it lacks.
		if !cluster.Incomplete {
			for ref := range old {
				note(ref, "is delivered by Clusternet, and would be left running unmanaged")
			}
		}
	}
	return c
}

// Lines gives each difference once, after its clusters.
func (c Comparison) Lines() []string {
	var lines []string
	for _, line := range slices.Sorted(maps.Keys(c.Differences)) {
		lines = append(lines, preview.Note{Clusters: c.Differences[line], Message: line}.String())
	}
	return lines
}

// objectsIn passes over what is no object, such as the values in a chart's Description.
func objectsIn(description *unstructured.Unstructured) []*unstructured.Unstructured {
	if deployer, _, _ := unstructured.NestedString(description.Object, "spec", "deployer"); deployer != "Generic" {
		return nil
	}
	raw, _, _ := unstructured.NestedStringSlice(description.Object, "spec", "raw")
	var objects []*unstructured.Unstructured
	for _, encoded := range raw {
		text, _ := base64.StdEncoding.DecodeString(encoded) // the schema has checked it
		if object := decoded(text); object.GetKind() != "" {
			objects = append(objects, object)
		}
	}
	return objects
}

// decoded gives both sides the same types of numbers, and takes the same marks off them.
func decoded(text []byte) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if object.UnmarshalJSON(text) != nil {
		return &unstructured.Unstructured{}
	}
	tidy(object)
	return object
}

// differences returns JSON pointers. An absent field equals one that is null.
func differences(path string, a, b any) []string {
	var paths []string
	mapA, isMapA := a.(map[string]any)
	mapB, isMapB := b.(map[string]any)
	listA, _ := a.([]any)
	listB, _ := b.([]any)
	switch {
	case isMapA && isMapB:
		keys := slices.AppendSeq(slices.Collect(maps.Keys(mapA)), maps.Keys(mapB))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			paths = append(paths, differences(path+"/"+pointerEscaper.Replace(key), mapA[key], mapB[key])...)
		}
	case len(listA) > 0 && len(listA) == len(listB):
		for n := range listA {
			paths = append(paths, differences(fmt.Sprintf("%s/%d", path, n), listA[n], listB[n])...)
		}
	case !reflect.DeepEqual(a, b):
		paths = []string{path}
	}
	return paths
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")
