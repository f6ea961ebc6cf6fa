package diff

import (
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

// Hub compares what Descriptions hold with what a hub would make of a state, whose templates must be whole.
func Hub(state fleet.State, records map[appsapi.SubscriptionRef]release.Records, unpack release.Unpacker, options Options) (*Report, error) {
	w := newWorld(state)
	reader := &payloadReader{world: w, unpack: unpack, decoded: map[string]objects{}}
	var outlooks []*outlook
	for _, sub := range state.Subscriptions {
		own := records[fleet.RefTo(sub)]
		o := &outlook{sub: sub, world: w, has: reader.read}
		o.input = func(s *release.Subject) *release.Input { return release.NewInput(s, own, unpack, options.Now) }
		for _, revision := range own.Revisions {
			o.know(revision.Spec.Objects)
		}
		outlooks = append(outlooks, o)
	}
	return compare(w, outlooks, options)
}

// maxDecoded bounds memory in a fleet where no two clusters are alike.
const maxDecoded = 64

// payloadReader opens as few payloads as it can, since each may cost a request.
type payloadReader struct {
	world   *world
	unpack  release.Unpacker
	decoded map[string]objects
}

func (r *payloadReader) read(step *release.Step) (objects, error) {
	d := step.Description
	digest := d.Spec.Payload.Digest
	if known, found := r.decoded[digest]; found {
		return known, nil
	}
	var held objects
	var err error
	if step.Cause == "" && step.Findings != nil && digestOf(step.Findings) == digest {
		held = r.world.lineUp(step.Findings.Objects)
	} else if held, err = r.decode(d); err != nil {
		return nil, fmt.Errorf("read what cluster %s has, from Description %s/%s: %w", step.Cluster.Name, d.Namespace, d.Name, err)
	}
	if len(r.decoded) == maxDecoded {
		clear(r.decoded)
	}
	r.decoded[digest] = held
	return held, nil
}

func (r *payloadReader) decode(d *appsapi.Description) (objects, error) {
	held, err := release.Delivered(d, r.unpack)
	held = r.world.lineUp(held)
	slices.SortFunc(held, func(a, b *render.Object) int { return fleet.CompareRefs(a.Ref, b.Ref) })
	return held, err
}

func digestOf(rendered *render.Result) string {
	encoded, _ := release.Encode(*rendered) // what cannot be encoded is not what a Description holds
	return fleet.Digest(encoded)
}
