package diff

import (
	"cmp"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

// objects are sorted by identity.
type objects []*render.Object

func (o objects) find(ref appsapi.ObjectRef) *render.Object {
	if i, found := slices.BinarySearchFunc(o, ref, func(o *render.Object, ref appsapi.ObjectRef) int { return fleet.CompareRefs(o.Ref, ref) }); found {
		return o[i]
	}
	return nil
}

// course is what one cluster has of a Subscription, and what it gets after that, in order.
type course struct {
	has     objects
	moves   []move
	failure string
}

type move struct {
	when    When
	objects objects
	// preserves is set when what leaves is not deleted.
	preserves bool
}

// gives tells whether the cluster has an object once a move of that sort is made, or is to get it later.
func (c course) gives(ref appsapi.ObjectRef, when When) bool {
	staying := c.has
	for _, m := range c.moves {
		if m.when == Now || when != Now {
			staying = m.objects
		} else if m.objects.find(ref) != nil {
			return true
		}
	}
	return staying.find(ref) != nil
}

func (o *outlook) courseOf(cluster string) (c course, err error) {
	if err := o.prepare(); err != nil {
		return c, err
	}
	step := o.steps[cluster]
	if step == nil {
		return c, nil
	}
	var whole objects
	if step.Placed() {
		if whole, err = o.has(step); err != nil {
			return c, err
		}
		c.has = o.sharer.divide(whole, &o.earlier, cluster, step.Description.Spec.Shares)
	}
	var blocked When
	blocked, c.failure = effectOf(o.plan.Block)
	switch {
	case step.Eligible:
		// Shares move by themselves, whatever the objects wait for.
		if step.Placed() && step.Action != release.Move && (len(o.plan.Division.Divided()) > 0 || len(step.Shares) < len(step.Description.Spec.Shares)) {
			c.moves = []move{{when: Now, objects: o.sharer.divide(whole, &o.plan.Division, cluster, step.Shares)}}
		}
		o.addMoves(&c, step, blocked)
	case step.Action == release.Remove, step.Placed() && o.plan.Block == release.Block{} && !o.plan.Stays(step):
		c.moves = []move{{when: Now}}
	case step.Placed() && c.failure == "":
		c.moves = []move{{when: cmp.Or(blocked, Approval)}}
	}
	for i, m := range c.moves {
		c.moves[i].preserves = o.sub.Spec.PreserveOnDeletion || m.when == Now && step.Policy.PreserveOnDeletion
	}
	return c, nil
}

// effectOf says what everything that a plan does not do waits for, or else why the plan fails.
func effectOf(block release.Block) (blocked When, failure string) {
	switch block.Reason {
	case "":
		return "", ""
	case appsapi.ReasonSuspended:
		return Suspended, ""
	case appsapi.ReasonApplyUnfinished:
		return Unfinished, ""
	}
	return "", block.Message
}

func (o *outlook) addMoves(c *course, step *release.Step, blocked When) {
	add := func(when When, result *render.Result) {
		division, other := o.written, []appsapi.Share(nil)
		if when == Now {
			division, other = &o.plan.Division, step.Shares
		}
		if len(result.Failures) == 0 {
			c.moves = append(c.moves, move{when: when, objects: o.sharer.divide(o.world.lineUp(result.Objects), division, step.Cluster.Name, other)})
		}
	}
	reach := func(when When, target *release.Target) {
		if target != nil && target.Subject == o.in.Subject {
			add(when, step.Findings)
		} else if target != nil {
			add(when, new(target.Render()))
		}
	}
	if step.Action == release.Move {
		reach(Now, step.Target)
	}
	if len(o.in.FeedProblems) > 0 { // what is written is incomplete
		c.failure = cmp.Or(c.failure, o.in.FeedProblems[0].Message)
	}
	if c.failure != "" {
		return
	}
	c.failure = cmp.Or(step.Obstacle, step.Failure())
	rest := cmp.Or(blocked, Pending)
	switch resumed := o.resumed[step.Cluster.Name]; {
	case blocked != "":
	case step.Hold == nil:
		reach(o.turn, step.Next)
	case step.Action == release.Move: // what a resume gives is known once the rollback is through
		rest = Held
	case resumed.Next != nil:
		reach(Held, resumed.Next)
	case resumed.Action == release.Move:
		reach(Held, resumed.Target)
	}
	add(rest, step.Findings)
}
