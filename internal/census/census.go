// Package census sums up the clusters below a hub, and publishes the sum in one small object.
// A parent reads only that, so its cost does not grow with the child's fleet.
package census

import (
	"encoding/json"
	"math"

	"k8s.io/apimachinery/pkg/api/meta"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

// MaxLevels bounds what is counted, so that hubs which were joined in a circle do not count one another for ever.
const MaxLevels = 16

// Take counts a hub's members, and what those that are hubs have reported.
func Take(members []*clustersapi.ManagedCluster) clustersapi.Census {
	var clusters, ready, hubs int64
	levels := int32(1)
	for _, member := range members {
		answers := meta.IsStatusConditionTrue(member.Status.Conditions, clustersapi.ConditionReady)
		below := clustersapi.Census{Clusters: 1, Ready: 1}
		if member.Spec.Hub {
			below = clustersapi.Census{Levels: 1}
			if member.Status.Below != nil {
				below = *member.Status.Below
			}
			if below.Levels >= MaxLevels {
				below = clustersapi.Census{Levels: MaxLevels - 1}
			}
			hubs, levels = hubs+1+int64(below.Hubs), max(levels, below.Levels+1)
		}
		clusters += int64(below.Clusters)
		if answers {
			ready += int64(below.Ready)
		}
	}
	return clustersapi.Census{Clusters: clamp(clusters), Ready: clamp(ready), Hubs: clamp(hubs), Levels: levels}
}

func clamp(n int64) int32 { return int32(max(0, min(n, math.MaxInt32))) }

// Parse reads what a hub published. Whatever is no census gives the zero Census.
func Parse(text string) clustersapi.Census {
	var c clustersapi.Census
	if json.Unmarshal([]byte(text), &c) != nil || !sound(c) {
		return clustersapi.Census{}
	}
	return c
}

func sound(c clustersapi.Census) bool {
	return c.Levels > 0 && c.Hubs >= 0 && c.Ready >= 0 && c.Ready <= c.Clusters
}

// Below returns a member's status.below, given what was just heard from it. One that is silent keeps its last counts.
func Below(member *clustersapi.ManagedCluster, heard clustersapi.Census) *clustersapi.Census {
	switch {
	case !member.Spec.Hub:
		return nil
	case sound(heard):
		return &heard
	}
	return member.Status.Below
}
