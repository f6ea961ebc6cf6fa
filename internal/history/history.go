// Package history tells what a Subscription's Revisions and Descriptions record, with causes in plain words.
// It works a cause out by rendering both sides of a change again, so the hub need not store one.
package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/release"
)

// Report is the output of 'atoll history -o json'. Its lists run from oldest to newest.
type Report struct {
	Subscription appsapi.SubscriptionRef `json:"subscription"`
	Revisions    []Revision              `json:"revisions"`
	Changes      []*Change               `json:"changes"`
	// Warnings say what could not be read.
	Warnings []string `json:"warnings"`
}

// Change is what happened alike to some clusters.
type Change struct {
	Revision int64 `json:"revision"`
	// Localizations names those that the clusters had afterwards.
	Localizations []string `json:"localizations"`
	Cause         string   `json:"cause"`
	// Time is when the first of the clusters got it.
	Time     time.Time `json:"time"`
	Clusters []Entry   `json:"clusters"`
}

// Entry is a Change in one cluster's history.
type Entry struct {
	Name   string    `json:"name"`
	Number int64     `json:"number"`
	Time   time.Time `json:"time"`
	// Current marks what the cluster was given last, and Held that a rollback keeps it there.
	Current bool `json:"current,omitempty"`
	Held    bool `json:"held,omitempty"`
	// RollbackTarget marks what 'atoll rollback --cluster' would bring back.
	RollbackTarget bool `json:"rollbackTarget,omitempty"`
}

// Tell reports on the named clusters, one after the other. With no names it reports on all, and groups their changes.
// It needs no templates or overrides in the Input.
func Tell(in *release.Input, names []string) (*Report, error) {
	t := &teller{Input: in, frozen: map[int64]*release.Frozen{}, causes: map[string]string{}}
	t.report = &Report{Subscription: fleet.RefTo(in.Subscription), Changes: []*Change{}, Warnings: []string{}}
	holds, err := release.ReadHolds(in.Subscription)
	if err != nil {
		t.warn("%v", err)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		d, err := in.DescriptionFor(name)
		if err != nil {
			return nil, err
		}
		t.report.Changes = append(t.report.Changes, t.changesOf(name, d, holds)...)
	}
	if len(names) == 0 {
		t.groupAll(holds)
	}
	t.report.Revisions = t.revisions()
	if len(t.unread) > 0 {
		t.warn("only the last change is shown for %s, such as %s", phrase.Count(len(t.unread), "cluster"), t.unread[0])
	}
	return t.report, nil
}

type teller struct {
	*release.Input
	divided map[appsapi.ObjectRef]string
	report  *Report
	// frozen holds nil for a Revision that is gone or cannot be read.
	frozen map[int64]*release.Frozen
	// causes lets clusters that changed alike share one pair of renderings.
	causes map[string]string
	// unread has a cluster's name and the reason, for each history that cannot be read.
	unread      []string
	thawsFailed bool
}

func (t *teller) warn(format string, args ...any) {
	t.report.Warnings = append(t.report.Warnings, fmt.Sprintf(format, args...))
}

func (t *teller) thaw(number int64) *release.Frozen {
	frozen, known := t.frozen[number]
	if revision := t.Revisions[number]; !known && revision != nil {
		var err error
		if frozen, err = t.Thaw(revision); err != nil {
			if !t.thawsFailed {
				t.warn("some causes lack their details, since revision %d cannot be read: %v", number, err)
			}
			frozen, t.thawsFailed = nil, true
		}
		t.frozen[number] = frozen
	}
	return frozen
}

func (t *teller) changesOf(cluster string, d *appsapi.Description, holds release.Holds) []*Change {
	history, err := release.ReadHistory(d, t.Unpack)
	if err != nil {
		t.unread = append(t.unread, fmt.Sprintf("%s: %v", cluster, err))
		history = release.History{{Change: d.Spec.Change, Revision: d.Spec.Revision, Inputs: d.Spec.Inputs}}
	}
	undo := history.Undo()
	changes := make([]*Change, len(history))
	for i := range history {
		c, current := &history[i], i == len(history)-1
		changes[i] = &Change{
			Revision: c.Revision, Localizations: localizationsIn(c), Cause: t.causeOf(history.Numbered(c.Number-1), c), Time: c.Time.UTC(),
			Clusters: []Entry{{
				Name: cluster, Number: c.Number, Time: c.Time.UTC(), Current: current, Held: current && holds.Of(cluster) != nil,
				RollbackTarget: c == undo && t.Revisions[c.Revision] != nil,
			}},
		}
	}
	return changes
}

func localizationsIn(c *content.Change) []string {
	names := []string{}
	for _, override := range c.Inputs.Overrides {
		if override.Kind == appsapi.KindLocalization {
			names = append(names, override.Name)
		}
	}
	return names
}

func (t *teller) groupAll(holds release.Holds) {
	type likeness struct {
		revision             int64
		localizations, cause string
		// repeat keeps apart the times that the same thing happened to one cluster.
		repeat int
	}
	groups := map[likeness]*Change{}
	for _, cluster := range t.Clusters {
		d := t.Descriptions[cluster.Namespace]
		if d == nil || d.Spec.Remove {
			continue
		}
		seen := map[likeness]bool{}
		for _, change := range t.changesOf(cluster.Name, d, holds) {
			key := likeness{revision: change.Revision, localizations: strings.Join(change.Localizations, ","), cause: change.Cause}
			for seen[key] {
				key.repeat++
			}
			seen[key] = true
			group := groups[key]
			if group == nil {
				groups[key] = change
				continue
			}
			group.Clusters = append(group.Clusters, change.Clusters...)
			if change.Time.Before(group.Time) {
				group.Time = change.Time
			}
		}
	}
	t.report.Changes = slices.AppendSeq(t.report.Changes, maps.Values(groups))
	slices.SortFunc(t.report.Changes, func(a, b *Change) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Clusters[0].Number, b.Clusters[0].Number), cmp.Compare(a.Clusters[0].Name, b.Clusters[0].Name))
	})
}
