package change

import (
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

// noteDropped warns of templates that leave a Subscription, unless another gives them to the same clusters.
func (c *checker) noteDropped(name string, was, is *subject) {
	var dropped []appsapi.ObjectRef
	losing := map[string]bool{}
	for _, template := range was.templates {
		if is.lists(template.Ref) {
			continue
		}
		given, lost := c.givenTo(template.Ref), false
		for _, cluster := range was.selected() {
			if !given[cluster.Name] {
				losing[cluster.Name], lost = true, true
			}
		}
		if lost {
			dropped = append(dropped, template.Ref)
		}
	}
	if len(dropped) == 0 {
		return
	}
	where := "the " + phrase.Count(len(was.selected()), "cluster")
	if len(losing) < len(was.selected()) {
		where = fmt.Sprint(len(losing), " of ", where)
	}
	c.report(false, "%s: it no longer lists %s%s, and so removes %s from %s that it selects",
		name, dropped[0], moreTemplates(len(dropped)-1), pronoun(len(dropped)), where)
}

// givenTo returns the names of the clusters that some Subscription gives a template to after the change.
func (c *checker) givenTo(ref appsapi.ObjectRef) map[string]bool {
	given := map[string]bool{}
	for subRef, s := range c.after.subjects {
		if s.DeletionTimestamp != nil || !s.lists(ref) {
			continue
		}
		for _, cluster := range s.selected() {
			if s.selector.Judge(cluster, c.before.subjects[subRef] != nil, c.Now).Eligible {
				given[cluster.Name] = true
			}
		}
	}
	return given
}

func (s *subject) lists(ref appsapi.ObjectRef) bool {
	_, found := slices.BinarySearchFunc(s.templates, ref, func(t *fleet.Template, ref appsapi.ObjectRef) int { return fleet.CompareRefs(t.Ref, ref) })
	return found
}
