package place

import (
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// standAside keeps a victim from growing where its preemptor's pods are still on their way. It may fit into gaps on
// other nodes, but the member's scheduler prefers the emptiest node, which is the one that was just freed.
func (s *scheduler) standAside(c *claimant) {
	for _, loss := range c.spec.Losses {
		if w, i := c.find(loss.Workload, loss.Cluster); w != nil && c.members[i].arriving[loss.To] && s.wakeAt(loss.Time.Add(nominationLimit)) {
			w.note(i).yielded = true
		}
	}
}

// reviewLosses counts what a victim still lacks, and forgets the losses that no longer matter.
func (s *scheduler) reviewLosses(c *claimant) {
	if len(c.spec.Losses) == 0 {
		return
	}
	lacking := map[appsapi.ObjectRef]int32{}
	for _, w := range c.workloads {
		lacking[w.Ref] = w.unplaced()
	}
	var kept []appsapi.Loss
	for _, loss := range slices.Backward(c.spec.Losses) {
		loss.Outstanding = min(loss.Outstanding, lacking[loss.Workload])
		lacking[loss.Workload] -= loss.Outstanding
		if s.awaited(loss) || s.wasAwaited(loss) {
			kept = append(kept, loss)
			continue
		}
		loss.Pods = nil
		later := slices.IndexFunc(kept, func(l appsapi.Loss) bool {
			return l.To == loss.To && l.Cluster == loss.Cluster && l.Workload == loss.Workload && !s.awaited(l)
		})
		if later >= 0 && loss.Outstanding > 0 {
			kept[later].Replicas += loss.Outstanding
			kept[later].Outstanding += loss.Outstanding
		} else if loss.Outstanding > 0 || len(kept) == 0 {
			kept = append(kept, loss)
		}
	}
	slices.Reverse(kept)
	c.spec.Losses = kept
}

// wasAwaited tells whether the nomination is still stored. Its loss must outlast it, or it could be met again.
func (s *scheduler) wasAwaited(loss appsapi.Loss) bool {
	to := s.claimants[loss.To]
	return to != nil && to.stored != nil && slices.ContainsFunc(to.stored.Nominations, func(n appsapi.Nomination) bool { return n.ID == loss.Nomination })
}
