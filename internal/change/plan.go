package change

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
)

// Facts are what a plan is made from.
type Facts struct {
	Hub   *Hub
	Input Input
	// Steps are what Match returned, with every own object that is to be written settled.
	Steps []*Step
	// Open returns the whole template of a Manifest that has a payload.
	Open func(*appsapi.Manifest) (*fleet.Template, error)
	// Run differs for every run of a command.
	Run string
	Now time.Time
}

// Plan is a change that passed its checks.
type Plan struct {
	Mode  Mode
	Steps []*Step
	// Hold goes on the Held Subscriptions before anything else is written.
	Hold Holds
	Held []appsapi.SubscriptionRef
	// Lift has the holds to remove after everything is written: this change's, and those that it finishes.
	Lift map[appsapi.SubscriptionRef]Holds
	// Finishes is set when the change completes one that was interrupted.
	Finishes bool
	// Concerned are the Subscriptions that the change touches or, if it changes nothing, that its input takes part in.
	Concerned []appsapi.SubscriptionRef
	Warnings  []string
	// Idle says which of the input's overrides can have no effect. Warnings say so too.
	Idle error

	before, after *world
	now           time.Time
}

// NewPlan returns a plan, or every reason why the change must not be made.
func NewPlan(facts Facts) (*Plan, error) {
	shared := decoder{}
	before, err := shared.stateOf(facts.Hub.Templates, facts.Hub.Objects)
	if err != nil {
		return nil, err
	}
	after, err := shared.stateAfter(facts.Hub, facts.Steps)
	if err != nil {
		return nil, err
	}
	if stock := facts.Input.Stock; stock != nil {
		stock(after)
		openLike(before, after)
	}
	p := &Plan{Mode: facts.Input.Mode, Steps: facts.Steps, before: newWorld(before), after: newWorld(after), now: facts.Now}
	changing := slices.DeleteFunc(slices.Clone(p.Steps), func(s *Step) bool { return !s.Changes() })
	touched := p.reached(changing)
	holder := newHolder(facts.Hub, facts.Input, facts.Steps, facts.Run, facts.Now)
	if len(changing) > 1 { // one write needs no help to be atomic
		p.Hold, p.Held = Holds{holder.key: holder.value}, sorted(touched)
		p.holdDropped(changing)
	}
	p.planLifts(facts.Hub, holder)

	concerned := touched
	if len(changing) == 0 {
		concerned = p.reached(p.Steps)
	}
	for ref := range p.after.subjects {
		if p.Lift[ref] != nil {
			concerned[ref] = true
		}
	}
	for _, step := range p.Steps {
		if step.IsSubscription() && step.Result != nil {
			concerned[step.Subscription()] = true
		}
	}
	p.Concerned = slices.DeleteFunc(sorted(concerned), func(ref appsapi.SubscriptionRef) bool { return p.after.subjects[ref].DeletionTimestamp != nil })

	c := newChecker(facts, p.before, p.after)
	c.checkGiven()
	c.checkInput()
	for _, ref := range p.Concerned {
		c.checkSubscription(ref)
		p.noteWaiting(facts.Hub, ref)
	}
	p.Warnings, p.Idle = append(c.warnings, p.Warnings...), errors.Join(c.idle...)
	if len(c.errors) > 0 {
		return nil, errors.Join(c.errors...)
	}
	return p, nil
}

// openLike lets an earlier state's charts read the archives that they are pinned to. Nothing is fetched for them.
func openLike(earlier, later fleet.State) {
	if i := slices.IndexFunc(later.Templates, func(t *fleet.Template) bool { return t.Chart != nil }); i >= 0 {
		earlier.OpenChartsWith(later.Templates[i].Chart.Open)
	}
}

// reached returns the Subscriptions that remain, and that the old or the new version of any step's object takes part in.
func (p *Plan) reached(steps []*Step) map[appsapi.SubscriptionRef]bool {
	reached := map[appsapi.SubscriptionRef]bool{}
	p.before.reached(steps, reached)
	p.after.reached(steps, reached)
	maps.DeleteFunc(reached, func(ref appsapi.SubscriptionRef, _ bool) bool { return p.after.subjects[ref] == nil })
	return reached
}

func (p *Plan) planLifts(hub *Hub, holder *holder) {
	p.Lift = map[appsapi.SubscriptionRef]Holds{}
	lift := func(ref appsapi.SubscriptionRef, key, value string) {
		if p.Lift[ref] == nil {
			p.Lift[ref] = Holds{}
		}
		p.Lift[ref][key] = value
	}
	for ref := range p.before.subjects {
		for key, value := range HoldsOn(hub.Objects[SubscriptionObject(ref)]) {
			// A hold would keep a deleted Subscription from ever going.
			if finishes := holder.finishes(key, value); finishes || p.after.subjects[ref] == nil {
				p.Finishes = p.Finishes || finishes
				lift(ref, key, value)
			}
		}
	}
	for _, ref := range p.Held {
		lift(ref, holder.key, holder.value)
	}
}

// noteWaiting warns when the change will not reach a Subscription's clusters yet.
func (p *Plan) noteWaiting(hub *Hub, ref appsapi.SubscriptionRef) {
	if p.after.subjects[ref].Spec.Suspend {
		p.Warnings = append(p.Warnings, fmt.Sprintf("Subscription %s is suspended, so nothing is delivered until spec.suspend is false", ref))
	}
	if live := hub.Objects[SubscriptionObject(ref)]; live != nil {
		holds := HoldsOn(live)
		for _, key := range slices.Sorted(maps.Keys(holds)) {
			if _, lifted := p.Lift[ref][key]; !lifted {
				p.Warnings = append(p.Warnings, fmt.Sprintf("Subscription %s still waits for %s; if that was interrupted, run it again, or release what it wrote with %s",
					ref, describeHold(holds[key]), release.Command("sync", ref)))
			}
		}
	}
}

func sorted(refs map[appsapi.SubscriptionRef]bool) []appsapi.SubscriptionRef {
	return slices.SortedFunc(maps.Keys(refs), func(a, b appsapi.SubscriptionRef) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// After returns all that users will have written once the change is through. A template that it leaves alone may be only its head.
func (p *Plan) After() fleet.State {
	state := p.after.State
	state.Templates, state.Subscriptions = slices.Clone(state.Templates), slices.Clone(state.Subscriptions)
	for i, sub := range state.Subscriptions {
		state.Subscriptions[i] = sub.DeepCopy()
		for key := range p.Lift[fleet.RefTo(sub)] {
			delete(state.Subscriptions[i].Annotations, key)
		}
	}
	return state
}
