package change

import (
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/release"
)

// checkDividing only warns: the hub holds such a Subscription still, with a condition, and the rest of the change is sound.
func (c *checker) checkDividing(name string, is *subject) error {
	stalls := func(err error) {
		if err != nil {
			c.report(false, "%s: nothing of it moves until this is put right: %v", name, err)
		}
	}
	_, err := place.NewRules(is.Subscription)
	stalls(err)
	dividing := fleet.DividingOf(&is.Spec)
	if dividing == "" {
		return nil
	}
	templates, definitions := slices.Clone(is.templates), place.DefinitionsFor(&is.Spec, is.templates, c.after.catalog.All())
	for _, heads := range [][]*fleet.Template{templates, definitions} {
		for i, head := range heads {
			if fleet.IsSecret(head.Ref) {
				continue
			}
			whole, err := c.whole(head)
			if err != nil {
				return fmt.Errorf("read %s: %w", head.Ref, err)
			}
			heads[i] = whole
		}
	}
	if _, err := place.RankOf(&is.Spec, definitions); dividing == appsapi.DynamicDividing {
		stalls(err)
	}
	workloads, remarks, err := place.Workloads(templates, definitions, nil)
	stalls(err)
	for _, remark := range remarks {
		c.report(false, "%s: %s", name, remark)
	}
	for _, w := range workloads {
		if scaler := c.after.autoscaler(w.Ref); scaler != nil && !slices.Contains(is.templates, scaler) {
			c.report(false, "%s: %s is divided, and %s would fight its shares wherever both are delivered; delete the autoscaler, or use the Replication strategy", name, w.Ref, scaler.Ref)
		}
	}
	return nil
}

// noteRivals warns of a workload that one Subscription divides and another gives to the same cluster.
func (c *checker) noteRivals(is *subject) {
	for _, sub := range c.after.Subscriptions {
		divider, other := is, c.after.subjects[fleet.RefTo(sub)]
		if other == is || sub.DeletionTimestamp != nil {
			continue
		}
		// Either side of a pair gives the same words, which are said once.
		if fleet.DividingOf(&is.Spec) == "" || fleet.DividingOf(&other.Spec) != "" && fleet.RefTo(sub).String() < fleet.RefTo(is.Subscription).String() {
			divider, other = other, is
		}
		if fleet.DividingOf(&divider.Spec) == "" {
			continue
		}
		both := slices.DeleteFunc(slices.Clone(divider.templates), func(t *fleet.Template) bool { return !slices.Contains(other.templates, t) })
		workloads, _, _ := place.Workloads(both, place.Definitions(c.after.Templates), nil) // checkDividing reports a fault
		if len(workloads) == 0 || other.selector == nil {
			continue
		}
		var clusters []string
		for _, cluster := range divider.selected() {
			if other.selector.Selects(cluster) {
				clusters = append(clusters, cluster.Name)
			}
		}
		if len(clusters) > 0 {
			c.report(false, "Subscription %s divides %s, and Subscription %s also gives it to %s, where only one can set its replicas; take it out of one's feeds",
				fleet.RefTo(divider.Subscription), workloads[0].Ref, fleet.RefTo(other.Subscription), describeClusters(clusters))
		}
	}
}

// noteShares says what a change does to the shares.
func (t *Timing) noteShares(was, is *outlook) {
	division := &is.plan.Division
	if demand := division.Demand; demand != nil {
		isNew := was.plan == nil || was.plan.Division.Demand == nil || was.plan.Division.Demand.Digest != demand.Digest
		if isNew && !demand.Frozen && len(division.Divided()) > 0 {
			t.note("the hub's scheduler divides its replicas by room; 'atoll plan --fleet' shows how before a change, and %s after", release.Command("status", t.Subscription))
		}
		return
	}
	for _, w := range division.Divided() {
		if slices.ContainsFunc(is.in.Templates, func(head *fleet.Template) bool { return head.Ref == w.Ref && fleet.Digest(head.JSON) != head.Digest }) {
			continue // its count was not read
		}
		var moves []string
		for i := range is.plan.Steps {
			step := &is.plan.Steps[i]
			goal, known := division.Goal(step.Cluster.Name, w.Ref)
			var share *appsapi.Share
			if step.Placed() {
				share = plan.ShareOf(step.Description.Spec.Shares, w.Ref)
			}
			switch {
			case !known || step.Cluster.Name == "":
			case share == nil && step.Eligible:
				moves = append(moves, fmt.Sprintf("%s gets %d", step.Cluster.Name, goal))
			case share != nil && share.Replicas != goal:
				moves = append(moves, fmt.Sprintf("%s goes from %d to %d", step.Cluster.Name, share.Replicas, goal))
			}
		}
		if len(moves) > 0 {
			t.note("of %s of %s, %s", phrase.Count(w.Replicas, "replica"), w.Ref, phrase.FirstFew(moves, 5))
		}
	}
}
