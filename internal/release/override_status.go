package release

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/render"
)

// OverrideInput is all that an override's status is worked out from.
type OverrideInput struct {
	Override   *render.Override
	Generation int64
	Previous   appsapi.Observation
	Catalog    *fleet.Catalog
	// Homeless is set for a Localization in a namespace that is no cluster's.
	Homeless bool
	Reaches  map[appsapi.SubscriptionRef]*Reach
	Now      time.Time
}

// tally is an override's Reaches taken together.
type tally struct {
	clusters          map[Mark]int32
	failure, conflict string
	// waiting is a Subscription whose sync would release the override.
	waiting *appsapi.SubscriptionRef
}

func (in *OverrideInput) tally() tally {
	t, worst := tally{clusters: map[Mark]int32{}}, map[string]Mark{}
	for _, sub := range slices.SortedFunc(maps.Keys(in.Reaches), func(a, b appsapi.SubscriptionRef) int { return cmp.Compare(a.String(), b.String()) }) {
		reach := in.Reaches[sub]
		for cluster, mark := range reach.Marks {
			worst[cluster] = max(worst[cluster], mark)
		}
		t.failure, t.conflict = cmp.Or(t.failure, reach.Failure), cmp.Or(t.conflict, reach.Conflict)
		if reach.Waiting && t.waiting == nil {
			t.waiting = &sub
		}
	}
	for _, mark := range worst {
		t.clusters[mark]++
	}
	return t
}

// SummarizeOverride works out the status of a Globalization or a Localization.
func SummarizeOverride(in *OverrideInput) appsapi.OverrideStatus {
	t := in.tally()
	status := appsapi.OverrideStatus{Applied: t.clusters[MarkApplied] + t.clusters[MarkIneffective], Pending: t.clusters[MarkPending], Failed: t.clusters[MarkFailed]}

	var remarks []metav1.Condition
	if t.conflict != "" {
		remarks = append(remarks, condition.New(appsapi.ConditionConflict, true, appsapi.ReasonConflict, t.conflict))
	}
	if len(t.clusters) == 1 && t.clusters[MarkIneffective] > 0 {
		remarks = append(remarks, condition.New(appsapi.ConditionIneffective, true, appsapi.ReasonIneffective,
			"it changes nothing in any cluster: its entries are skipped, or other overrides or a divided workload's shares beat them; 'atoll explain' shows which"))
	}
	remarks = append(remarks, condition.Unsupported(fleet.UnsupportedInOverride(&in.Override.Spec))...)

	reason, message := in.fault(t)
	ready := reason == ""
	switch {
	case !ready:
	case t.waiting != nil:
		reason, message = appsapi.ReasonPending, fmt.Sprintf("pending in %s, until the next change or %s", phrase.Count(status.Pending, "cluster"), Command("sync", *t.waiting))
	case status.Pending > 0:
		reason, message = appsapi.ReasonPending, "due in "+phrase.Count(status.Pending, "cluster")+"; if it stays so, 'atoll status' says what holds it up"
	case len(remarks) > 0:
		reason, message = remarks[0].Reason, remarks[0].Message
	default:
		reason, message = appsapi.ReasonReady, "applied in "+phrase.Count(status.Applied, "cluster")
	}
	conditions := append([]metav1.Condition{condition.New(appsapi.ConditionReady, ready, reason, message)}, remarks...)
	status.Observation = condition.Observe(in.Previous, in.Generation, in.Now, conditions...)
	return status
}

// fault says why the override is not Ready, or returns nothing.
func (in *OverrideInput) fault(t tally) (reason, message string) {
	o := in.Override
	switch problems := errors.Join(o.Problems()...); {
	case problems != nil:
		return appsapi.ReasonInvalid, problems.Error()
	case t.failure != "":
		return appsapi.ReasonRenderFailed, t.failure
	case in.Homeless:
		return appsapi.ReasonUnknownCluster, fmt.Sprintf("namespace %s is no cluster's; move the Localization to one that 'atoll clusters' shows", o.Namespace)
	case o.Spec.Feed == nil:
		return appsapi.ReasonNoMatch, `it has no feed, so it matches nothing; add spec.feed, with kind "*" for every template`
	case slices.ContainsFunc(in.Catalog.All(), o.Matches), len(t.clusters) > 0: // the latter, inside a chart
	default:
		return appsapi.ReasonNoMatch, fmt.Sprintf("spec.feed (%s) matches no %s; %s", fleet.DescribeFeed(*o.Spec.Feed), fleet.Noun(*o.Spec.Feed), in.Catalog.Advice(*o.Spec.Feed))
	}
	if len(t.clusters) == 0 {
		return appsapi.ReasonNoClusters, "no Subscription sends the templates that it matches to a cluster that it selects; check the Subscriptions and any clusterAffinity"
	}
	return "", ""
}
