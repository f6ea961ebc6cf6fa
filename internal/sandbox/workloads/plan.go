package workloads

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

type object interface {
	metav1.Object
	runtime.Object
}

type verb string

const (
	create       verb = "create"
	update       verb = "update"
	updateStatus verb = "update the status of"
	remove       verb = "delete"
	// confirm writes nothing. It fails unless the server has the object, undeleted.
	confirm verb = "confirm"
)

// burst bounds the pods that one pass makes, so that a huge workload does not hold up the others.
const burst = 100

type write struct {
	verb   verb
	object object
	// event is posted, if it has a reason, on the plan's subject once the write has succeeded.
	event event
}

type event struct{ kind, reason, message string }

func normal(reason, format string, args ...any) event {
	return event{corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...)}
}

// plan is one step for one object, its subject. The writes bring about another pass, which takes the next step.
type plan struct {
	// writes are made in order, up to the first that fails.
	writes []write
	// status is the subject with its new status. It is stored only if there are no writes or one fails, since writes outdate it.
	status object
	// event is posted when the status has changed.
	event event
	// refused, if set, amends the status when the server will not create something.
	refused func(reason error)
	// wake is when to look again even if nothing changes.
	wake time.Time
}

func (p *plan) add(v verb, o object) { p.writes = append(p.writes, write{verb: v, object: o}) }

func (p *plan) announce(v verb, o object, e event) { p.writes = append(p.writes, write{v, o, e}) }

func (p *plan) wakeAt(t time.Time) {
	if p.wake.IsZero() || t.Before(p.wake) {
		p.wake = t
	}
}
