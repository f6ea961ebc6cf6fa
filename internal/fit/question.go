// Package fit says how many more pods of a workload one cluster has room for, and who would have to give way.
// Questions and answers are plain JSON, so they can be answered wherever the nodes and pods are known.
package fit

import (
	"context"
	"errors"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// Member answers for one cluster, from what it knows already: it never waits for the cluster to be read.
// One that returns an error has no new room, and may not have kept the question's claims.
type Member interface {
	Answer(context.Context, Question) (Answer, error)
}

// Distant is a Member whose answer may take a round trip. Several are asked at once.
type Distant interface {
	Member
	Distant()
}

// Absent is a member that cannot be asked.
type Absent struct{ Why error }

// Answer fails.
func (a Absent) Answer(context.Context, Question) (Answer, error) { return Answer{}, a.Why }

var (
	// ErrWarming means that the first reading of the cluster is under way.
	ErrWarming = errors.New("its nodes and pods have not been read yet")
	// ErrStale means that what is known of the cluster may be out of date.
	ErrStale = errors.New("what is known of its nodes and pods is out of date")
)

// Key identifies a divided workload.
type Key struct {
	Subscription appsapi.SubscriptionRef `json:"subscription"`
	Workload     appsapi.ObjectRef       `json:"workload"`
}

// Question records claims, and then asks at most one thing.
type Question struct {
	// Claims replace those with the same keys. With Complete, all others are forgotten.
	Claims   []Claim `json:"claims,omitempty"`
	Complete bool    `json:"complete,omitempty"`
	// Now and Patience come with Complete. A replica is stuck once it has been unschedulable for that long.
	Now      time.Time     `json:"now,omitzero"`
	Patience time.Duration `json:"patience,omitempty"`

	Ask *Ask `json:"ask,omitempty"`
	Bid *Bid `json:"bid,omitempty"`
}

// Claim is what a workload has been promised in the cluster. What is not yet seen as pods counts as used.
type Claim struct {
	Key      Key    `json:"key"`
	Shape    *Shape `json:"shape"`
	Replicas int32  `json:"replicas"`
	// Priority is the Subscription's, which has nothing to do with its pods'.
	Priority    int32 `json:"priority"`
	Preemptible bool  `json:"preemptible,omitempty"`
	// Doomed names victims. As far as the workload has more pods than Replicas, they count as leaving.
	Doomed []string `json:"doomed,omitempty"`
	// Lost counts the replicas that were preempted here and not placed again, which its disruption budgets have paid for.
	Lost int32 `json:"lost,omitempty"`
	// Seats names a node for each nominated replica. They are taken, beside Replicas, even while victims still sit there.
	Seats []string `json:"seats,omitempty"`
}

// Ask is for the room that is free now, beyond all claims. Pods that are leaving still take theirs.
type Ask struct {
	Key   Key    `json:"key"`
	Shape *Shape `json:"shape"`
	// Want is how many are needed. The answer is exact up to that, and beyond it good enough to compare clusters by.
	Want int32 `json:"want"`
	// Explain asks for Answer.Why.
	Explain bool `json:"explain,omitempty"`
}

// Bid is for the room that there would be once leaving pods and victims are gone. It changes nothing.
type Bid struct {
	Key   Key    `json:"key"`
	Shape *Shape `json:"shape"`
	Want  int32  `json:"want"`
	// Ceiling is the highest priority that a victim may have. Without it there are no victims.
	Ceiling *int32 `json:"ceiling,omitempty"`
}

// Answer is a Member's reply.
type Answer struct {
	// Room counts replicas. For a Bid it exceeds Want when the victims that Want needs free more.
	Room int32 `json:"room"`
	// Why says what keeps the next replica out, such as "0/4 nodes are available: 4 Insufficient cpu".
	Why string `json:"why,omitempty"`
	// Victims are chosen from the lowest priority up, and Want, or else Room, needs every one of them.
	Victims []Victim `json:"victims,omitempty"`
	// Seats names a node for each replica of a Bid's Room, up to Want.
	Seats []string `json:"seats,omitempty"`
	// Stuck comes with Complete.
	Stuck []Stuck `json:"stuck,omitempty"`
	// Arriving comes with Complete too. It lists the claims with replicas that count on a node and are not bound to one yet.
	Arriving []Key `json:"arriving,omitempty"`
}

// Victim is one replica that gives way.
type Victim struct {
	Key Key `json:"key"`
	// Pod is empty for a replica that is only promised so far.
	Pod  string `json:"pod,omitempty"`
	Node string `json:"node,omitempty"`
}

// Stuck counts the replicas of a claim that stay unschedulable, and that lowering it would remove.
type Stuck struct {
	Key      Key    `json:"key"`
	Replicas int32  `json:"replicas"`
	Why      string `json:"why"`
}
