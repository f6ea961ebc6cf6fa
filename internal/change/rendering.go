package change

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/render"
)

// finding is one message that rendering gives.
type finding struct {
	text   string
	refuse bool
}

func (c *checker) checkRendering(name string, was, is *subject) error {
	renderer, err := c.renderer(c.after, is)
	if err != nil {
		return err
	}
	failedBefore := c.failuresOf(was)
	invalid := c.invalidInInput(renderer)
	var found tally[finding]
	var shifts render.Shifts
	for _, cluster := range is.selected() {
		if !is.selector.Judge(cluster, was != nil, c.Now).Eligible {
			continue
		}
		result := renderer.Render(cluster)
		for _, failure := range result.Failures {
			if invalid[failure.Override] || failure.Fetching {
				continue // checkInput has said so, or the hub will
			}
			switch {
			case failure.Unavailable:
				found.add(finding{text: failure.Message}, cluster.Name)
			case c.changes(overrideObject(failure.Override)) || !failedBefore(cluster.Name, failure.Object):
				found.add(finding{text: c.locate(failure.Override, failure.Object, failure.Message), refuse: true}, cluster.Name)
			default:
				found.add(finding{text: failure.Message + " (as before this change)"}, cluster.Name)
			}
		}
		for _, warning := range result.Warnings {
			if c.own[overrideObject(warning.Override)] != nil {
				found.add(finding{text: c.locate(warning.Override, warning.Object, warning.Message)}, cluster.Name)
			}
		}
		for _, shift := range result.Shifts {
			if c.own[overrideObject(shift.Override.OverrideID)] != nil || c.templates[shift.Object] != nil || c.changes(SubscriptionObject(fleet.RefTo(is.Subscription))) {
				shifts.Add(shift, cluster.Name)
			}
		}
		for _, conflict := range result.Conflicts {
			if c.own[overrideObject(conflict.Loser)] != nil || c.own[overrideObject(conflict.Winner)] != nil {
				found.add(finding{text: render.DescribeConflict(conflict.Loser, conflict.Winner, conflict.Field())}, cluster.Name)
			}
		}
	}
	for _, shift := range shifts.Reports {
		found.add(finding{text: shift.Message()}, shift.Clusters...)
	}
	c.reportFindings(name, fleet.RefTo(is.Subscription), found)
	return nil
}

// reportFindings puts refusals first, so that none is lost among warnings.
func (c *checker) reportFindings(name string, sub appsapi.SubscriptionRef, found tally[finding]) {
	const limit = 20
	order := found.order
	slices.SortStableFunc(order, func(a, b finding) int { return cmp.Compare(rank(a), rank(b)) })
	for _, f := range order[:min(len(order), limit)] {
		c.report(f.refuse, "%s [Subscription %s, %s]", f.text, sub, describeClusters(found.clusters[f]))
	}
	if len(order) > limit {
		c.report(order[limit].refuse, "%s: rendering finds %s", name, phrase.Count(len(order)-limit, "more problem"))
	}
}

func rank(f finding) int {
	if f.refuse {
		return 0
	}
	return 1
}

func (c *checker) invalidInInput(renderer *render.Renderer) map[fleet.OverrideID]bool {
	invalid := map[fleet.OverrideID]bool{}
	for _, o := range renderer.Overrides() {
		if c.Input.Mode != Delete && c.own[overrideObject(o.OverrideID)] != nil && len(o.Problems()) > 0 {
			invalid[o.OverrideID] = true
		}
	}
	return invalid
}

// locate starts a message with the place in the input that brought it about, unless it names one already.
func (c *checker) locate(override fleet.OverrideID, object appsapi.ObjectRef, message string) string {
	step := cmp.Or(c.own[overrideObject(override)], c.templates[object])
	if step == nil || step.Source == "" || strings.Contains(message, step.Source) {
		return message
	}
	return step.Source + ": " + message
}

// failuresOf returns a function that tells whether an object could not be rendered for a cluster before the change.
func (c *checker) failuresOf(was *subject) func(cluster string, object appsapi.ObjectRef) bool {
	var renderer *render.Renderer
	return func(cluster string, object appsapi.ObjectRef) bool {
		if was == nil {
			return false
		}
		if renderer == nil {
			renderer, _ = c.renderer(c.before, was) // what could not be read did not fail to render
		}
		at, selected := slices.BinarySearchFunc(was.selected(), cluster, func(c fleet.Cluster, name string) int { return cmp.Compare(c.Name, name) })
		return selected && renderer != nil &&
			slices.ContainsFunc(renderer.Render(was.selected()[at]).Failures, func(f render.Failure) bool { return f.Object == object && !f.Unavailable })
	}
}

// renderer renders the charts, and the templates that overrides match. Only those can fail, and only their payloads are opened.
func (c *checker) renderer(w *world, s *subject) (*render.Renderer, error) {
	overrides := render.New(s.templates, w.overrides).Overrides()
	var templates []*fleet.Template
	for _, template := range s.templates {
		if template.Chart == nil && !slices.ContainsFunc(overrides, func(o *render.Override) bool { return o.Matches(template) }) {
			continue
		}
		whole, err := c.whole(template)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", template.Ref, err)
		}
		templates = append(templates, whole)
	}
	return render.New(templates, overrides), nil
}

func (c *checker) whole(template *fleet.Template) (*fleet.Template, error) {
	if step := c.templates[template.Ref]; template.Chart != nil || step != nil && step.Template == template || c.Hub.Holders[template.Ref][0].Payload == nil {
		return template, nil
	}
	if c.opened[template] == nil {
		whole, err := c.Open(c.Hub.Holders[template.Ref][0])
		if err != nil {
			return nil, err
		}
		c.opened[template] = whole
	}
	return c.opened[template], nil
}
