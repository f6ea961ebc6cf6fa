package cli

import (
	"cmp"
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/diff"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

// objectReach is one action on one object, with the number of clusters where it is taken.
type objectReach struct {
	object   diff.Object
	clusters int
}

// reachOfObjects sums up groups that are too many to show. Deletions come first, and then what reaches most clusters.
func reachOfObjects(groups []diff.Group) []objectReach {
	type key struct {
		ref    appsapi.ObjectRef
		action diff.Action
	}
	var order []key
	clusters := map[key]map[string]bool{}
	for _, group := range groups {
		for _, object := range group.Objects {
			k := key{object.ObjectRef, object.Action}
			if clusters[k] == nil {
				order, clusters[k] = append(order, k), map[string]bool{}
			}
			for _, name := range group.Clusters {
				clusters[k][name] = true
			}
		}
	}
	reaches := make([]objectReach, len(order))
	for i, k := range order {
		reaches[i] = objectReach{diff.Object{ObjectRef: k.ref, Action: k.action}, len(clusters[k])}
	}
	slices.SortStableFunc(reaches, func(a, b objectReach) int {
		return cmp.Or(firstTrue(deletes(b.object))-firstTrue(deletes(a.object)), b.clusters-a.clusters)
	})
	return reaches
}

func (r objectReach) String() string {
	return fmt.Sprintf("%s in %s", diffHeading(r.object), phrase.Count(r.clusters, "cluster"))
}

func deletes(object diff.Object) bool { return object.Action == diff.Delete }

// worstGroups picks those that delete and then the widest, in the report's order, since one group builds on another.
func worstGroups(report *diff.Report, all bool) []diff.Group {
	indices, badness := make([]int, len(report.Groups)), make([]int, len(report.Groups))
	for i, group := range report.Groups {
		indices[i], badness[i] = i, len(group.Clusters)+report.Total*firstTrue(slices.ContainsFunc(group.Objects, deletes))
	}
	var shown []diff.Group
	for _, i := range slices.Sorted(slices.Values(worstOf(indices, all, func(i int) int { return badness[i] }))) {
		shown = append(shown, report.Groups[i])
	}
	return shown
}
