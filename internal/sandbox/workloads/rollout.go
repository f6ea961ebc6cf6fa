package workloads

import "slices"

// share is one ReplicaSet's part in a rollout.
type share struct {
	size, available int32
	// pods includes those that are terminating.
	pods int32
	// changing is set until the ReplicaSet has acted on its size.
	changing bool
}

func (s share) empty() bool { return s.size == 0 && s.pods == 0 && !s.changing }

// rollout is the arithmetic of a Deployment. Each method takes one step, by changing sizes.
type rollout struct {
	desired, surge, unavailable int32
	current                     share
	// old has the oldest first.
	old []share
}

func (r *rollout) oldTotals() (size, available int32) {
	for _, s := range r.old {
		size, available = size+s.size, available+s.available
	}
	return size, available
}

func (r *rollout) recreate() {
	if !slices.ContainsFunc(r.old, func(s share) bool { return !s.empty() }) {
		r.current.size = r.desired
	}
	for i := range r.old {
		r.old[i].size = 0
	}
}

func (r *rollout) roll() {
	// Until a ReplicaSet has acted, its pods may be more than its size, and its status may count some that have gone.
	wait := r.current.shrink(r.current.size-r.desired) > 0 || r.current.changing
	for i := range r.old {
		wait = r.old[i].shrink(r.old[i].size-r.desired) > 0 || r.old[i].changing || wait
	}
	if wait {
		return
	}
	oldSize, oldAvailable := r.oldTotals()
	if more := r.desired - r.current.size + min(0, r.surge-oldSize); more > 0 {
		r.current.size += more
		return
	}

	// Old pods that are not available go first, but only as many as leave enough that might yet recover.
	needed := r.desired - r.unavailable
	spare := oldSize + r.current.available - needed
	for i := range r.old {
		spare -= r.old[i].shrink(min(spare, r.old[i].size-r.old[i].available))
	}
	spare = oldAvailable + r.current.available - needed
	for i := range r.old {
		spare -= r.old[i].shrink(spare)
	}
	// The Deployment was scaled down while its new pods were stuck.
	oldSize, _ = r.oldTotals()
	r.current.shrink(min(oldSize+r.current.size-r.desired-r.surge, r.current.size-r.current.available))
}

// hold replaces no pods, but follows a change of the desired number.
func (r *rollout) hold(hasCurrent bool) {
	var newestFirst []*share
	if hasCurrent {
		newestFirst = append(newestFirst, &r.current)
	}
	for i := range slices.Backward(r.old) {
		newestFirst = append(newestFirst, &r.old[i])
	}
	if len(newestFirst) == 0 {
		return
	}
	oldSize, _ := r.oldTotals()
	excess := oldSize + r.current.size - r.desired
	inUse := where(newestFirst, func(s *share) bool { return s.size > 0 })
	switch {
	case len(inUse) == 0:
		// As in recreate, the pods of other templates go first.
		if !slices.ContainsFunc(newestFirst[1:], func(s *share) bool { return !s.empty() }) {
			newestFirst[0].size = r.desired
		}
	case excess < 0:
		inUse[0].size -= excess
	case len(inUse) > 1:
		excess -= r.surge
	}
	for _, s := range inUse {
		excess -= s.shrink(min(excess, s.size-s.available))
	}
	for _, s := range slices.Backward(inUse) {
		excess -= s.shrink(excess)
	}
}

// shrink takes away up to n pods, and returns how many.
func (s *share) shrink(n int32) int32 {
	n = max(0, min(n, s.size))
	s.size -= n
	return n
}
