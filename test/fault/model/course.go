package model

import (
	"maps"
	"slices"
)

// pair is one Subscription in one cluster.
type pair struct{ cluster, subscription string }

// delivery is what a pair may have been given.
type delivery struct {
	// cause holds all that makes a pair due. While it is the current one, the pair must not move.
	cause   string
	objects map[string]Data
	// unmarked is an absence that asks for no deletion, since the hub has no record of the pair.
	unmarked bool
	// undone is from before a restore. The member may act on it until it hears from the hub again.
	undone bool
}

// course holds every delivery that a pair may be at, oldest first. An edit adds to it, since nobody knows
// when the hub acts, and the member's writes take from it.
type course struct {
	possible []delivery
	// settled and before are the deliveries at the last two rests. A rollback follows a rest, and undoes one change.
	settled, before []delivery
	// forgotten is set if a restore may have lost the pair, whose objects then keep running.
	forgotten bool
}

func newCourse() *course { return &course{possible: []delivery{{cause: absent, unmarked: true}}} }

// edit adds what the pair would get now, if it may be due.
func (c *course) edit(now delivery) {
	switch {
	case now.cause == held && len(c.current(held)) == 0:
		for _, d := range c.before {
			c.possible = append(c.possible, delivery{cause: held, objects: d.objects})
		}
	case now.cause != held && slices.ContainsFunc(c.possible, func(d delivery) bool { return !d.undone && d.cause != now.cause }):
		c.possible = append(c.possible, now)
	}
}

// current returns the deliveries at which the pair may come to rest.
func (c *course) current(cause string) []delivery {
	return slices.DeleteFunc(slices.Clone(c.possible), func(d delivery) bool { return d.undone || d.cause != cause })
}

// wrote tells whether some delivery has the content. The member is then past all before that one.
func (c *course) wrote(name string, data Data) bool {
	i := slices.IndexFunc(c.possible, func(d delivery) bool { return d.objects[name] != nil && maps.Equal(d.objects[name], data) })
	if i >= 0 {
		c.possible = c.possible[i:]
	}
	return i >= 0
}

// drops tells whether some delivery asks for an object's deletion.
func (c *course) drops(name string) bool {
	return slices.ContainsFunc(c.possible, func(d delivery) bool { return !d.unmarked && d.objects[name] == nil })
}

// has tells whether some delivery has an object's key as in data, on the same template.
func (c *course) has(name, key string, data Data) bool {
	return slices.ContainsFunc(c.possible, func(d delivery) bool {
		return d.objects[name][key] == data[key] && d.objects[name][KeyTemplate] == data[KeyTemplate]
	})
}

// restore goes on from a backup's course.
func (c *course) restore(backup course) {
	possible := slices.Clone(c.possible)
	for i := range possible {
		possible[i].undone = true
	}
	for _, d := range backup.possible {
		if !d.undone {
			possible, c.forgotten = append(possible, d), c.forgotten || d.cause == absent
		}
	}
	c.possible = possible
}

// rest leaves only the deliveries that the member is seen to have.
func (c *course) rest(at []delivery, ownsObjects bool) {
	if at[0].cause == absent {
		at = []delivery{{cause: absent, unmarked: true}}
	}
	c.forgotten = c.forgotten && at[0].cause == absent && ownsObjects
	c.possible, c.settled, c.before = at, slices.Clone(at), c.settled
}

func (c *course) copy() course { return course{possible: slices.Clone(c.possible)} }
