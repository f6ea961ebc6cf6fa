package textedit

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// A step is what becomes of one entry of a collection.
type step struct {
	// index is the entry's place in the old collection, or added.
	index int
	// removed is set for an old entry that goes, and moved for one whose text comes here from elsewhere in the list.
	removed, moved bool
	key            string
	old, want      any
}

const added = -1

// steps yields the entries of the new collection in order, and the removed ones where they were.
// It is lazy because what an entry needs can depend on the anchors written before it.
func (e *editor) steps(n *node, old, want any) iter.Seq[step] {
	if n.Kind == yaml.SequenceNode {
		return slices.Values(listSteps(n, old.([]any), want.([]any)))
	}
	return func(yield func(step) bool) {
		old, want := old.(map[string]any), want.(map[string]any)
		written, inherited := map[string]bool{}, map[string]any{}
		for i, item := range n.entries {
			s := step{index: i, key: target(item.key.Node).Value}
			if yamljson.IsMergeKey(item.key.Node) {
				s.want, s.removed = e.inherit(item.value, want, inherited)
				s.old = yamljson.ValueOf(item.value.Node)
			} else {
				value, stays := want[s.key]
				s.old, s.want, s.removed, written[s.key] = old[s.key], value, !stays, true
			}
			if !yield(s) {
				return
			}
		}
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if value, has := inherited[key]; written[key] || has && equal(value, want[key]) {
				continue
			}
			e.checkInheritedCopy(n, key, old[key], want[key])
			if !yield(step{index: added, key: key, want: want[key]}) {
				return
			}
		}
	}
}

func target(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		return n.Alias
	}
	return n
}

// inherit adds what a merge key will bring in to inherited, unless the key must go because it brings in too much.
func (e *editor) inherit(n *node, want, inherited map[string]any) (value any, removed bool) {
	sources := []*yaml.Node{n.Node}
	if n.Kind == yaml.SequenceNode {
		sources = n.Content
	}
	var values []any
	for _, source := range sources {
		now := e.anchors[source.Alias]
		if source.Alias == nil {
			now = yamljson.ValueOf(source)
		}
		entries, isMap := now.(map[string]any)
		if !isMap {
			return nil, true
		}
		for key := range entries {
			if _, wanted := want[key]; !wanted {
				return nil, true
			}
		}
		values = append(values, entries)
	}
	for _, entries := range values {
		for key, value := range entries.(map[string]any) {
			if _, earlier := inherited[key]; !earlier {
				inherited[key] = value
			}
		}
	}
	if n.Kind == yaml.SequenceNode {
		return values, false
	}
	return values[0], false
}

// checkInheritedCopy applies checkCopy to an entry that a map used to inherit.
func (e *editor) checkInheritedCopy(n *node, key string, old, want any) {
	if source := findKey(n.Node, key); source != nil {
		e.checkCopy(source, old, want)
	}
}

func findKey(n *yaml.Node, key string) *yaml.Node {
	sources := target(n).Content
	if target(n).Kind == yaml.MappingNode {
		sources = nil
		for pair := range slices.Chunk(target(n).Content, 2) {
			if yamljson.IsMergeKey(pair[0]) {
				sources = append(sources, pair[1])
			} else if target(pair[0]).Value == key {
				return pair[1]
			}
		}
	}
	for _, source := range sources {
		if found := findKey(source, key); found != nil {
			return found
		}
	}
	return nil
}

// checkCopy refuses to write out a shared value if a part that the patch leaves alone would lose its
// spelling. The program that reads the text may well not take NO for false, or 1.10 for 1.1.
func (e *editor) checkCopy(source *yaml.Node, old, want any) {
	switch source = target(source); old := old.(type) {
	case map[string]any:
		want, _ := want.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(old)) {
			if value, stays := want[key]; stays {
				e.checkCopy(findKey(source, key), old[key], value)
			}
		}
	case []any:
		if want, isList := want.([]any); isList {
			for i, j := range align(old, want) {
				if j != added {
					e.checkCopy(source.Content[j], old[j], want[i])
				}
			}
		}
	default:
		_, isString := old.(string)
		respelled := source.Style&yaml.TaggedStyle != 0 || old != nil && !isString && source.Value != scalar(old)
		if respelled && equal(old, want) && e.err == nil {
			e.err = fmt.Errorf("an alias shares line %d of the text, and writing it out would change how its value is spelled; "+
				"quote that value, or make the same change to the anchor and to each of its aliases", source.Line)
		}
	}
}

func listSteps(n *node, old, want []any) []step {
	origins := align(old, want)
	gone := map[int]bool{}
	for i := range old {
		gone[i] = true
	}
	for _, origin := range origins {
		delete(gone, origin)
	}
	movable := slices.Sorted(maps.Keys(gone))
	if len(movable)*len(want) > maxAlignment {
		movable = nil
	}
	var steps []step
	next := 0
	removeUpTo := func(end int) {
		for ; next < end; next++ {
			steps = append(steps, step{index: next, removed: true})
		}
	}
	for i, origin := range origins {
		s := step{index: origin, want: want[i]}
		if origin != added {
			removeUpTo(origin)
			s.old, next = old[origin], origin+1
		} else if m := slices.IndexFunc(movable, func(j int) bool { return equal(old[j], want[i]) && !hasAnchorOrAlias(n.Content[j]) }); m >= 0 {
			s.index, s.old, s.moved = movable[m], old[movable[m]], true
		}
		steps = append(steps, s)
	}
	removeUpTo(len(old))
	return steps
}

// maxAlignment bounds the pairs of items that are compared.
const maxAlignment = 1 << 20

// align returns, for each new item, the index of the old item that it continues, or added.
func align(old, want []any) []int {
	origins := slices.Repeat([]int{added}, len(want))
	first, oldEnd, end := 0, len(old), len(want)
	for ; first < min(oldEnd, end) && equal(old[first], want[first]); first++ {
		origins[first] = first
	}
	for ; min(oldEnd, end) > first && equal(old[oldEnd-1], want[end-1]); oldEnd, end = oldEnd-1, end-1 {
		origins[end-1] = oldEnd - 1
	}
	old, want = old[first:oldEnd], want[first:end]
	if len(old)*len(want) > maxAlignment {
		alignNearby(old, want, func(i, j int) { origins[first+j] = first + i })
		return origins
	}
	// best[i][j] is the highest total likeness of any pairing of old[i:] with want[j:].
	best := make([][]int32, len(old)+1)
	for i := len(old); i >= 0; i-- {
		best[i] = make([]int32, len(want)+1)
		for j := len(want) - 1; j >= 0 && i < len(old); j-- {
			best[i][j] = max(best[i+1][j], best[i][j+1], best[i+1][j+1]+likeness(old[i], want[j]))
		}
	}
	for i, j := 0, 0; i < len(old) && j < len(want); {
		switch best[i][j] {
		case best[i+1][j+1] + likeness(old[i], want[j]):
			origins[first+j] = first + i
			i, j = i+1, j+1
		case best[i+1][j]:
			i++
		default:
			j++
		}
	}
	return origins
}

// alignNearby pairs the items of long lists in one pass, looking a short way ahead for one that is unchanged.
func alignNearby(old, want []any, pair func(i, j int)) {
	const reach = 100
	find := func(items []any, item any) int {
		return slices.IndexFunc(items[:min(len(items), reach)], func(other any) bool { return equal(other, item) })
	}
	for i, j := 0, 0; i < len(old) && j < len(want); i, j = i+1, j+1 {
		if ahead := find(old[i:], want[j]); ahead >= 0 {
			i += ahead
		} else {
			j += max(0, find(want[j:], old[i]))
		}
		pair(i, j)
	}
}

// likeness is highest for equal items, and next for maps by the share of their entries that are equal.
func likeness(a, b any) int32 {
	const same = 1000
	if equal(a, b) {
		return same
	}
	first, _ := a.(map[string]any)
	second, _ := b.(map[string]any)
	var shared, all int32 = 0, 1
	for key, value := range first {
		all++
		if other, has := second[key]; has && equal(value, other) {
			shared++
		}
	}
	return 1 + same*shared/all
}
