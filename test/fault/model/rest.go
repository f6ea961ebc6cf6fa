package model

import (
	"maps"
	"slices"
	"strings"
)

// Unsettled returns what would be violations if the fleet came to rest now.
func (c *Checker) Unsettled() []Violation {
	var found []Violation
	for at := range c.courses {
		if len(c.matching(at)) > 0 {
			continue
		}
		current := c.current(at)
		if len(current) == 0 {
			found = append(found, c.violation(NoLoss, "Subscription %s in %s has nothing to settle on", at.subscription, at.cluster))
			continue
		}
		newest := current[len(current)-1]
		for _, name := range c.differences(at, newest) {
			where := place{at.cluster, name}
			found = append(found, c.violation(NoLoss, "%s is %v, and Subscription %s gives it %v", where, c.objects[where].data, at.subscription, newest.objects[name]))
		}
	}
	for at, o := range c.objects {
		if !o.stranger && !c.fed(at) && !c.leftRunning(at) {
			found = append(found, c.violation(NoOrphan, "%s stays, though its Subscription %s does not give it", at, o.owner))
		}
	}
	slices.SortFunc(found, func(a, b Violation) int { return strings.Compare(a.Detail, b.Detail) })
	return found
}

func (c *Checker) current(at pair) []delivery {
	return c.course(at).current(c.state.delivery(at).cause)
}

// matching returns the current deliveries that the member has.
func (c *Checker) matching(at pair) []delivery {
	return slices.DeleteFunc(c.current(at), func(d delivery) bool { return len(c.differences(at, d)) > 0 })
}

// differences passes over a stranger's place, and over an object that another Subscription owns and so answers for.
func (c *Checker) differences(at pair, d delivery) (names []string) {
	for name, data := range d.objects {
		where := place{at.cluster, name}
		has, exists := c.objects[where]
		if anothers := exists && has.owner != at.subscription && c.fed(where); !has.stranger && !anothers && (has.owner != at.subscription || !maps.Equal(has.data, data)) {
			names = append(names, name)
		}
	}
	return names
}

// fed tells whether an object's owner gives it to its cluster.
func (c *Checker) fed(at place) bool {
	owner := c.objects[at].owner
	return c.state.Selects(owner, at.cluster) && slices.Contains(c.state.Subscriptions[owner].Feeds, at.name)
}

// leftRunning tells whether an object is of a pair that a restore forgot.
func (c *Checker) leftRunning(at place) bool {
	owner := c.objects[at].owner
	course := c.courses[pair{at.cluster, owner}]
	return course != nil && course.forgotten && !c.state.Selects(owner, at.cluster)
}

func (c *Checker) rest() {
	c.Violations = append(c.Violations, c.Unsettled()...)
	c.Tally.Rests++
	owns := map[pair]bool{}
	for at, o := range c.objects {
		switch {
		case o.stranger && c.state.Wants(at.cluster, at.name):
			c.Tally.Strangers++
		case o.stranger:
		case c.leftRunning(at):
			c.Tally.Forgotten++
		case c.state.Subscriptions[o.owner].Held != at.cluster && !maps.Equal(o.data, c.state.Render(at.cluster, at.name)):
			c.Tally.Pending++
		}
		owns[pair{at.cluster, o.owner}] = owns[pair{at.cluster, o.owner}] || !o.stranger
	}
	for at, course := range c.courses {
		if matching := c.matching(at); len(matching) > 0 {
			course.rest(matching, owns[at])
		}
	}
	clear(c.unwanted)
	c.noteUnwanted()
}
