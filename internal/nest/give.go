package nest

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/nest/parcel"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/shelf"
	"github.com/atoll-fleet/atoll/internal/store"
)

func (c *Child) open(ctx context.Context, g *gift) (*parcel.Parcel, error) {
	if spec := &g.description.Spec; !spec.Remove && g.digest != spec.Payload.Digest {
		text, err := c.parent.Content(ctx, g.description)
		if err != nil {
			return nil, fmt.Errorf("read the payload: %w", err)
		}
		opened, err := parcel.Open(text, func(digest string) ([]byte, error) { return c.parent.Archive(ctx, digest) })
		if err != nil {
			return nil, err
		}
		g.parcel, g.digest = opened, spec.Payload.Digest
	}
	return g.current(), nil
}

func (c *Child) situation(ctx context.Context, g *gift) (s parcel.Situation, err error) {
	s = parcel.Situation{Spec: &g.description.Spec, Others: map[string]*parcel.Parcel{}}
	if err := parcel.CheckSpec(s.Spec); err != nil && !s.Spec.Remove {
		return s, err
	}
	if s.Parcel, err = c.open(ctx, g); err != nil {
		return s, err
	}
	for _, other := range c.gifts {
		if other != g {
			s.Others[other.owner()], _ = c.open(ctx, other) // its own visit reports a failure
		}
	}
	s.Child, err = c.read(ctx)
	return s, err
}

// give makes the child hold the parcel. The gift stays stale until a reading shows that there is nothing to write.
func (c *Child) give(ctx context.Context, g *gift) error {
	s, err := c.situation(ctx, g)
	if err != nil {
		return err
	}
	if g.decision, err = parcel.Decide(s); err != nil {
		return err
	}
	if len(g.decision.Obstacles) > 0 { // the child's own objects are not watched, so only time brings another look
		g.result, g.below = &plan.Report{Wanted: g.decision.Obstacles}, nil
		g.backOff()
		return nil
	}
	checked, err := store.Check(ctx, c.hub, s.Child, change.Input{
		Mode: change.Apply, Items: g.decision.Items, Series: g.owner(), Stock: c.stocker(ctx, s.Parcel),
		Source: fmt.Sprintf("revision %d of the parent hub's Subscription %s", s.Spec.Revision, g.owner()),
	})
	if err != nil {
		return err
	}
	marks := remark(s, g.decision)
	first := slices.IndexFunc(checked.Steps, (*change.Step).Changes)
	writes := first >= 0 || len(checked.Lift) > 0 || len(marks) > 0
	if writes {
		c.reading, g.observed = nil, false
	}
	if _, err := checked.Commit(ctx); err != nil { // even without a change, as the child may have lost a chart's archive
		return fmt.Errorf("the change is unfinished in the child hub, which releases no part of it: %w", err)
	}
	for _, m := range marks {
		if err := m.write(ctx, c.hub); err != nil {
			return err
		}
	}
	for _, key := range g.decision.Kept {
		if !slices.Contains(g.kept, key.ObjectRef) {
			g.kept = append(g.kept, key.ObjectRef)
		}
	}
	if !writes {
		if g.followed = s.Parcel.Subscriptions(); len(g.followed) == 0 {
			g.followed = checked.Concerned
		}
		g.stale, g.settled = false, true
		return nil
	}
	if g.settled && first >= 0 && !g.decision.Entangled {
		g.drift = &appsapi.Drift{ObjectRef: checked.Steps[first].Ref, Time: metav1.Now().Rfc3339Copy()}
		c.log.Info("Undid a change in the child hub", "description", g.description.Name, "object", g.drift.String())
	}
	g.backOff()
	return nil
}

// stocker has the change checked against the charts at hand, and leaves fetching to the child.
func (c *Child) stocker(ctx context.Context, p *parcel.Parcel) func(fleet.State) {
	charts := &shelf.Shelf{Lazy: true, Offline: true, Warn: func(string, ...any) {}, Hub: release.ArchiveOpener(store.Unpacker(ctx, c.hub))}
	for _, item := range p.Items {
		if item.Archive != nil {
			charts.Add(*item.Archive)
		}
	}
	return func(state fleet.State) { charts.Stock(ctx, state) }
}
