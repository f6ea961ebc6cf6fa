package forecast

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/workload"
)

// control does what a workload's controller does at once, and lays out the pods that it goes on to make.
func (f *Forecast) control(r *run) {
	switch r.Ref.Kind {
	case workload.KindPod:
		f.controlPod(r)
	case workload.KindDeployment:
		f.controlDeployment(r)
	case workload.KindStatefulSet:
		f.controlStatefulSet(r)
	case workload.KindDaemonSet:
		f.controlDaemonSet(r)
	case workload.KindJob:
		f.controlJob(r)
	case workload.KindCronJob:
		f.controlCronJob(r)
	default:
		if len(r.old) > 0 {
			r.notef("a %s never replaces its pods, so only new ones get the template", r.Ref.Kind)
		}
		f.scale(r)
	}
	switch {
	case r.action != "":
	case len(r.slots)+r.removed == 0:
		r.action = Nothing
	case len(r.old) == 0:
		r.action = Create
	default:
		r.action = Scale
	}
}

// scale makes all missing pods at once, or removes those that are too many.
func (f *Forecast) scale(r *run) {
	f.remove(r, r.old[:max(0, len(r.old)-r.desired)]...)
	r.addSlots(r.desired - len(r.old))
}

func (r *run) addSlots(n int) {
	for range n {
		r.slots = append(r.slots, &slot{})
	}
}

func (f *Forecast) controlPod(r *run) {
	s := &slot{name: r.Ref.Name}
	r.slots = []*slot{s}
	if len(r.old) > 0 && !r.old[0].bound {
		r.admitted.Status.NominatedNodeName = r.old[0].nominated
		r.action = Create
		r.notef("it is pending in the snapshot, and is tried again")
	} else if existing := slices.Concat(r.old, r.leaving); len(existing) > 0 {
		r.action, s.replaces = Replace, existing[0]
		r.notef("it is in the snapshot, and is planned as if deleted and created again")
	}
}

func (f *Forecast) controlDeployment(r *run) {
	switch {
	case r.Suspended:
		r.notef("it is paused, so it only scales the pods that it has")
		if len(r.old) > 0 {
			f.scale(r)
		}
	case !r.changed || r.desired == 0:
		f.scale(r)
	case r.Update.Strategy == workload.Recreate:
		r.action = Recreate
		f.remove(r, slices.Concat(r.old, r.leaving)...)
		r.addSlots(r.desired)
	default:
		surge, unavailable := r.Pace(r.desired)
		r.action, r.rolling = RollingUpdate, &rolling{most: r.desired + surge, least: r.desired - unavailable}
		r.notef("up to %d extra and %d unavailable at a time", surge, unavailable)
		f.remove(r, r.old[:max(0, len(r.old)-r.desired)]...)
		r.addSlots(r.desired)
	}
}

// ordinalOf reads the name of a StatefulSet's pod.
func (r *run) ordinalOf(pod string) (int, bool) {
	suffix, isOwn := strings.CutPrefix(pod, r.Ref.Name+"-")
	ordinal, err := strconv.Atoi(suffix)
	return ordinal, isOwn && err == nil
}

func (f *Forecast) controlStatefulSet(r *run) {
	first := int(r.FirstOrdinal)
	existing := map[int]*livePod{}
	for _, pod := range slices.Concat(r.old, r.leaving) {
		if ordinal, found := r.ordinalOf(pod.name); found && ordinal >= first && ordinal < first+r.desired {
			existing[ordinal] = pod
		} else if !pod.terminating {
			f.remove(r, pod)
		}
	}
	var updates []*slot
	var pending string
	for i := range r.desired {
		old := existing[first+i]
		s := &slot{name: r.Ref.Name + "-" + strconv.Itoa(first+i), ordinal: first + i, replaces: old}
		switch {
		case old == nil || old.terminating:
			if r.Ordered {
				s.window = 1
			}
			r.slots = append(r.slots, s)
		case r.changed && r.Update.Strategy == workload.RollingUpdate && i >= int(r.Update.Partition):
			s.window = 1
			updates = append(updates, s)
		}
		if old != nil && !old.terminating && !old.ready {
			pending = cmp.Or(pending, old.name)
		}
	}
	slices.Reverse(updates)
	r.slots = append(r.slots, updates...)
	if pending != "" && r.Ordered && len(r.slots) > 0 {
		f.warnings.add(r, "its pod "+pending+" is not ready, and an OrderedReady StatefulSet waits for that; the plan assumes that it recovers or is deleted")
	}
	switch {
	case len(updates) > 0:
		r.action = RollingUpdate
		r.notef("one pod at a time, from %s down to %s", updates[0].name, updates[len(updates)-1].name)
	case r.changed && r.Update.Strategy == workload.OnDelete:
		r.notef(onDeleteNote)
	case r.changed && r.Update.Partition > 0:
		r.notef("its partition of %d keeps the running pods as they are", r.Update.Partition)
	}
}

const onDeleteNote = "its strategy is OnDelete, so running pods stay until someone deletes them"

func (f *Forecast) controlJob(r *run) {
	switch {
	case r.Suspended:
		r.desired = 0
		r.notef("it is suspended")
	case r.Completions != nil:
		r.desired = max(0, min(r.desired, int(*r.Completions)-r.succeeded))
		if later := int(*r.Completions) - r.succeeded - r.desired; later > 0 {
			r.notef("%d more will follow as these finish", later)
		}
	case r.succeeded > 0:
		r.desired = min(r.desired, len(r.old)) // one success ends a work queue
	}
	if len(r.old)+r.succeeded > 0 {
		r.notef("it has %s running and %d succeeded, and a Job never replaces its pods", phrase.Count(len(r.old), "pod"), r.succeeded)
	}
	f.scale(r)
}

func (f *Forecast) controlCronJob(r *run) {
	if r.Suspended {
		r.notef("it is suspended")
		return
	}
	r.action = Create
	r.addSlots(r.desired)
	switch {
	case len(r.old) == 0:
		r.notef("its next run, as if it began now")
	case r.Concurrency == batchv1.AllowConcurrent:
		r.notef("its next run, as if it began now beside the current one")
	default:
		r.notef("its next run, in place of the current one")
		f.remove(r, r.old...)
	}
}
