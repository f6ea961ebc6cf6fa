package preview

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

// Places tells whether a Subscription does more than give all of itself to every eligible cluster.
func Places(sub *appsapi.Subscription) bool {
	return fleet.DividingOf(&sub.Spec) != "" || sub.Spec.SchedulingBySubGroup
}

// Decide returns the hub's plan, past the moments that it waits before a removal. It may change the Subscription's status.
func Decide(in *release.Input) *release.Plan {
	decided, status := release.Decide(in), &in.Subscription.Status
	if removal := decided.Removal; removal.Settling != "" || removal.Awaiting != nil && status.AwaitingRemoval == nil {
		in.SettledRemoval, status.AwaitingRemoval = removal.Settling, removal.Awaiting
		decided = release.Decide(in)
	}
	return decided
}

// Unhindered returns a copy of a Subscription for which nothing that is written has to wait.
func Unhindered(sub *appsapi.Subscription) *appsapi.Subscription {
	sub = sub.DeepCopy()
	sub.Spec.Suspend, sub.Spec.Rollout, sub.Spec.ConfirmRemovals, sub.Status = false, nil, new(false), appsapi.SubscriptionStatus{}
	maps.DeleteFunc(sub.Annotations, func(key, _ string) bool {
		return key == appsapi.AnnotationHold || strings.HasPrefix(key, appsapi.AnnotationApplyingPrefix)
	})
	return sub
}

// Placing returns a plan that is good only for its choice of clusters and its shares. It spares most of the rendering.
func Placing(in *release.Input) *release.Plan {
	in.Findings = func(*release.Subject, fleet.Cluster) *render.Result { return &render.Result{} }
	return release.Decide(in)
}

// maxOverlaid bounds memory in a fleet where no two clusters are alike.
const maxOverlaid = 4096

// Overlay puts shares into objects as a delivery does. Clusters with the same object and share get the same result.
type Overlay struct{ done map[overlaid]*render.Object }

type overlaid struct {
	object   *render.Object
	path     string
	replicas int32
}

// Apply leaves its arguments as they are.
func (o *Overlay) Apply(objects []*render.Object, shares []appsapi.Share) []*render.Object {
	if len(shares) == 0 {
		return objects
	}
	objects = slices.Clone(objects)
	for i, object := range objects {
		if share := plan.ShareOf(shares, object.Ref); share != nil {
			objects[i] = o.with(object, share)
		}
	}
	return objects
}

func (o *Overlay) with(object *render.Object, share *appsapi.Share) *render.Object {
	key := overlaid{object, share.Path, share.Replicas}
	if known := o.done[key]; known != nil {
		return known
	}
	if o.done == nil || len(o.done) == maxOverlaid {
		o.done = map[overlaid]*render.Object{}
	}
	content := runtime.DeepCopyJSON(object.Content)
	_ = plan.Overlay(content, share) // an object with no place for a count stays as it is, and its delivery says so
	o.done[key] = &render.Object{Ref: object.Ref, Content: content}
	return o.done[key]
}
