package cli

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

// printFleet prints the table of a few clusters, or the counts and the worst of many.
func (a *app) printFleet(clusters []*clustersapi.ManagedCluster, wide, all bool) error {
	badness := clusterBadness(clusters)
	shown := worstOf(clusters, all, badness)
	if len(shown) < len(clusters) {
		fmt.Fprintf(a.out, "%s: %s\n\n", phrase.Count(len(clusters), "cluster"), countsOf(clusters, func(mc *clustersapi.ManagedCluster) string { return clusterReadiness(mc).Reason }))
	}
	if err := printClusterTable(a.outWithStates(), shown, wide, time.Now()); err != nil {
		return err
	}
	if more := len(clusters) - len(shown); more > 0 {
		fmt.Fprintf(a.out, "... and %s; the worst come first, -l picks by label, and --all shows every one\n", phrase.Count(more, "more cluster"))
	}
	// Clusters with one fault share a line. The worst come first here too.
	var messages []string
	names := map[string][]string{}
	if len(shown) < len(clusters) {
		clusters = slices.Clone(clusters)
		slices.SortStableFunc(clusters, func(a, b *clustersapi.ManagedCluster) int { return badness(b) - badness(a) })
	}
	for _, mc := range clusters {
		if ready := clusterReadiness(mc); ready.Status != metav1.ConditionTrue {
			if names[ready.Message] == nil {
				messages = append(messages, ready.Message)
			}
			names[ready.Message] = append(names[ready.Message], mc.Name)
		}
	}
	var warnings []string
	for _, message := range messages {
		if sharing := names[message]; len(sharing) > maxNamedClusters && !all {
			warnings = append(warnings, fmt.Sprintf("clusters %s: %s", phrase.FirstFew(sharing, maxNamedClusters), message))
			continue
		}
		for _, name := range names[message] {
			warnings = append(warnings, fmt.Sprintf("cluster %s: %s", name, message))
		}
	}
	a.warnOfFirst(warnings, all, "--all")
	return nil
}

// clusterBadness ranks a cluster that is not ready above one that is tainted, and a rare fault above a common one, which the summary has told of.
func clusterBadness(clusters []*clustersapi.ManagedCluster) func(*clustersapi.ManagedCluster) int {
	alike := map[string]int{}
	for _, mc := range clusters {
		alike[clusterReadiness(mc).Reason]++
	}
	return func(mc *clustersapi.ManagedCluster) int {
		if ready := clusterReadiness(mc); ready.Status != metav1.ConditionTrue {
			return 2 + len(clusters) - alike[ready.Reason]
		}
		if len(mc.Spec.Taints) > 0 || mc.Annotations[clustersapi.AnnotationEvacuate] == "true" {
			return 1
		}
		return 0
	}
}
