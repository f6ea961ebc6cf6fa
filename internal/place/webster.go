package place

import (
	"container/heap"
	"math"
)

// party takes seats by its weight, on top of those that it has and up to its limit.
type party struct {
	weight, seats, limit int32
	tie                  uint64
	// index is the caller's, and decides between equal ties.
	index int
}

// ahead tells whether p's next seat comes before q's by Webster's method, in exact arithmetic.
func (p *party) ahead(q *party) bool {
	a, b := uint64(p.weight)*(2*uint64(q.seats)+1), uint64(q.weight)*(2*uint64(p.seats)+1)
	if a != b {
		return a > b
	}
	if p.tie != q.tie {
		return p.tie < q.tie
	}
	return p.index < q.index
}

// apportion hands out more seats, and returns how many of them nobody could take.
func apportion(parties []party, more int32) (left int32) {
	open := make(queue, 0, len(parties))
	for i := range parties {
		if p := &parties[i]; p.weight > 0 && p.seats < p.limit {
			open = append(open, p)
		}
	}
	if int(more) > 2*len(open) {
		more -= open.skipAhead(more)
	}
	heap.Init(&open)
	for more > 0 && len(open) > 0 {
		if p := open[0]; p.seats < p.limit {
			p.seats++
			more--
			heap.Fix(&open, 0)
		} else {
			heap.Pop(&open)
		}
	}
	return more
}

type queue []*party

// skipAhead gives the seats that are certain, so that the cost does not grow with their number.
// At any scale, a party's exact seats lie between the whole part of weight*scale and one more.
func (q queue) skipAhead(more int32) (given int32) {
	seatsAt := func(p *party, scale, slack float64) int32 {
		return int32(max(float64(p.seats), min(float64(p.limit), math.Floor(float64(p.weight)*scale)+slack)))
	}
	var weights float64
	for _, p := range q {
		weights += float64(p.weight)
	}
	low, high, scale := 0.0, float64(math.MaxInt32), float64(int(more)-len(q))/weights
	for range 100 {
		var most int64
		for _, p := range q {
			most += int64(seatsAt(p, scale, 1) - p.seats)
		}
		if most > int64(more) {
			high = scale
		} else if low = scale; int64(more)-most <= int64(len(q)) {
			break
		}
		scale = min((low+high)/2, 2*scale)
	}
	for _, p := range q {
		seats := seatsAt(p, low, 0)
		given, p.seats = given+seats-p.seats, seats
	}
	return given
}

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].ahead(q[j]) }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(p any)        { *q = append(*q, p.(*party)) }

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
