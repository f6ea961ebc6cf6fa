package fit

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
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
		prospects := s.trial.Prospects()
		s.moves = make(moves, len(prospects))
		for i, p := range prospects {
			s.moves[i] = move{node: p.Node, top: s.lowest, victims: p.Fewest, gain: min(p.Copies, need), sum: int64(s.lowest) * int64(p.Fewest)}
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
		if heap.Fix(&s.moves, 0); picks != nil && s.moves[0] == m {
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
			heap.Push(&s.moves, move{node: h.name, top: s.lowest, gain: 1})
		}
	}
}

// candidatesOn returns a list that lasts until the next call.
func (s *search) candidatesOn(h *host) []candidate {
	s.candidates = s.candidates[:0]
	for _, r := range h.residents {
		if c := s.eligible(r); c != nil && (!s.local || r.space.name == s.model.namespace) {
			share, size := s.trial.Relief(r.occupant)
			s.candidates = append(s.candidates, candidate{r, c.Priority, r.price(c), share, size})
		}
	}
	return s.candidates
}

// estimate bounds a node's cost in one pass over its pods. The gain is 0 if they hold too little.
func (s *search) estimate(h *host, need int) move {
	const rounding = 1e-9
	candidates := s.candidatesOn(h)
	m := move{node: h.name, estimated: true, top: math.MaxInt32, victims: math.MaxInt32, gain: 1}
	var total, share, size float64
	for _, c := range candidates {
		m.top, m.victims = min(m.top, c.priority), min(m.victims, c.price)
		total, share, size = total+c.share, max(share, c.share), max(size, c.size)
	}
	if total < 1-rounding {
		return move{}
	}
	m.victims = max(m.victims, int(math.Ceil(1/share-rounding)))
	m.sum = int64(m.top) * int64(m.victims)
	for _, c := range candidates {
		if m.gain < need && c.share == 1 {
			m.gain = max(m.gain, min(need, s.trial.Room(c.replica.occupant)))
		}
	}
	return m
}

// plan finds a node's cheapest move: one replica, or the most promising ones together. The gain is 0 if there is none.
func (s *search) plan(h *host, need int) (best move, picks []*replica) {
	candidates, before := s.candidatesOn(h), len(s.victims)
	slices.SortFunc(candidates, byWorth)
	for _, c := range candidates {
		if !c.replica.taken && s.take(c.replica) {
			picks = append(picks, c.replica)
			if best = s.cost(h, before, need); best.gain > 0 {
				break
			}
		}
	}
	s.rollBack(before)
	for i := len(picks) - 2; i >= 0 && best.gain > 0; i-- {
		fewer := slices.Delete(slices.Clone(picks), i, i+1)
		if m := s.try(h, fewer, need); m.gain > 0 {
			best, picks = m, fewer
		}
	}
	// Of single victims that cost the same, the smallest is enough.
	size := math.Inf(1)
	for _, c := range candidates {
		if c.share < 1 || best.gain > 0 && (c.priority > best.top || c.price*best.gain > best.victims*need) {
			continue
		}
		m := s.try(h, []*replica{c.replica}, need)
		if m.gain > 0 && (best.gain == 0 || cmp.Or(m.compare(&best), cmp.Compare(c.size, size)) < 0) {
			best, picks, size = m, []*replica{c.replica}, c.size
		}
	}
	return best, picks
}

func (s *search) takeAll(picks []*replica) bool {
	return !slices.ContainsFunc(picks, func(r *replica) bool { return !s.take(r) })
}

func (s *search) try(h *host, picks []*replica, need int) move {
	before := len(s.victims)
	defer s.rollBack(before)
	if !s.takeAll(picks) {
		return move{}
	}
	return s.cost(h, before, need)
}

// cost describes the move that the victims from an index on make on a host.
func (s *search) cost(h *host, from, need int) move {
	m := move{node: h.name, estimated: true, top: math.MinInt32, victims: len(s.victims) - from}
	s.occupants = s.occupants[:0]
	for _, r := range s.victims[from:] {
		priority := r.claim().Priority
		if m.top, m.sum = max(m.top, priority), m.sum+int64(priority); r.host == h {
			s.occupants = append(s.occupants, r.occupant)
		}
	}
	m.gain = min(need, s.trial.Room(s.occupants...))
	return m
}
