package fit

import (
	"maps"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

// replica is a pod, or a phantom: a replica that is promised and not yet a pod.
type replica struct {
	owner    *owner // nil for a pod without a controller, and for a nominee's seat
	occupant *pods.Occupant
	host     *host
	stage    stage
	floating bool // its host is only where the scheduler is expected to put it
	charged  bool
	gone     bool // within a bid
	taken    bool // within a bid
	below    int  // how many replicas go before it can; see claim.ladder
	rung     int  // its place on the ladder
	promised *claim
	budgets  []*budget
	space    *namespace
	usage    usage

	name         string
	uid          types.UID
	labels       labels.Set
	created      time.Time
	deleted      *time.Time
	deletionCost int
	ordinal      int // -1 without one
	finished     bool
	overdue      bool // it should have been gone a while ago
	queued       *queued
}

// queued is what is kept of a pod only until it is bound.
type queued struct {
	model         *pods.Model
	priority      int32
	gated         bool
	unschedulable bool
	message       string
	since         *time.Time // when a round first found it unschedulable
}

// stage is how far a replica has come. A ReplicaSet deletes those of an earlier stage first, whatever their deletion cost.
type stage uint8

const (
	promised stage = iota
	unbound
	starting
	unknown
	unready
	ready
)

func stageOf(pod *corev1.Pod) stage {
	switch {
	case pod.Spec.NodeName == "":
		return unbound
	case pod.Status.Phase == corev1.PodUnknown:
		return unknown
	case pod.Status.Phase != corev1.PodRunning:
		return starting
	case pods.Condition(&pod.Status, corev1.PodReady).Status != corev1.ConditionTrue:
		return unready
	}
	return ready
}

func (r *replica) bound() bool { return r.stage > unbound }

func (r *replica) charge(times int) {
	switch {
	case !r.charged:
	case r.finished || r.overdue:
		r.space.charge(r.usage.ended(), times)
	default:
		r.space.charge(r.usage, times)
	}
}

func replicaOf(pod *corev1.Pod) *replica {
	r := &replica{
		name: pod.Name, uid: pod.UID, labels: maps.Clone(pod.Labels), created: pod.CreationTimestamp.Time,
		stage: stageOf(pod), finished: admit.Finished(pod), usage: usageOf(pod), charged: true, ordinal: -1,
	}
	r.deletionCost, _ = strconv.Atoi(pod.Annotations[corev1.PodDeletionCost]) // none counts as 0
	if ordinal, err := strconv.ParseInt(pod.Name[strings.LastIndex(pod.Name, "-")+1:], 10, 32); err == nil {
		r.ordinal = int(ordinal)
	}
	if pod.DeletionTimestamp != nil {
		r.deleted = new(pod.DeletionTimestamp.Time)
	}
	if !r.bound() && !r.finished && r.deleted == nil {
		scheduled := pods.Condition(&pod.Status, corev1.PodScheduled)
		r.queued = &queued{
			model: pods.NewModel(pod.DeepCopy()), gated: len(pod.Spec.SchedulingGates) > 0, message: scheduled.Message,
			unschedulable: scheduled.Status == corev1.ConditionFalse && scheduled.Reason == corev1.PodReasonUnschedulable,
		}
		if pod.Spec.Priority != nil {
			r.queued.priority = *pod.Spec.Priority
		}
	}
	return r
}

func (l *Ledger) recordPod(pod *corev1.Pod, exists bool) {
	s := l.space(pod.Namespace)
	old := s.pods[pod.Name]
	if old != nil {
		l.removePod(old)
	}
	if exists {
		r := replicaOf(pod)
		if old != nil && old.uid == r.uid && old.queued != nil && r.queued != nil && r.queued.unschedulable {
			r.queued.since = old.queued.since
		}
		r.space = s
		l.addPod(r, pod)
	}
	l.changed, l.eased = true, true
	l.tidySpace(s)
}

func (l *Ledger) addPod(r *replica, pod *corev1.Pod) {
	r.space.pods[r.name] = r
	r.overdue = l.isOverdue(r)
	r.charge(1)
	if r.finished {
		return
	}
	if key, owned := ownerOf(pod); owned {
		r.owner = l.owner(key)
		r.owner.pods = append(r.owner.pods, r)
	}
	for _, b := range r.space.budgets {
		b.offerPod(r)
	}
	l.terminating.put(r, r.deleted != nil)
	l.unsettleClaimsOf(r)
	node := pod.Spec.NodeName
	if r.queued != nil {
		node = pod.Status.NominatedNodeName
		l.unbound.put(r, node == "")
		l.unseated.put(r, node == "")
	}
	if node != "" {
		l.seat(r, l.cluster.Occupy(pod, node), false)
		l.displace(r.host)
	}
}

func (l *Ledger) removePod(r *replica) {
	delete(r.space.pods, r.name)
	r.charge(-1)
	l.unseat(r)
	l.unsettleClaimsOf(r)
	delete(l.terminating, r)
	delete(l.unbound, r)
	delete(l.unseated, r)
	for _, b := range r.budgets {
		delete(b.pods, r)
	}
	if r.owner != nil {
		r.owner.pods = without(r.owner.pods, r)
		l.tidyOwner(r.owner)
	}
}
