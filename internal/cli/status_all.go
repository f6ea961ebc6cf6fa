package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/progress"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/store"
)

// listOmitted adds the clusters that a status has no room for, which it works out as the hub does.
func (a *app) listOmitted(ctx context.Context, standings []standing) error {
	short := map[appsapi.SubscriptionRef]*standing{}
	for i, s := range standings {
		if s.OmittedClusters > 0 {
			short[s.SubscriptionRef] = &standings[i]
		}
	}
	if len(short) == 0 {
		return nil
	}
	view, err := a.viewAsItIs(ctx)
	if err == nil {
		err = view.openTemplates(ctx, func(ref appsapi.SubscriptionRef) bool { return short[ref] != nil })
	}
	if err != nil {
		return fmt.Errorf("--all needs the permissions of 'atoll diff': %w", err)
	}
	subs := slices.DeleteFunc(view.state.Subscriptions, func(sub *appsapi.Subscription) bool { return short[fleet.RefTo(sub)] == nil })
	records, err := readAllRecords(ctx, view.hub, subs)
	if err != nil {
		return fmt.Errorf("--all needs the permissions of 'atoll diff': %w", err)
	}
	task := progress.Begin(ctx, "Judging each cluster")
	defer task.End()
	catalog := fleet.NewCatalog(view.state.Templates)
	overrides := make([]*render.Override, len(view.state.Overrides))
	for i, override := range view.state.Overrides {
		overrides[i] = render.Compile(override)
	}
	for _, sub := range subs {
		templates, problems := catalog.Resolve(sub.Spec.Feeds)
		subject := release.NewSubject(sub, templates, problems, view.state.Clusters, overrides)
		subject.Definitions = place.Definitions(view.state.Templates)
		in := release.NewInput(subject, records[fleet.RefTo(sub)], store.Unpacker(ctx, view.hub), time.Now())
		short[fleet.RefTo(sub)].complete(release.EveryCluster(release.Decide(in)))
	}
	return nil
}

// complete keeps the rows that the hub wrote, since only it knows which of its writes were refused.
func (s *standing) complete(every []appsapi.ClusterStatus) {
	listed := map[string]bool{}
	for _, c := range s.Clusters {
		listed[c.Name] = true
	}
	s.Clusters = append(s.Clusters, slices.DeleteFunc(every, func(c appsapi.ClusterStatus) bool { return listed[c.Name] })...)
	slices.SortFunc(s.Clusters, func(a, b appsapi.ClusterStatus) int { return cmp.Compare(a.Name, b.Name) })
	s.OmittedClusters = 0
}
