package cli

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/census"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/release"
)

// asTemplateNote tells a Subscription that is stored for child hubs from one of the same name that is in force here.
func asTemplateNote(step *change.Step) string {
	if !step.Own && kinds.IsAtoll(step.Ref.Group, step.Ref.Kind) {
		return " (as a template)"
	}
	return ""
}

// belowHeader heads the column that tables have when a member is a hub.
const belowHeader = "READY-BELOW"

func anyHub(clusters []*clustersapi.ManagedCluster) bool {
	return slices.ContainsFunc(clusters, func(mc *clustersapi.ManagedCluster) bool { return mc.Spec.Hub })
}

func censusCell(mc *clustersapi.ManagedCluster) string {
	switch below := mc.Status.Below; {
	case !mc.Spec.Hub:
		return "-"
	case below == nil:
		return "?"
	case !meta.IsStatusConditionTrue(mc.Status.Conditions, clustersapi.ConditionReady):
		return fmt.Sprintf("?/%d", below.Clusters)
	default:
		return fmt.Sprintf("%d/%d", below.Ready, below.Clusters)
	}
}

// printCensus sums up a list of clusters that has hubs.
func (a *app) printCensus(clusters []*clustersapi.ManagedCluster) {
	if !anyHub(clusters) {
		return
	}
	sum := census.Take(clusters)
	fmt.Fprintf(a.out, "\nIn all, %s.\n", release.DescribeTally(appsapi.Tally{Hubs: sum.Hubs, Clusters: sum.Clusters, Ready: sum.Ready}))
	if sum.Levels >= census.MaxLevels {
		a.warnf("hubs are nested %d deep, and no deeper ones are counted; if they were joined in a circle, break it with 'atoll leave'", census.MaxLevels)
	}
}

func tallyCell(below *appsapi.Tally) string {
	if below == nil {
		return "-"
	}
	return fmt.Sprintf("%d/%d", below.Ready, below.Clusters)
}
