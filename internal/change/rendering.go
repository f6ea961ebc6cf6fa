package change

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

// finding is one message, and the clusters for which rendering gives it.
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
	var order []finding
	var shifts render.Shifts
	clusters := map[finding][]string{}
	for _, cluster := range is.selected {
		add := func(refuse bool, text string) {
			f := finding{text, refuse}
			if clusters[f] == nil {
				order = append(order, f)
			}
			clusters[f] = append(clusters[f], cluster.Name)
		}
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
				add(false, failure.Message)
			case c.changes(overrideObject(failure.Override)) || !failedBefore(cluster.Name, failure.Object):
				add(true, c.locate(failure.Override, failure.Object, failure.Message))
			default:
				add(false, failure.Message+" (as before this change)")
			}
		}
		for _, warning := range result.Warnings {
			if c.own[overrideObject(warning.Override)] != nil {
				add(false, c.locate(warning.Override, warning.Object, warning.Message))
			}
		}
		for _, shift := range result.Shifts {
			if c.own[overrideObject(shift.Override.OverrideID)] != nil || c.templates[shift.Object] != nil || c.changes(SubscriptionObject(fleet.RefTo(is.Subscription))) {
				shifts.Add(shift, cluster.Name)
			}
		}
		for _, conflict := range result.Conflicts {
			if c.own[overrideObject(conflict.Loser)] != nil || c.own[overrideObject(conflict.Winner)] != nil {
				add(false, render.DescribeConflict(conflict.Loser, conflict.Winner, conflict.Field()))
			}
		}
	}
	for _, shift := range shifts.Reports {
		f := finding{text: shift.Message()}
		order, clusters[f] = append(order, f), shift.Clusters
	}
	const limit = 20
	slices.SortStableFunc(order, func(a, b finding) int { return cmp.Compare(rank(a), rank(b)) })
	for _, f := range order[:min(len(order), limit)] {
		c.report(f.refuse, "%s [Subscription %s, %s]", f.text, fleet.RefTo(is.Subscription), describeClusters(clusters[f]))
	}
	if len(order) > limit {
		c.report(order[limit].refuse, "%s: rendering finds %s", name, release.Count(len(order)-limit, "more problem"))
	}
	return nil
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
		at, selected := slices.BinarySearchFunc(was.selected, cluster, func(c fleet.Cluster, name string) int { return cmp.Compare(c.Name, name) })
		return selected && renderer != nil &&
			slices.ContainsFunc(renderer.Render(was.selected[at]).Failures, func(f render.Failure) bool { return f.Object == object && !f.Unavailable })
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

// describeClusters gives "cluster a", or "3 clusters: a, b, c", with at most five names.
func describeClusters(names []string) string {
	const limit = 5
	switch {
	case len(names) == 1:
		return "cluster " + names[0]
	case len(names) > limit:
		return fmt.Sprintf("%d clusters: %s, ...", len(names), strings.Join(names[:limit], ", "))
	}
	return fmt.Sprintf("%d clusters: %s", len(names), strings.Join(names, ", "))
}
