package diff

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/render"
)

// difference is the least that clusters can share: one field's change, or one object's coming or going.
type difference struct {
	when   When
	ref    appsapi.ObjectRef
	action Action
	reason string
	hunk
}

// sharers are the clusters that have a difference, as indices.
type sharers struct {
	difference
	clusters []int
}

type arrival struct {
	when When
	ref  appsapi.ObjectRef
}

// variant is a new object as some clusters get it.
type variant struct {
	object   *render.Object
	clusters []int
}

// tally gathers one Subscription's differences, and groups those that the same clusters have.
// Thus a change that all clusters get is shown once, whatever else each of them has or gets.
type tally struct {
	names    []string
	all      []*sharers
	index    map[difference]*sharers
	arrivals map[arrival][]variant
}

func newTally(names []string) *tally {
	return &tally{names: names, index: map[difference]*sharers{}, arrivals: map[arrival][]variant{}}
}

func (t *tally) add(d difference, clusters ...int) {
	s := t.index[d]
	if s == nil {
		s = &sharers{difference: d}
		t.index[d], t.all = s, append(t.all, s)
	}
	s.clusters = append(s.clusters, clusters...)
}

func (t *tally) create(when When, object *render.Object, cluster int) {
	key := arrival{when, object.Ref}
	variants := t.arrivals[key]
	if last := len(variants) - 1; last >= 0 && variants[last].object == object {
		variants[last].clusters = append(variants[last].clusters, cluster)
	} else {
		t.arrivals[key] = append(variants, variant{object, []int{cluster}})
	}
}

// addArrival shows once what all clusters get of a new object, and apart from that what only some do.
func (t *tally) addArrival(key arrival, variants []variant) {
	contents := make([]map[string]any, len(variants))
	var shared map[string]any
	for i, v := range variants {
		_, contents[i] = masked(nil, v.object.Content)
		if i == 0 {
			shared = contents[i]
		} else {
			shared = commonFields(shared, contents[i])
		}
	}
	whole := difference{when: key.when, ref: key.ref, action: Create, hunk: hunk{lines: marked('+', "", shared)}}
	var everywhere []int
	for i, v := range variants {
		everywhere = append(everywhere, v.clusters...)
		for _, h := range hunksOf(shared, contents[i]) {
			whole.reason = "the fields that these clusters share"
			t.add(difference{when: key.when, ref: key.ref, action: Create, reason: "its further fields", hunk: h}, v.clusters...)
		}
	}
	t.add(whole, everywhere...)
}

func (t *tally) groups() []Group {
	for key, variants := range t.arrivals {
		t.addArrival(key, variants)
	}
	together := map[string][]*sharers{}
	for _, s := range t.all {
		key := append([]byte(s.when), 0)
		for _, cluster := range s.clusters {
			key = binary.AppendUvarint(key, uint64(cluster))
		}
		together[string(key)] = append(together[string(key)], s)
	}
	var groups []Group
	for _, members := range slices.SortedFunc(maps.Values(together), func(a, b []*sharers) int {
		x, y := a[0], b[0]
		return cmp.Or(cmp.Compare(slices.Index(Whens, x.when), slices.Index(Whens, y.when)), cmp.Compare(len(y.clusters), len(x.clusters)), slices.Compare(x.clusters, y.clusters))
	}) {
		group := Group{When: members[0].when, Objects: objectsOf(members)}
		for _, cluster := range members[0].clusters {
			group.Clusters = append(group.Clusters, t.names[cluster])
		}
		groups = append(groups, group)
	}
	return groups
}

func objectsOf(members []*sharers) []Object {
	slices.SortStableFunc(members, func(a, b *sharers) int {
		return cmp.Or(fleet.CompareRefs(a.ref, b.ref), cmp.Compare(a.parents, b.parents))
	})
	var all []Object
	var hunks []hunk
	for i, s := range members {
		hunks = append(hunks, s.hunk)
		if i+1 == len(members) || members[i+1].ref != s.ref {
			all, hunks = append(all, Object{ObjectRef: s.ref, Action: s.action, Reason: s.reason, Diff: joined(hunks)}), hunks[:0]
		}
	}
	return all
}
