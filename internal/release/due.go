// Package release decides, for one Subscription, which clusters move now, which lose it, and what its status is.
// It decides from what Descriptions record, so asking again, as a restarted hub does, releases nothing.
package release

import (
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Verb says what happened to an override, as one cluster sees it.
type Verb string

// The verbs. An override is also added or removed when it starts or stops reaching the cluster.
const (
	Added   Verb = "added"
	Changed Verb = "changed"
	Removed Verb = "removed"
)

// Change is a difference between the overrides that a cluster has and those that reach it.
type Change struct {
	Kind, Name string
	Verb       Verb
	// Now is set when the change makes the cluster due. Otherwise it is pending.
	Now bool
}

// String gives a form such as "Localization scale added".
func (c Change) String() string { return c.Kind + " " + c.Name + " " + string(c.Verb) }

// Changes compares a Description's record with the overrides that reach its cluster now.
func Changes(recorded, current []appsapi.AppliedOverride) []Change {
	if slices.Equal(recorded, current) {
		return nil
	}
	type key struct{ kind, name string }
	unmatched := make(map[key]appsapi.AppliedOverride, len(recorded))
	for _, o := range recorded {
		unmatched[key{o.Kind, o.Name}] = o
	}
	var changes []Change
	for _, o := range current {
		old, had := unmatched[key{o.Kind, o.Name}]
		delete(unmatched, key{o.Kind, o.Name})
		switch {
		case o.Idle && (!had || old.Idle):
		case had && old.Digest == o.Digest && old.Policy == o.Policy && old.Idle != o.Idle: // a change of values did that
		case !had:
			changes = append(changes, Change{o.Kind, o.Name, Added, o.Policy == appsapi.ApplyNow})
		case old != o:
			changes = append(changes, Change{o.Kind, o.Name, Changed, o.Policy == appsapi.ApplyNow || old.Policy == appsapi.ApplyNow})
		}
	}
	for _, o := range recorded {
		if _, gone := unmatched[key{o.Kind, o.Name}]; gone && !o.Idle {
			changes = append(changes, Change{o.Kind, o.Name, Removed, o.Policy == appsapi.ApplyNow})
		}
	}
	return changes
}

const causeSelected = "the cluster was selected"

// cause says why a cluster must move, or returns "" if it must not. Recorded is nil when it has no Description.
func cause(recorded *appsapi.Inputs, current appsapi.Inputs) string {
	switch {
	case recorded == nil:
		return causeSelected
	case recorded.SubscriptionGeneration == 0 && current.SubscriptionGeneration != 0:
		return "it caught up with the newest Revision"
	case recorded.SubscriptionUID != current.SubscriptionUID || recorded.SubscriptionGeneration != current.SubscriptionGeneration:
		return "the Subscription changed"
	case recorded.Templates != current.Templates:
		return "a template changed"
	// A sync annotation that was dropped, say by a tool that replaces the Subscription, asks for nothing.
	case current.Sync != "" && current.Sync != recorded.Sync, current.ClusterSync != "" && current.ClusterSync != recorded.ClusterSync:
		return "a sync was requested"
	}
	return firstUrgent(Changes(recorded.Overrides, current.Overrides))
}

func firstUrgent(changes []Change) string {
	for _, change := range changes {
		if change.Now {
			return change.String()
		}
	}
	return ""
}

// sharedInputs is the part of the record that is the same for every cluster.
func sharedInputs(sub *appsapi.Subscription, templates []*fleet.Template) appsapi.Inputs {
	digests := make([]string, len(templates))
	for i, t := range templates {
		digests[i] = t.Digest
	}
	return appsapi.Inputs{
		SubscriptionUID:        sub.UID,
		SubscriptionGeneration: sub.Generation,
		Templates:              fleet.Hash(digests...),
		Sync:                   sub.Annotations[appsapi.AnnotationSync],
	}
}
