package render

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/patch"
)

// KindShare is the Kind of the Origin of a divided replica count. Its namespace and name are the Subscription's.
const KindShare = "Share"

// Divide names, by JSON pointers, the replica counts that a delivery replaces with shares.
// What overrides write there no longer counts as an effect. The objects stay the same.
func (r *Renderer) Divide(paths map[appsapi.ObjectRef]string) {
	if !maps.Equal(r.divided, paths) {
		r.divided = paths
		clear(r.done)
	}
}

// standing returns the overrides of which something is left, once a share is at a path, which may be empty. It uses the trace up.
func (r *rendering) standing(divided string) (effective []*Override) {
	share := len(r.applied)
	if path, err := patch.ParsePointer(divided); err == nil && len(path) > 0 && share > 0 {
		if parent, _ := path[:len(path)-1].Get(r.content); isMap(parent) {
			// No override agrees with this value, as none can know the share.
			r.trace.Record(share, []patch.Edit{{Action: patch.Set, Path: path, Value: KindShare}})
		}
	}
	for author := range r.trace.Standing() {
		if author != share {
			effective = append(effective, r.applied[author].override)
		}
	}
	return effective
}

func isMap(value any) bool {
	_, is := value.(map[string]any)
	return is
}

// Divide makes a Subscription's share the last author of the replica count.
func (e *Explanation) Divide(sub appsapi.SubscriptionRef, share appsapi.Share) error {
	path, err := patch.ParsePointer(share.Path)
	if err != nil {
		return err
	}
	written, absent := path.Get(e.rendering.content)
	e.rendering.content = runtime.DeepCopyJSON(e.rendering.content)
	if err := plan.Overlay(e.rendering.content, &share); err != nil {
		return err
	}
	i := slices.IndexFunc(e.Fields, func(f Field) bool { return f.Path == share.Path })
	if i < 0 {
		i, e.Fields = 0, slices.Insert(e.Fields, 0, Field{Path: share.Path})
		if absent == nil {
			e.Fields[0].History = []Write{{Origin: Origin{Kind: KindTemplate}, Value: show(written, false)}}
		}
	}
	field := &e.Fields[i]
	field.Value = show(share.Replicas, false)
	field.History = append(field.History, Write{Origin: Origin{Kind: KindShare, Namespace: sub.Namespace, Name: sub.Name}, Value: field.Value})
	return nil
}
