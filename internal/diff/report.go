// Package diff works out how clusters would change, and when. It is pure, and asks package release,
// so it cannot disagree with a delivery. Nothing that it returns holds a Secret's values.
package diff

import (
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// When says what a difference waits for.
type When string

// A cluster can have differences of several sorts. Each builds on those before it in this list.
const (
	Now When = "now"
	// Staged waits for the cluster's turn in a rollout.
	Staged When = "staged"
	// Stopped waits for a rollout that failed or was aborted to be resumed.
	Stopped When = "stopped"
	// Held waits for the hold of a rollback to be lifted.
	Held      When = "held"
	Suspended When = "suspended"
	// Unfinished waits for an interrupted apply.
	Unfinished When = "unfinished"
	// Approval is a removal from many clusters that waits to be approved.
	Approval When = "approval"
	// Pending comes from ApplyLater overrides, and waits for a sync or the cluster's next change.
	Pending When = "pending"
)

// Whens lists them in order.
var Whens = []When{Now, Staged, Stopped, Held, Suspended, Unfinished, Approval, Pending}

// Action is what happens to an object in a member.
type Action string

// Keep is for an object that leaves a Subscription and stays in the member.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	Keep   Action = "keep"
)

// Options narrow a report. They never change what is decided.
type Options struct {
	// Clusters, if any, are the only ones to report.
	Clusters []string
	// Shows picks the Subscriptions to report. Nil picks all.
	Shows func(appsapi.SubscriptionRef) bool
	Now   time.Time
	// Progress, if set, is told how many pairs of a Subscription and a cluster are done.
	Progress func(done, total int)
}

func (o Options) showsCluster(name string) bool {
	return len(o.Clusters) == 0 || slices.Contains(o.Clusters, name)
}

// Report is all differences. Its JSON form is the output of 'atoll diff -o json'.
type Report struct {
	// Total counts the clusters that were compared, and Affected those in any group.
	Total    int       `json:"total"`
	Affected int       `json:"affected"`
	Groups   []Group   `json:"groups"`
	Failures []Failure `json:"failures"`
	Warnings []string  `json:"warnings"`
}

// Group is the differences that just these clusters share. A cluster can be in several groups.
type Group struct {
	// Subscription is NAMESPACE/NAME, or empty for files that have none.
	Subscription string   `json:"subscription,omitempty"`
	When         When     `json:"when"`
	Clusters     []string `json:"clusters"`
	// Stages divides the clusters of a rollout, in its order.
	Stages  []Stage  `json:"stages,omitempty"`
	Objects []Object `json:"objects"`
}

// Stage is those of a group's clusters that take their turn together.
type Stage struct {
	Name     string   `json:"name"`
	Clusters []string `json:"clusters"`
}

// Object is what happens to one object in all of a group's clusters.
type Object struct {
	appsapi.ObjectRef
	Action Action `json:"action"`
	// Reason says why an object is kept, or that Diff is only a part of a new one.
	Reason string `json:"reason,omitempty"`
	// Diff is YAML whose lines start with a space, + or -. It has no control characters but tabs and line feeds.
	Diff string `json:"diff,omitempty"`
}

// Failure is why some clusters cannot get what is written.
type Failure struct {
	Subscription string   `json:"subscription,omitempty"`
	Clusters     []string `json:"clusters"`
	Message      string   `json:"message"`
}

// Reach counts the clusters that have a difference of one sort.
func (r *Report) Reach(when When) int {
	clusters := map[string]bool{}
	for _, group := range r.Groups {
		if group.When == when {
			for _, name := range group.Clusters {
				clusters[name] = true
			}
		}
	}
	return len(clusters)
}
