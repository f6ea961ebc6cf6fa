package fit

import (
	"cmp"
	"slices"
	"time"
)

// overdueAfter is how long past its deletionTimestamp a pod is still expected to go.
const overdueAfter = time.Minute

func (l *Ledger) isOverdue(r *replica) bool {
	return r.deleted != nil && l.now.Sub(*r.deleted) > overdueAfter
}

// advance sets the time. An overdue pod keeps its node, but like Kubernetes, the ledger stops charging it to quotas.
func (l *Ledger) advance(now time.Time) {
	l.now = now
	for r := range l.terminating {
		if overdue := l.isOverdue(r); overdue != r.overdue {
			r.charge(-1)
			r.overdue = overdue
			r.charge(1)
			l.unsettleClaimsOf(r)
			l.changed, l.eased = true, true
		}
	}
}

// spell says since when a claim has had at least so many homeless replicas.
type spell struct {
	replicas int
	since    time.Time
}

// homelessFor notes how many replicas are homeless now, and returns how many have been for that long.
func (c *claim) homelessFor(patience time.Duration, now time.Time) (replicas int) {
	// One that will get the room of a terminating pod is only waiting for it.
	homeless := max(0, c.homeless()-c.replacing)
	if c.model == nil || homeless == 0 {
		c.spells = nil
		return 0
	}
	if i := slices.IndexFunc(c.spells, func(s spell) bool { return s.replicas >= homeless }); i >= 0 {
		c.spells = append(c.spells[:i], spell{homeless, c.spells[i].since})
	} else {
		c.spells = append(c.spells, spell{homeless, now})
	}
	for _, s := range c.spells {
		if now.Sub(s.since) >= patience {
			replicas = s.replicas
		}
	}
	return replicas
}

func (l *Ledger) stuck(patience time.Duration) (all []Stuck) {
	for _, c := range l.claims {
		if stuck := l.stuckOf(c, patience); stuck.Replicas > 0 {
			all = append(all, stuck)
		}
	}
	slices.SortFunc(all, func(a, b Stuck) int { return compareKeys(&a.Key, &b.Key) })
	return all
}

func (l *Ledger) stuckOf(c *claim, patience time.Duration) Stuck {
	homeless := c.homelessFor(patience, l.now)
	var pending []*replica
	if c.unbound > 0 {
		pending = c.pendingFor(patience, l.now)
	}
	if homeless+len(pending) == 0 {
		return Stuck{}
	}
	replicas := min(homeless+len(pending), int(c.Replicas)-(len(c.staying)-c.unbound))
	if c.ordered() {
		replicas, pending = c.trailing(homeless, pending)
	}
	stuck := Stuck{Key: c.Key, Replicas: int32(replicas)}
	switch {
	case replicas <= 0:
	case len(pending) == 0 && c.admitted > 0:
		stuck.Why = l.whyNoNode(c.model.Model, 0)
	case len(pending) == 0:
		stuck.Why = l.whyNoMore(c.model, 0)
	case pending[0].queued.message != "":
		stuck.Why = pending[0].queued.message
	case pending[0].occupant == nil:
		stuck.Why = l.whyNoNode(pending[0].queued.model, 0)
	default:
		stuck.Why = "the cluster's scheduler finds no node for Pod " + c.space.name + "/" + pending[0].name
	}
	return stuck
}

// pendingFor returns the pods that have been unschedulable for that long, the highest ordinal first.
func (c *claim) pendingFor(patience time.Duration, now time.Time) (pending []*replica) {
	for _, r := range c.staying {
		if q := r.queued; q != nil && q.unschedulable {
			if q.since = cmp.Or(q.since, &now); now.Sub(*q.since) >= patience {
				pending = append(pending, r)
			}
		}
	}
	slices.SortFunc(pending, func(a, b *replica) int { return cmp.Or(cmp.Compare(b.ordinal, a.ordinal), cmp.Compare(a.name, b.name)) })
	return pending
}

// trailing counts the stuck replicas that lowering a StatefulSet would remove, and returns the pods among them.
// Ordinals above the last pod count if that pod is stuck, for they are never created, or if they have no room themselves.
func (c *claim) trailing(homeless int, pending []*replica) (int, []*replica) {
	last := c.first - 1
	for _, r := range c.staying {
		last = max(last, r.ordinal)
	}
	above, run := c.first+int(c.Replicas)-1-last, 0
	for run < len(pending) && pending[run].ordinal == last-run {
		run++
	}
	if run == 0 {
		return min(homeless, above), nil
	}
	return above + run, pending[:run]
}
