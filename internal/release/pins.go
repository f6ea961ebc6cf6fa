package release

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/render"
)

const (
	keptUnusedPins = 10
	maxReleaseName = 53
)

// Pinning is what to do about a HelmChart's pins.
type Pinning struct {
	// Pins has one entry for each request, in their order, and then the unused ones.
	Pins  []appsapi.ChartPin
	Syncs map[string]string
	// Resolve lists the indices of the pins to resolve and fetch.
	Resolve []int
}

// PlanPins keeps every pin that it can. A range is resolved again only when a Subscription that feeds the chart is synced.
func PlanPins(chart *fleet.Template, status *appsapi.HelmChartStatus, requests []render.Request, subscriptions []*appsapi.Subscription, retryFailed bool) Pinning {
	var p Pinning
	synced := false
	for _, sub := range subscriptions {
		if !slices.ContainsFunc(sub.Spec.Feeds, func(feed appsapi.Feed) bool {
			matcher, _ := fleet.NewMatcher(&feed) // an invalid feed matches nothing
			return matcher.Matches(chart)
		}) {
			continue
		}
		// What a Subscription asked for before it fed this chart was not about this chart.
		name, current := fleet.RefTo(sub).String(), fleet.SyncRequests(sub)
		earlier, known := status.Syncs[name]
		synced = synced || known && current != "" && current != earlier
		if p.Syncs == nil {
			p.Syncs = map[string]string{}
		}
		p.Syncs[name] = current
	}

	rest := slices.Clone(status.Pins)
	for i, request := range requests {
		pin := appsapi.ChartPin{ChartSource: request.Spec.Source()}
		if at := slices.IndexFunc(rest, func(old appsapi.ChartPin) bool { return old.ChartSource == pin.ChartSource }); at >= 0 {
			pin = rest[at]
			rest = slices.Delete(rest, at, at+1)
		}
		pin.Scope = ""
		if request.Localized {
			pin.Scope = appsapi.PinLocalized
		}
		if pin.Digest == "" && (pin.Error == "" || retryFailed || synced) || synced && fleet.IsRange(pin.ChartSource) {
			p.Resolve = append(p.Resolve, i)
		}
		p.Pins = append(p.Pins, pin)
	}
	for _, pin := range rest {
		if pin.Digest != "" && !fleet.IsRange(pin.ChartSource) && len(p.Pins) < len(requests)+keptUnusedPins {
			pin.Scope, pin.Error = appsapi.PinUnused, ""
			p.Pins = append(p.Pins, pin)
		}
	}
	return p
}

// ChartReady returns a HelmChart's Ready condition, which speaks of its own source first.
func ChartReady(hc *appsapi.HelmChart, pins []appsapi.ChartPin) metav1.Condition {
	notReady := func(reason, format string, args ...any) metav1.Condition {
		return condition.New(appsapi.ConditionReady, false, reason, fmt.Sprintf(format, args...))
	}
	if len(hc.Name) > maxReleaseName {
		return notReady(appsapi.ReasonInvalid, "its name is the release's, which Helm limits to %d characters; shorten it", maxReleaseName)
	}
	if faults := fleet.ChartFaults(hc); len(faults) > 0 {
		return notReady(appsapi.ReasonInvalid, "%s", faults[0])
	}
	if len(pins) == 0 || pins[0].ChartSource != hc.Spec.Source() {
		return notReady(appsapi.ReasonInvalid, "its spec cannot be rendered; 'atoll render' says why")
	}
	for _, pin := range pins {
		if name := strings.TrimSpace(pin.Chart + " " + pin.Version); pin.Error != "" && pin.Digest != "" {
			return notReady(appsapi.ReasonFetchFailed, "chart %s stays at %s: %s", name, pin.Resolved, pin.Error)
		} else if pin.Error != "" {
			return notReady(appsapi.ReasonFetchFailed, "chart %s cannot be fetched: %s", name, pin.Error)
		}
	}
	return condition.New(appsapi.ConditionReady, true, appsapi.ReasonReady, fmt.Sprintf("pinned to version %s, %s", pins[0].Resolved, pins[0].Digest))
}

// ArchivesInUse returns the digests of the archives that a delivery or a rollback could need.
func ArchivesInUse(charts []*appsapi.HelmChart, revisions []*appsapi.Revision, descriptions []*appsapi.Description) sets.Set[string] {
	used := sets.New[string]()
	for _, hc := range charts {
		if hex, isLocal := strings.CutPrefix(hc.Spec.Repository, appsapi.LocalRepository); isLocal {
			used.Insert("sha256:" + hex)
		}
		used.Insert(digestsOf(nil, hc.Status.Pins)...)
	}
	for _, revision := range revisions {
		used.Insert(revision.Spec.Charts...)
	}
	for _, d := range descriptions {
		used.Insert(d.Spec.EarlierCharts...)
		for _, chart := range d.Spec.Inputs.Charts {
			used.Insert(chart.Digest)
		}
	}
	return used
}
