package fit

import (
	"cmp"
	"container/heap"
	"math"
)

// move is a way to make room on one node. Until the node is examined, its cost is the least that can be hoped for,
// so that most nodes never are.
type move struct {
	node      string
	estimated bool
	top       int32 // the highest priority among the victims
	victims   int
	gain      int
	sum       int64 // of the victims' priorities
}

// compare prefers lower priority, and then fewer victims for each replica seated.
func (m *move) compare(other *move) int {
	if order := cmp.Or(cmp.Compare(m.top, other.top), cmp.Compare(m.victims*other.gain, other.victims*m.gain),
		cmp.Compare(m.victims, other.victims), cmp.Compare(m.sum, other.sum)); order != 0 {
		return order
	}
	return cmp.Compare(m.node, other.node)
}

// moves is a heap with the cheapest first.
type moves []move

func (h moves) Len() int           { return len(h) }
func (h moves) Less(i, j int) bool { return h[i].compare(&h[j]) < 0 }
func (h moves) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *moves) Push(m any)        { *h = append(*h, m.(move)) }

func (h *moves) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// freeNode takes the victims of the cheapest move, and reports whether there is one.
func (s *search) freeNode(need int) bool {
	if s.trial == nil || !s.trial.Lasts() {
		s.trial = s.cluster.Try(s.model.Model)
		prospects := s.trial.Prospects(*s.bid.Ceiling)
		s.moves = make(moves, len(prospects))
		for i, p := range prospects {
			s.moves[i] = move{node: p.Node, top: p.Lowest, victims: p.Fewest, gain: min(p.Copies, need), sum: int64(p.Lowest) * int64(p.Fewest)}
		}
		heap.Init(&s.moves)
	}
	for len(s.moves) > 0 {
		hoped := s.moves[0]
		var m move
		var picks []*replica
		if h := s.hosts[hoped.node]; hoped.estimated {
			m, picks = s.plan(h, need)
		} else {
			m = s.estimate(h, need)
		}
		if m.gain == 0 {
			heap.Pop(&s.moves)
			continue
		}
		s.moves[0] = m
		heap.Fix(&s.moves, 0)
		if picks != nil && s.moves[0] == m {
			heap.Pop(&s.moves)
			before := len(s.victims)
			s.takeAll(picks)
			s.commit(before)
			return true
		}
	}
	return false
}

// commit supposes the victims from an index on gone, and reopens the nodes where a move may have become cheaper.
func (s *search) commit(from int) {
	fresh := s.victims[from:]
	s.suppose(true, fresh...)
	if s.trial == nil || !s.trial.Lasts() {
		return
	}
	hosts, lost := set[*host]{}, map[*claim]int{}
	for _, r := range fresh {
		hosts.put(r.host, true)
		lost[r.claim()]++
	}
	for c, count := range lost {
		for _, r := range c.rungs {
			if r.below > c.taken-count && r.below <= c.taken {
				hosts.put(r.host, true)
			}
		}
	}
	for h := range hosts {
		if h != nil && s.trial.Suits(h.name) {
			heap.Push(&s.moves, move{node: h.name, top: math.MinInt32, gain: 1})
		}
	}
}
