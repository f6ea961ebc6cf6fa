package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/progress"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/store"
)

// addOmitted adds the clusters that a status has no room for, which it works out as the hub does.
// A Subscription that may not be read stays short, and costs the others nothing.
func addOmitted(ctx context.Context, standings []standing, look func(context.Context) (*hubView, error)) (refusal error) {
	short := map[appsapi.SubscriptionRef]*standing{}
	for i := range standings {
		if standings[i].OmittedClusters > 0 {
			short[standings[i].SubscriptionRef] = &standings[i]
		}
	}
	if len(short) == 0 {
		return nil
	}
	view, err := look(ctx)
	if err != nil {
		return err
	}
	subs := slices.DeleteFunc(view.state.Subscriptions, func(sub *appsapi.Subscription) bool { return short[fleet.RefTo(sub)] == nil })
	records, err := readAllRecords(ctx, view.hub, subs)
	if err != nil {
		return err
	}
	defer progress.Begin(ctx, "Judging each cluster").End()
	catalog, definitions := fleet.NewCatalog(view.state.Templates), place.Definitions(view.state.Templates)
	if err := store.OpenHeads(ctx, view.hub, view.stored, definitions, func(appsapi.ObjectRef) bool { return false }); err != nil {
		return err
	}
	var overrides []*render.Override
	for _, override := range view.state.Overrides {
		overrides = append(overrides, render.Compile(override))
	}
	for _, sub := range subs {
		templates, problems := catalog.Resolve(sub.Spec.Feeds)
		if err := store.OpenHeads(ctx, view.hub, view.stored, templates, func(appsapi.ObjectRef) bool { return true }); err != nil {
			refusal = err
			continue
		}
		subject := release.NewSubject(sub, templates, problems, view.state.Clusters, overrides)
		subject.Definitions = definitions
		var unread error
		unpack := func(namespace string, stored appsapi.Payload) ([]byte, error) {
			text, err := store.Unpacker(ctx, view.hub)(namespace, stored)
			unread = cmp.Or(unread, err)
			return text, err
		}
		every := release.EveryCluster(release.Decide(release.NewInput(subject, records[fleet.RefTo(sub)], unpack, time.Now())))
		// What only this caller cannot read would pass for a failure in the cluster.
		if unread = cmp.Or(unread, unopenedChart(templates)); unread != nil {
			refusal = unread
			continue
		}
		short[fleet.RefTo(sub)].complete(every)
	}
	return refusal
}

// unopenedChart says why an archive that the hub has pinned cannot be read.
func unopenedChart(templates []*fleet.Template) error {
	for _, template := range templates {
		if template.Chart == nil {
			continue
		}
		for _, pin := range template.Chart.Pins {
			if pin.Digest != "" {
				if _, err := chart.Open(pin.Digest, template.Chart.Open); err != nil {
					return err
				}
			}
		}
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
