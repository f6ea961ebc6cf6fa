package release

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
)

// retain keeps the objects that leave a Description for another Subscription. The two Descriptions
// are written one after the other, and without this the member could delete in between.
func (in *Input) retain(step *Step) {
	spec := &step.Description.Spec
	leaving := slices.Clone(spec.Retain)
	if step.Placed() && (step.Action == Remove || step.Action == Move && spec.Inputs.Templates != step.Target.Record.Templates) {
		if revision := in.Revisions[spec.Revision]; revision != nil {
			leaving = append(leaving, revision.Spec.Objects...)
		} else {
			step.Drops = true
		}
	}
	slices.SortFunc(leaving, fleet.CompareRefs)
	for _, ref := range slices.Compact(leaving) {
		if step.Action == Move && step.Target.feeds(ref) {
			continue
		}
		step.Drops = true
		if heir := in.AwaitedBy(step.Cluster, ref); heir != "" {
			step.Retain, step.RetainedFor = append(step.Retain, ref), heir
		}
	}
}

func (s *Subject) feeds(ref appsapi.ObjectRef) bool {
	_, found := slices.BinarySearchFunc(s.Templates, ref, func(t *fleet.Template, ref appsapi.ObjectRef) int { return fleet.CompareRefs(t.Ref, ref) })
	return found
}

// Heirs answers Input.AwaitedBy.
type Heirs struct {
	// Others are the other Subscriptions, sorted.
	Others  []*appsapi.Subscription
	Catalog *fleet.Catalog
	// Delivered returns the objects in a Subscription's Description for a cluster, and whether it is placed there.
	Delivered func(*appsapi.Subscription, fleet.Cluster) (objects []appsapi.ObjectRef, placed bool)
	Now       time.Time

	wanting map[appsapi.ObjectRef][]heir
}

type heir struct {
	sub   *appsapi.Subscription
	rules *place.Rules
}

// AwaitedBy names a Subscription that wants the object in the cluster and has not delivered it yet, or returns "".
func (h *Heirs) AwaitedBy(cluster fleet.Cluster, ref appsapi.ObjectRef) string {
	if h.wanting == nil {
		h.index()
	}
	for _, candidate := range h.wanting[ref] {
		objects, placed := h.Delivered(candidate.sub, cluster)
		if candidate.rules.Judge(cluster, placed, h.Now).Eligible && (placed || !candidate.passesOver(cluster)) && !slices.Contains(objects, ref) {
			return fleet.RefTo(candidate.sub).String()
		}
	}
	return ""
}

// passesOver tells whether the heir has chosen its clusters, and this one is not among them.
func (h heir) passesOver(cluster fleet.Cluster) bool {
	status := &h.sub.Status
	ready := meta.FindStatusCondition(status.Conditions, appsapi.ConditionReady)
	undecided := []string{appsapi.ReasonScheduling, appsapi.ReasonFetchingChart, appsapi.ReasonApplyUnfinished, appsapi.ReasonFeedNotFound, appsapi.ReasonInvalid, appsapi.ReasonSuspended}
	return h.rules.Chooses() && status.ObservedGeneration == h.sub.Generation && ready != nil && !slices.Contains(undecided, ready.Reason) &&
		!slices.Contains(status.BindingClusters, cluster.Namespace+"/"+cluster.Name)
}

func (h *Heirs) index() {
	h.wanting = map[appsapi.ObjectRef][]heir{}
	for _, sub := range h.Others {
		rules, err := place.NewRules(sub)
		if err != nil || sub.DeletionTimestamp != nil {
			continue
		}
		templates, _ := h.Catalog.Resolve(sub.Spec.Feeds)
		for _, t := range templates {
			h.wanting[t.Ref] = append(h.wanting[t.Ref], heir{sub, rules})
		}
	}
}
