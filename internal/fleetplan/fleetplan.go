// Package fleetplan plays a change through the hub's scheduler and then through the members' own.
// It is pure, and asks packages release and place, so it cannot decide otherwise than a hub that sees the same.
package fleetplan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/preview"
	"github.com/atoll-fleet/atoll/internal/release"
)

// maxRounds is far more than a chain of preemptions takes, at a few rounds for each link.
const maxRounds = 200

// Input is a hub as a change would leave it.
type Input struct {
	// State must have whole templates.
	State   fleet.State
	Records map[appsapi.SubscriptionRef]release.Records
	Unpack  release.Unpacker
	// Concerned picks the Subscriptions to report even if nothing moves. Nil picks those that are short of replicas.
	Concerned func(appsapi.SubscriptionRef) bool
	// DisablePreemption holds for the hub and for the members.
	DisablePreemption bool
	Now               time.Time
}

// Planner gives one Report.
type Planner struct {
	Input
	tenants  []*tenant
	byRef    map[appsapi.SubscriptionRef]*tenant
	members  map[string]*member
	payloads payloads
	victims  []Victim
	// met holds the losses that victims has, or that were over before the plan.
	met      map[lossID]bool
	warnings map[string]bool
}

// tenant is a Subscription, with the hub's plan for it after the latest round.
type tenant struct {
	ref  appsapi.SubscriptionRef
	in   *release.Input
	plan *release.Plan
	// cargo holds, by cluster, what the plan changes there.
	cargo map[string]*cargo
}

// New decides all that needs no member.
func New(input Input) *Planner {
	p := &Planner{
		Input: input, byRef: map[appsapi.SubscriptionRef]*tenant{}, members: map[string]*member{},
		payloads: payloads{unpack: input.Unpack}, met: map[lossID]bool{}, warnings: map[string]bool{},
	}
	for _, sub := range input.State.Subscriptions {
		ref, sub := fleet.RefTo(sub), sub.DeepCopy()
		if sub.CreationTimestamp.IsZero() {
			sub.CreationTimestamp = metav1.NewTime(input.Now)
		}
		t := &tenant{ref: ref, in: release.NewInput(release.SubjectIn(input.State, sub), input.Records[ref], input.Unpack, input.Now)}
		t.in.Scheduled = true
		p.tenants, p.byRef[ref] = append(p.tenants, t), t
		p.decide(t)
	}
	slices.SortFunc(p.tenants, byName)
	return p
}

func byName(a, b *tenant) int { return cmp.Compare(a.ref.String(), b.ref.String()) }

func (p *Planner) warnf(format string, args ...any) { p.warnings[fmt.Sprintf(format, args...)] = true }

// decide is one pass of the hub over a Subscription, with a status that shows its nominations.
func (p *Planner) decide(t *tenant) {
	if placement, status := t.in.Placement, &t.in.Subscription.Status; placement != nil {
		status.NominatedClusters = nil
		for _, nomination := range placement.Nominations {
			status.NominatedClusters = append(status.NominatedClusters, appsapi.NominatedCluster{ID: nomination.ID})
		}
	}
	t.plan, t.cargo = preview.Decide(t.in), map[string]*cargo{}
	for i := range t.plan.Steps {
		step := &t.plan.Steps[i]
		if step.Cluster.Name == "" {
			continue
		}
		if c, err := p.cargoOf(t, step); err != nil {
			p.warnf("the pods of Subscription %s in cluster %s are not planned: %v", t.ref, step.Cluster.Name, err)
		} else if c != nil {
			t.cargo[step.Cluster.Name] = c
		}
	}
}

// Clusters names those whose nodes and pods bear on the plan.
func (p *Planner) Clusters() []string {
	needed := map[string]bool{}
	for _, t := range p.tenants {
		for name := range t.cargo {
			needed[name] = true
		}
		if demand := t.plan.Division.Demand; demand != nil {
			for _, candidate := range demand.Candidates {
				needed[candidate.Name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(needed))
}

// Plan takes the snapshots of Clusters, with their ResourceQuotas. A cluster without one has no room.
func (p *Planner) Plan(ctx context.Context, snapshots map[string][]runtime.Object) (*Report, error) {
	for name, objects := range snapshots {
		p.members[name] = newMember(objects)
	}
	p.schedule(ctx)
	report := p.report(ctx)
	return report, ctx.Err()
}

// schedule runs the hub's scheduler until it has nothing more to decide. Between rounds, pods that are to go are gone.
func (p *Planner) schedule(ctx context.Context) {
	changed := slices.Clone(p.tenants)
	for n := range maxRounds {
		// The first round sees the members as they are, since no delivery can be ahead of it.
		if n > 0 {
			slices.SortFunc(changed, byName)
			for _, t := range slices.Compact(changed) {
				p.removeVictims(t)
				p.removeSurplus(t)
			}
			changed = nil
		}
		for _, decision := range place.Schedule(ctx, p.round(n)).Decisions {
			t := p.byRef[decision.Ref]
			p.noteLosses(t, false)
			t.in.Placement, changed = decision.Spec, append(changed, t)
			p.noteLosses(t, true)
			p.decide(t)
		}
		if len(changed) == 0 && !p.letPreemptorsArrive() || ctx.Err() != nil {
			return
		}
	}
	p.warnf("the scheduler had not come to rest after %d rounds; this is where it stood then", maxRounds)
}

func (p *Planner) round(n int) place.Round {
	round := place.Round{
		Placements: map[appsapi.SubscriptionRef]*appsapi.PlacementSpec{}, Patience: place.DefaultPatience, DisablePreemption: p.DisablePreemption,
		// Rounds differ in time, as a hub's do, and yet no patience runs out.
		Now: p.Now.Add(time.Duration(n) * time.Millisecond), Awake: p.Now,
		Member: func(cluster string) fit.Member {
			if m := p.members[cluster]; m != nil {
				return m.ledger()
			}
			return silent{}
		},
	}
	for _, t := range p.tenants {
		if demand := t.plan.Division.Demand; demand != nil {
			round.Demands, round.Placements[t.ref] = append(round.Demands, demand), t.in.Placement
		}
	}
	return round
}
