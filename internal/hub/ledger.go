package hub

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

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
	mu      sync.Mutex
	reports map[appsapi.SubscriptionRef]*report
	// reached holds the Subscriptions whose reports have an entry for an override.
	reached map[fleet.OverrideID][]appsapi.SubscriptionRef
	// waiting holds the overrides that need a Subscription's next report.
	waiting map[appsapi.SubscriptionRef]sets.Set[fleet.OverrideID]
	// changed is told of each override whose entries differ from before, or that was waiting.
	changed func(fleet.OverrideID)
}

func newLedger() *ledger {
	return &ledger{
		reports: map[appsapi.SubscriptionRef]*report{}, reached: map[fleet.OverrideID][]appsapi.SubscriptionRef{},
		waiting: map[appsapi.SubscriptionRef]sets.Set[fleet.OverrideID]{}, changed: func(fleet.OverrideID) {},
	}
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
		if before[id] == nil {
			l.reached[id] = append(l.reached[id], ref)
		}
		if !reach.Equal(before[id]) {
			l.changed(id)
		}
	}
	for id := range before {
		if after[id] != nil {
			continue
		}
		if l.reached[id] = slices.DeleteFunc(l.reached[id], func(other appsapi.SubscriptionRef) bool { return other == ref }); len(l.reached[id]) == 0 {
			delete(l.reached, id)
		}
		l.changed(id)
	}
	for id := range l.waiting[ref] {
		l.changed(id)
	}
	delete(l.waiting, ref)
}

// reaches returns what became of an override, unless a Subscription that it may bear on has yet to report on this version of it.
// near holds those that its feed may overlap now.
func (l *ledger) reaches(override *render.Override, near []*appsapi.Subscription) (_ map[appsapi.SubscriptionRef]*release.Reach, complete bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	refs := slices.Clone(l.reached[override.OverrideID])
	for _, sub := range near {
		refs = append(refs, fleet.RefTo(sub))
	}
	reaches := map[appsapi.SubscriptionRef]*release.Reach{}
	for _, ref := range refs {
		report := l.reports[ref]
		if report == nil || !report.knows(override) {
			if l.waiting[ref] == nil {
				l.waiting[ref] = sets.New[fleet.OverrideID]()
			}
			l.waiting[ref].Insert(override.OverrideID)
			return nil, false
		}
		if reach := report.reaches[override.OverrideID]; reach != nil {
			reaches[ref] = reach
		}
	}
	return reaches, true
}
