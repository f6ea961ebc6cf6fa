package dashboard

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/diff"
	"github.com/atoll-fleet/atoll/internal/history"
)

const (
	changesPerPage = 15
	maxGroups      = 10
	maxNamed       = 4
	maxNotices     = 5
)

// names are the first few of some clusters.
type names struct {
	First []string `json:"first"`
	Count int      `json:"count"`
}

func namesOf(all []string) names { return names{all[:min(len(all), maxNamed)], len(all)} }

func firstNotices(all []string) []string { return all[:min(len(all), maxNotices)] }

type pendingView struct {
	Groups []groupView `json:"groups"`
	// More counts the groups that are left out.
	More     int           `json:"more"`
	Failures []failureView `json:"failures"`
	Notices  []string      `json:"notices"`
	Command  command       `json:"command"`
}

type groupView struct {
	When     string           `json:"when"`
	Clusters names            `json:"clusters"`
	Objects  []differenceView `json:"objects"`
}

type differenceView struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Action string `json:"action"`
	Reason string `json:"reason"`
	Diff   string `json:"diff"`
}

type failureView struct {
	Clusters names  `json:"clusters"`
	Message  string `json:"message"`
}

func (a *api) pending(ctx context.Context, query url.Values) (any, error) {
	s, err := a.subjectOf(ctx, query)
	if err != nil {
		return nil, err
	}
	// Only the view is remembered, since a report holds on to all that was read for it.
	return ask(ctx, a, s, "pending", func(ctx context.Context, sub appsapi.SubscriptionRef, cluster string) (*pendingView, error) {
		report, err := a.Source.Diff(ctx, sub, cluster)
		if err != nil {
			return nil, err
		}
		return newPendingView(ctx, report, a.flags.reads("Show the same in a terminal", on("diff", sub, cluster)...))
	})
}

func newPendingView(ctx context.Context, report *Pending, same command) (*pendingView, error) {
	view := &pendingView{Groups: []groupView{}, More: max(0, len(report.Groups)-maxGroups), Notices: firstNotices(report.Warnings), Command: same}
	// The clusters of a group have the same text, so any one of them tells what is secret in it.
	hiderFor := func(clusters []string) (func(string) string, error) {
		values, err := report.Values(ctx, clusters[0])
		return secretsAmong(values...).Replace, err
	}
	widest := slices.SortedStableFunc(slices.Values(report.Groups), func(a, b diff.Group) int { return len(b.Clusters) - len(a.Clusters) })
	for _, group := range widest[:min(len(widest), maxGroups)] {
		hide, err := hiderFor(group.Clusters)
		if err != nil {
			return nil, err
		}
		shown := groupView{When: report.Words[group.When], Clusters: namesOf(group.Clusters)}
		for _, o := range group.Objects {
			shown.Objects = append(shown.Objects, differenceView{idOf(o.ObjectRef), o.String(), report.Actions[o.Action], o.Reason, hide(o.Diff)})
		}
		view.Groups = append(view.Groups, shown)
	}
	for _, f := range report.Failures[:min(len(report.Failures), maxGroups)] {
		hide, err := hiderFor(f.Clusters)
		if err != nil {
			return nil, err
		}
		view.Failures = append(view.Failures, failureView{namesOf(f.Clusters), hide(f.Message)})
	}
	return view, nil
}

// historyView has the newest first.
type historyView struct {
	Revisions []revisionView `json:"revisions"`
	Changes   []changeView   `json:"changes"`
	Page      page           `json:"page"`
	Notices   []string       `json:"notices"`
	Commands  []command      `json:"commands"`
}

type revisionView struct {
	history.Revision
	// Return is nil for one that all clusters have.
	Return *command `json:"return"`
}

type changeView struct {
	Time     time.Time `json:"time"`
	Revision int64     `json:"revision"`
	Cause    string    `json:"cause"`
	Clusters names     `json:"clusters"`
	// These count the clusters of which each is true.
	Current        int `json:"current"`
	Held           int `json:"held"`
	RollbackTarget int `json:"rollbackTarget"`
}

func (a *api) history(ctx context.Context, query url.Values) (any, error) {
	s, err := a.subjectOf(ctx, query)
	if err != nil {
		return nil, err
	}
	report, err := ask(ctx, a, s, "history", a.Source.History)
	if err != nil {
		return nil, err
	}
	ref, view := s.application.Ref, &historyView{Notices: firstNotices(report.Warnings)}
	undoable := false
	for _, revision := range slices.Backward(report.Revisions) {
		shown, number := revisionView{Revision: revision}, strconv.FormatInt(revision.Number, 10)
		if revision.Clusters < len(s.application.Status.Clusters) && revision.Number < s.application.Status.Revision {
			shown.Return = new(a.flags.changes("Return to revision "+number, on("rollback", ref, s.cluster, "--to", number)...))
		}
		view.Revisions, undoable = append(view.Revisions, shown), undoable || revision.RollbackTarget && s.cluster == ""
	}
	var changes []changeView
	for _, change := range slices.Backward(report.Changes) {
		changes = append(changes, newChangeView(change))
		undoable = undoable || s.cluster != "" && change.Clusters[0].RollbackTarget
	}
	view.Changes, view.Page = pageOf(changes, query.Get("changes"), changesPerPage)
	if undoable {
		view.Commands = append(view.Commands, a.flags.changes("Return to the rollback target, and hold there", on("rollback", ref, s.cluster)...))
	}
	view.Commands = append(view.Commands, a.flags.reads("Show the same in a terminal", on("history", ref, s.cluster)...))
	return view, nil
}

func newChangeView(change *history.Change) changeView {
	view := changeView{Time: change.Time, Revision: change.Revision, Cause: change.Cause}
	clusters := make([]string, len(change.Clusters))
	for i, entry := range change.Clusters {
		if clusters[i] = entry.Name; entry.Current {
			view.Current++
		}
		if entry.Held {
			view.Held++
		}
		if entry.RollbackTarget {
			view.RollbackTarget++
		}
	}
	view.Clusters = namesOf(clusters)
	return view
}
