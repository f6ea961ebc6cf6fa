package fit

import (
	"cmp"
	"math"
	"slices"
)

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

// level sums up a node's candidates of one priority.
type level struct {
	priority       int32
	count, price   int // the price is the lowest
	total, largest float64
}

// estimate bounds a node's cost without trying its pods together. The gain is 0 if they hold too little.
func (s *search) estimate(h *host, need int) move {
	const rounding = 1e-9
	m, levels := move{node: h.name, estimated: true, gain: 1}, make([]level, 0, 8)
	for _, c := range s.candidatesOn(h) {
		i := 0
		for i < len(levels) && levels[i].priority < c.priority {
			i++
		}
		if i == len(levels) || levels[i].priority != c.priority {
			levels = slices.Insert(levels, i, level{priority: c.priority, price: c.price})
		}
		levels[i].add(level{count: 1, price: c.price, total: c.share, largest: c.share})
		if m.gain < need && c.share == 1 {
			m.gain = max(m.gain, min(need, s.trial.Room(c.replica.occupant)))
		}
	}
	all := level{price: math.MaxInt32}
	for i, top := range levels {
		all.add(top)
		if all.total < 1-rounding {
			continue
		}
		m.top, m.victims = top.priority, max(all.price, int(math.Ceil(1/all.largest-rounding)))
		rest := m.victims
		for _, lower := range levels[:i] {
			count := min(lower.count, rest-1)
			m.sum, rest = m.sum+int64(count)*int64(lower.priority), rest-count
		}
		m.sum += int64(rest) * int64(top.priority)
		return m
	}
	return move{}
}

func (l *level) add(other level) {
	l.count, l.price, l.total, l.largest = l.count+other.count, min(l.price, other.price), l.total+other.total, max(l.largest, other.largest)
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
		m.top, m.sum = max(m.top, priority), m.sum+int64(priority)
		if r.host == h {
			s.occupants = append(s.occupants, r.occupant)
		}
	}
	m.gain = min(need, s.trial.Room(s.occupants...))
	return m
}
