package clusternet

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// member is a cluster as it will be once it has joined Atoll. Its ID changes, since Clusternet's is the UID of a Lease.
type member struct {
	name, namespace string
	// label is the value of its label cluster-name.
	label string
}

func (i *Import) addClusters(stored []*unstructured.Unstructured) {
	i.members, i.byID = map[string]member{}, map[string]member{}
	stored = slices.Clone(stored)
	// A cluster that registered again left its older ManagedCluster behind, so the newest keeps the name.
	slices.SortStableFunc(stored, func(a, b *unstructured.Unstructured) int {
		return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time)
	})
	taken := map[string]bool{}
	for _, old := range stored {
		cluster, spec := asWritten(old)
		labels := cluster.GetLabels()
		id, _ := spec["clusterId"].(string)
		m := member{name: old.GetName()}
		if taken[m.name] {
			m.name += "-" + fleet.Hash(old.GetNamespace())[:5]
			i.warn(old, "a newer cluster has the same name, so this one is called %s; check the selectors that use the name", m.name)
			delete(labels, clustersapi.LabelClusterName)
		}
		m.namespace, taken[m.name] = fleet.DefaultClusterNamespace(m.name), true
		m.label = cmp.Or(labels[clustersapi.LabelClusterName], m.name)
		i.members[old.GetNamespace()], i.byID[cmp.Or(labels[clustersapi.LabelClusterID], id)] = m, m

		delete(spec, "clusterId")
		delete(labels, clustersapi.LabelClusterID)
		if labels[clustersapi.LabelClusterName] == m.name {
			delete(labels, clustersapi.LabelClusterName)
		}
		cluster.SetLabels(nilIfEmpty(labels))
		cluster.SetName(m.name)
		cluster.SetNamespace(m.namespace)
		if taints := mapsIn(spec["taints"]); len(taints) > 0 {
			i.warn(old, "it has taints, which joining does not set; add them to the new ManagedCluster before you apply the Subscriptions")
		}
		i.Clusters = append(i.Clusters, cluster)
	}
}

// selectByName rewrites a label selector that goes by cluster IDs, which would match no cluster any more.
func (i *Import) selectByName(owner *unstructured.Unstructured, labelSelector any) {
	selector, _ := labelSelector.(map[string]any)
	nameOf := func(id any) (string, bool) {
		m, found := i.byID[fmt.Sprint(id)]
		if !found {
			i.warn(owner, "it selects the cluster ID %v, which no cluster has", id)
		}
		return m.label, found
	}
	for _, expression := range mapsIn(selector["matchExpressions"]) {
		ids, _ := expression["values"].([]any)
		if expression["key"] != clustersapi.LabelClusterID {
			continue
		}
		var names []any
		for _, id := range ids {
			if name, found := nameOf(id); found {
				names = append(names, name)
			}
		}
		// IDs that no cluster has mean the same after the move.
		if len(names) > 0 {
			expression["key"], expression["values"] = clustersapi.LabelClusterName, names
		}
	}
	labels, _ := selector["matchLabels"].(map[string]any)
	id, byID := labels[clustersapi.LabelClusterID]
	if !byID {
		return
	}
	// A selector whose ID and name disagree matches nothing, and must go on doing so.
	if name, found := nameOf(id); found && (labels[clustersapi.LabelClusterName] == nil || labels[clustersapi.LabelClusterName] == name) {
		delete(labels, clustersapi.LabelClusterID)
		labels[clustersapi.LabelClusterName] = name
	}
}
