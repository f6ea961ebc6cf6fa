package fit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/atoll-fleet/atoll/internal/pods"
)

// comparableRoom is how far replicas with rules about other pods are counted when fewer are wanted.
const comparableRoom = 100

// Answer records the question's claims and answers it. It fails only for a question that is malformed, and then keeps nothing of it.
func (l *Ledger) Answer(_ context.Context, q Question) (Answer, error) {
	switch {
	case q.Ask != nil && q.Bid != nil:
		return Answer{}, errors.New("a question has both an ask and a bid; send them one after the other")
	case q.Ask != nil && q.Ask.Shape == nil, q.Bid != nil && q.Bid.Shape == nil:
		return Answer{}, errors.New("a question asks for room without a shape; say what the pod is")
	}
	l.recordClaims(q.Claims, q.Complete)
	var stuck []Stuck
	var arriving []Key
	if q.Complete {
		l.advance(q.Now)
		l.settleAfresh()
		stuck, arriving = l.stuck(q.Patience), l.arriving()
	} else {
		l.settle(byUrgency)
	}
	var answer Answer
	switch {
	case q.Ask != nil:
		answer = l.ask(q.Ask)
	case q.Bid != nil:
		answer = l.bid(q.Bid)
	}
	answer.Stuck, answer.Arriving = stuck, arriving
	return answer, nil
}

func (l *Ledger) arriving() (keys []Key) {
	for _, c := range l.claims {
		if len(c.phantoms)+c.unbound > 0 {
			keys = append(keys, c.Key)
		}
	}
	slices.SortFunc(keys, func(a, b Key) int { return compareKeys(&a, &b) })
	return keys
}

func (l *Ledger) ask(ask *Ask) Answer {
	m := l.admit(ask.Shape)
	if m.refusal != "" {
		return Answer{Why: m.refusal}
	}
	room := l.room(m, max(int(ask.Want), comparableRoom))
	answer := Answer{Room: int32(room)}
	if ask.Explain && answer.Room < max(ask.Want, 1) {
		answer.Why = l.whyNoMore(m, room)
	}
	return answer
}

// room counts the replicas that both nodes and quotas have room for. It may stop at enough.
func (l *Ledger) room(m *model, enough int) int {
	allowed := l.allowance(m).replicas
	return min(allowed, l.cluster.Room(m.Model, min(enough, allowed)), math.MaxInt32)
}

// whyNoMore says what keeps out the replica that follows those that there is room for.
func (l *Ledger) whyNoMore(m *model, room int) string {
	if m.refusal != "" {
		return m.refusal
	}
	if allowed := l.allowance(m); allowed.replicas <= room {
		return allowed.why(m, room)
	}
	return l.whyNoNode(m.Model, room)
}

func (l *Ledger) whyNoNode(m *pods.Model, room int) string {
	if l.cluster.Nodes() == 0 {
		return "the cluster has no nodes"
	}
	placed := l.cluster.Fill(m, room)
	defer l.cluster.Vacate(placed...)
	why := fmt.Sprintf("0/%d nodes are available", l.cluster.Nodes())
	var obstacles []string
	for _, failure := range l.cluster.Failures(m) {
		obstacles = append(obstacles, obstacle(&failure))
	}
	if len(obstacles) > 0 {
		why += ": " + strings.Join(obstacles, ", ")
	}
	return why
}

func obstacle(f *pods.Failure) string {
	if f.Resource == "" {
		return fmt.Sprintf("%d with %s", f.Nodes, f.Reason)
	}
	return fmt.Sprintf("%d Insufficient %s (the nearest is short by %s)", f.Nodes, f.Resource, &f.Shortfall)
}
