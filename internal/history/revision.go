package history

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

// Revision is one that the hub keeps.
type Revision struct {
	Number int64     `json:"number"`
	Time   time.Time `json:"time"`
	// Clusters counts those that were given it last, in the whole fleet.
	Clusters int   `json:"clusters"`
	State    State `json:"state,omitempty"`
	// RollbackTarget marks the one that 'atoll rollback' without flags would return to.
	RollbackTarget bool `json:"rollbackTarget,omitempty"`
	// Cause says how it differs from the one before.
	Cause string `json:"cause"`
}

// State says why a Revision has not passed all its stages. Later releases may add states.
type State string

// The states. A Revision is Abandoned when another replaced it before its rollout completed.
const (
	RollingOut State = "RollingOut"
	Paused     State = "Paused"
	RolledBack State = "RolledBack"
	Abandoned  State = "Abandoned"
)

var stateOfPhase = map[appsapi.RolloutPhase]State{appsapi.RolloutProgressing: RollingOut, appsapi.RolloutPaused: Paused, appsapi.RolloutRolledBack: RolledBack}

func (t *teller) revisions() []Revision {
	running := map[int64]int{}
	for _, d := range t.Descriptions {
		if !d.Spec.Remove {
			running[d.Spec.Revision]++
		}
	}
	var target int64
	if holds, err := t.RequestRollback(nil, 0); err == nil {
		target = holds.All.Revision
	}
	revisions := []Revision{}
	var previous *appsapi.Revision
	for _, number := range slices.Sorted(maps.Keys(t.Revisions)) {
		stored := t.Revisions[number]
		revision := Revision{
			Number: number, Time: stored.CreationTimestamp.UTC(), Clusters: running[number], RollbackTarget: number == target, Cause: t.revisionCause(previous, stored),
		}
		switch status := t.Subscription.Status.Rollout; {
		case status == nil:
		case status.Revision == number:
			revision.State = stateOfPhase[status.Phase]
		case slices.Contains(status.AbandonedRevisions, number):
			revision.State = Abandoned
		}
		revisions, previous = append(revisions, revision), stored
	}
	return revisions
}

// revisionCause only names Globalizations, since what they do depends on the cluster.
func (t *teller) revisionCause(previous, revision *appsapi.Revision) string {
	if previous == nil {
		return phrase.Count(len(revision.Spec.Objects), "template")
	}
	words := t.newAccount()
	before, after := t.thaw(previous.Spec.Number), t.thaw(revision.Spec.Number)
	otherwise := "stored again"
	if before == nil || after == nil {
		words.addObjects(previous.Spec.Objects, revision.Spec.Objects)
		otherwise = "a template or a Globalization changed"
	} else {
		words.addRenderings(side{templates: before.Templates}, side{templates: after.Templates})
		words.addGlobalizations(before.Globalizations, after.Globalizations)
	}
	cause := cmp.Or(words.String(), otherwise)
	if previous.Spec.Number != revision.Spec.Number-1 {
		return fmt.Sprintf("since revision %d: %s", previous.Spec.Number, cause)
	}
	return cause
}

func (a *account) addGlobalizations(before, after []*render.Override) {
	note := func(o *render.Override, verb release.Verb) {
		a.add(release.Change{Kind: o.Kind, Name: o.Name, Verb: verb}.String(), "")
	}
	earlier := map[string]*render.Override{}
	for _, o := range before {
		earlier[o.Name] = o
	}
	for _, o := range after {
		if old := earlier[o.Name]; old == nil {
			note(o, release.Added)
		} else if !reflect.DeepEqual(old.Override, o.Override) {
			note(o, release.Changed)
		}
		delete(earlier, o.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(earlier)) {
		note(earlier[name], release.Removed)
	}
}
