package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// place is one object's name in one cluster.
type place struct{ cluster, name string }

func (p place) String() string { return p.name + " in " + p.cluster }

// object is what a member has at a place.
type object struct {
	owner    string
	data     Data
	stranger bool
}

// Tally counts what a history has put to the test. A rule whose count is zero could not have been broken.
type Tally struct {
	Edits, Writes, Deletions, Rests int
	// Pending counts the objects that lacked a pending override at a rest, and Forgotten those that a restore had left running.
	Pending, Forgotten int
	// Strangers counts the strangers that stood where Atoll wanted an object, at each rest.
	Strangers int
}

// Checker follows a history, one event at a time.
type Checker struct {
	Violations []Violation
	Tally      Tally

	events  int
	state   State
	courses map[pair]*course
	objects map[place]object
	// unwanted holds the places that no Subscription wanted at some time since the last rest.
	unwanted map[place]bool
	// earlier holds every content that a place has had.
	earlier map[place][]Data
	backup  struct {
		state    State
		courses  map[pair]course
		unwanted map[place]bool
	}
}

// NewChecker starts from an empty hub and empty members.
func NewChecker() *Checker {
	return &Checker{courses: map[pair]*course{}, objects: map[place]object{}, unwanted: map[place]bool{}, earlier: map[place][]Data{}}
}

// Observe takes the next event.
func (c *Checker) Observe(e Event) {
	c.events++
	switch at := (place{e.Cluster, e.Name}); e.Kind {
	case Edit:
		c.edit(e.State)
	case Backup:
		c.backup.state, c.backup.unwanted, c.backup.courses = c.state, maps.Clone(c.unwanted), map[pair]course{}
		for at, course := range c.courses {
			c.backup.courses[at] = course.copy()
		}
	case Restore:
		c.restore()
	case Put:
		c.put(at, e)
	case Delete:
		c.delete(at, e.By)
	case Stored:
		c.compareStored(e.Stored)
	case Settled:
		c.rest()
	case Rendered:
		c.compareRendered(e.Cluster, e.Rendered)
	}
}

func (c *Checker) violation(rule Rule, format string, args ...any) Violation {
	return Violation{Rule: rule, Event: c.events, Detail: fmt.Sprintf(format, args...)}
}

func (c *Checker) breaks(rule Rule, format string, args ...any) {
	c.Violations = append(c.Violations, c.violation(rule, format, args...))
}

func (c *Checker) course(at pair) *course {
	if c.courses[at] == nil {
		c.courses[at] = newCourse()
	}
	return c.courses[at]
}

func (c *Checker) edit(state State) {
	c.Tally.Edits++
	c.state = state
	for cluster := range state.Clusters {
		for name := range state.Subscriptions {
			c.course(pair{cluster, name})
		}
	}
	for at, course := range c.courses {
		course.edit(state.delivery(at))
	}
	c.noteUnwanted()
}

func (c *Checker) noteUnwanted() {
	for cluster := range c.state.Clusters {
		for name := range c.state.Templates {
			if !c.state.Wants(cluster, name) {
				c.unwanted[place{cluster, name}] = true
			}
		}
	}
}

func (c *Checker) restore() {
	c.state = c.backup.state
	maps.Copy(c.unwanted, c.backup.unwanted)
	for at, course := range c.courses {
		saved, known := c.backup.courses[at]
		if !known {
			saved = *newCourse()
		}
		course.restore(saved)
	}
}

func (c *Checker) put(at place, e Event) {
	before := c.objects[at]
	c.objects[at] = object{owner: e.Owner, data: e.Data, stranger: before.stranger || e.By == Stranger}
	switch {
	case e.By != Atoll:
		return
	case before.stranger:
		c.breaks(NoStranger, "%s was written", at)
		return
	case before.data != nil && maps.Equal(before.data, e.Data): // only its owner changed
		return
	}
	c.Tally.Writes++
	course := c.course(pair{at.cluster, e.Owner})
	if course.wrote(at.name, e.Data) {
		c.earlier[at] = append(c.earlier[at], e.Data)
		return
	}
	rule := NoPart
	for key, value := range e.Data {
		if strings.HasPrefix(value, later) && !course.has(at.name, key, e.Data) {
			rule = NoEarlyRelease
		}
	}
	if slices.ContainsFunc(c.earlier[at], func(data Data) bool { return maps.Equal(data, e.Data) }) {
		rule = NoStepBack
	}
	c.breaks(rule, "Subscription %s set %s to %v, and may set it to %v", e.Owner, at, e.Data, contents(course.possible, at.name))
}

func (c *Checker) delete(at place, by Author) {
	before := c.objects[at]
	delete(c.objects, at)
	if by != Atoll {
		return
	}
	c.Tally.Deletions++
	switch {
	case before.stranger:
		c.breaks(NoStranger, "%s was deleted", at)
	case !c.course(pair{at.cluster, before.owner}).drops(at.name):
		c.breaks(NoDeletion, "%s was deleted, though its Subscription %s has not dropped it", at, before.owner)
	case !c.unwanted[at]:
		c.breaks(NoDeletion, "%s was deleted by Subscription %s, though some Subscription wanted it at all times", at, before.owner)
	}
}

func (c *Checker) compareStored(stored map[string]int) {
	want := c.state.Stored()
	all := maps.Clone(want)
	maps.Copy(all, stored)
	for _, name := range Keys(all) {
		if want[name] != stored[name] {
			c.breaks(NoLoss, "the hub has edit %d of %s, not %d (0 is none)", stored[name], name, want[name])
		}
	}
}

func (c *Checker) compareRendered(cluster string, rendered map[string]Data) {
	for _, name := range Keys(c.state.Templates) {
		at := place{cluster, name}
		var want Data
		if c.state.Wants(cluster, name) {
			want = c.state.Render(cluster, name)
		}
		if !maps.Equal(rendered[name], want) {
			c.breaks(SettlesOnRender, "render shows %s as %v, and the model as %v", at, rendered[name], want)
		}
		if has := c.objects[at]; rendered[name] != nil && !has.stranger && !maps.Equal(has.data, rendered[name]) {
			c.breaks(SettlesOnRender, "render shows %s as %v, and the member has %v", at, rendered[name], has.data)
		}
	}
}

func contents(deliveries []delivery, name string) []Data {
	var all []Data
	for _, d := range deliveries {
		all = append(all, d.objects[name])
	}
	return slices.CompactFunc(all, maps.Equal)
}
