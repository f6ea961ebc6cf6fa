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
	// Until a ReplicaSet has acted, its pods may be more than its size, and its status may count the wrong ones.
	if slices.ContainsFunc(r.old, func(s share) bool { return s.changing }) {
		return
	}
	oldSize, oldAvailable := r.oldTotals()
	room := r.surge + (r.desired - oldSize - r.current.size)
	if r.current.size > r.desired || r.current.size < r.desired && room > 0 {
		r.current.size += min(r.desired-r.current.size, max(room, 0))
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
	if excess < 0 {
		append(inUse, newestFirst[0])[0].size -= excess
		return
	}
	if len(inUse) > 1 {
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
