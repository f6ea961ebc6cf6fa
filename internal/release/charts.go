package release

import (
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
)

// ArchiveOpener reads the chart archives that the hub keeps.
func ArchiveOpener(unpack Unpacker) func(digest string) ([]byte, error) {
	if unpack == nil {
		return nil
	}
	return func(digest string) ([]byte, error) { return unpack(appsapi.TemplateNamespace, payload.Archive(digest)) }
}

// withPins makes a Revision's charts usable. A source is looked up in the given pins, then in the Revision's, and last in today's.
func (in *Input) withPins(frozen []*fleet.Template, first []appsapi.ChartPin) []*fleet.Template {
	templates := slices.Clone(frozen)
	for i, t := range templates {
		if t.Chart == nil {
			continue
		}
		templates[i] = new(*t)
		templates[i].Chart = &fleet.Chart{Pins: slices.Concat(first, t.Chart.Pins), Open: ArchiveOpener(in.Unpack)}
		for _, current := range in.Templates {
			if current.Ref == t.Ref && current.Chart != nil {
				templates[i].Chart.Pins = append(templates[i].Chart.Pins, current.Chart.Pins...)
				templates[i].Chart.Open = current.Chart.Open // it also reads what a preview fetched by itself
			}
		}
	}
	return templates
}

// awaitCharts holds all clusters back while one that is due waits for a chart, so that one change makes one Revision.
func (in *Input) awaitCharts(plan *Plan) {
	if plan.Block != (Block{}) || !in.Renderer.HasCharts() {
		return
	}
	ref, requests := fleet.RefTo(in.Subscription), fleet.SyncRequests(in.Subscription)
	for _, t := range in.Templates {
		if in.Scheduled && t.Chart != nil && requests != "" && t.Chart.Syncs[ref.String()] != requests && slices.ContainsFunc(t.Chart.Pins, awaitsSync) {
			plan.Block = Block{appsapi.ReasonFetchingChart, fmt.Sprintf("%s is being resolved again", t.Ref)}
			return
		}
	}
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if !step.Eligible || in.holds.Of(step.Cluster.Name) != nil {
			continue
		}
		for _, use := range in.Renderer.Charts(step.Cluster) {
			in.readFailed = in.readFailed || use.Unreadable
			if use.Fetching && (!step.Placed() || cause(&step.Description.Spec.Inputs, in.Inputs(step.Cluster)) != "") {
				plan.Block = Block{appsapi.ReasonFetchingChart, use.Failure}
				return
			}
		}
	}
}

func awaitsSync(pin appsapi.ChartPin) bool { return pin.Digest == "" || isRangeInUse(pin) }

func isRangeInUse(pin appsapi.ChartPin) bool {
	return pin.Scope != appsapi.PinUnused && fleet.IsRange(pin.ChartSource)
}

// repinned lists the charts whose ranges were resolved again for another cluster or Subscription.
func repinned(recorded, current []appsapi.AppliedChart) (changes []Change) {
	for _, chart := range current {
		if chart.Digest != "" && slices.ContainsFunc(recorded, func(old appsapi.AppliedChart) bool { return old.Name == chart.Name && old.Digest != chart.Digest }) {
			changes = append(changes, Change{Kind: appsapi.KindHelmChart, Name: chart.Name, Verb: "pinned to " + Verb(chart.Version)})
		}
	}
	return changes
}

// staleRanges says, as the end of a message, that a sync could not reach a repository.
func (in *Input) staleRanges() string {
	for _, t := range in.Templates {
		if t.Chart == nil {
			continue
		}
		for _, pin := range t.Chart.Pins {
			if isRangeInUse(pin) && pin.Digest != "" && pin.Error != "" {
				return fmt.Sprintf("; %s stays at %s, since its range could not be resolved again: %s", t.Ref, pin.Resolved, pin.Error)
			}
		}
	}
	return ""
}

// digestsOf adds those of some pins to a sorted set.
func digestsOf(digests []string, pins []appsapi.ChartPin) []string {
	for _, pin := range pins {
		digests = append(digests, pin.Digest)
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}
