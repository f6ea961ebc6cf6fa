package hub

import (
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

// report is what one pass over a Subscription learned about overrides.
type report struct {
	templates []*fleet.Template
	// overrides are those that match a template, as the pass saw them.
	overrides map[fleet.OverrideID]*render.Override
	reaches   map[fleet.OverrideID]*release.Reach
}

func newReport(e *evaluation) *report {
	r := &report{templates: e.input.Templates, overrides: map[fleet.OverrideID]*render.Override{}, reaches: release.Reaches(e.input, e.plan)}
	for _, override := range e.input.Renderer.Overrides() {
		r.overrides[override.OverrideID] = override
	}
	return r
}

// knows tells whether the report was made with this version of an override, or owes nothing to any.
func (r *report) knows(override *render.Override) bool {
	if seen := r.overrides[override.OverrideID]; seen != nil {
		return seen == override || equality.Semantic.DeepEqual(seen.Override, override.Override)
	}
	return !slices.ContainsFunc(r.templates, override.MayMatch)
}

// ledger carries reports from the Subscriptions' controller to the overrides'. A restart rebuilds it.
type ledger struct {
	mu      sync.RWMutex
	reports map[appsapi.SubscriptionRef]*report
	// changed is told of each override whose entries differ from before.
	changed func(fleet.OverrideID)
}

func newLedger() *ledger {
	return &ledger{reports: map[appsapi.SubscriptionRef]*report{}, changed: func(fleet.OverrideID) {}}
}

func (l *ledger) onChange(changed func(fleet.OverrideID)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changed = changed
}

// publish replaces a Subscription's report. Nil withdraws it.
func (l *ledger) publish(ref appsapi.SubscriptionRef, latest *report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var before, after map[fleet.OverrideID]*release.Reach
	if earlier := l.reports[ref]; earlier != nil {
		before = earlier.reaches
	}
	if delete(l.reports, ref); latest != nil {
		l.reports[ref], after = latest, latest.reaches
	}
	for id, reach := range after {
		if !reflect.DeepEqual(reach, before[id]) {
			l.changed(id)
		}
	}
	for id := range before {
		if after[id] == nil {
			l.changed(id)
		}
	}
}

// reaches returns what became of an override, unless a Subscription that it may bear on has yet to report on this version of it.
func (l *ledger) reaches(override *render.Override, subscriptions []*appsapi.Subscription) (_ map[appsapi.SubscriptionRef]*release.Reach, complete bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	reaches := map[appsapi.SubscriptionRef]*release.Reach{}
	for _, sub := range subscriptions {
		ref := fleet.RefTo(sub)
		report := l.reports[ref]
		if report == nil || !report.knows(override) {
			return nil, false
		}
		if reach := report.reaches[override.OverrideID]; reach != nil {
			reaches[ref] = reach
		}
	}
	return reaches, true
}
