package diff

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/patch"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/preview"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

// sharer gives objects the replica counts that members get.
type sharer struct {
	preview.Overlay
	worded map[wording]*render.Object
}

type wording struct {
	object   *render.Object
	workload place.Workload
}

// divide gives a cluster's objects their shares under a division. Without one, it gives them the other shares.
func (s *sharer) divide(whole objects, division *release.Division, cluster string, other []appsapi.Share) objects {
	if division.Decided() {
		return s.Apply(whole, slices.Concat(division.Goals(cluster), other)) // an object takes its first
	}
	shared := objects(s.Apply(whole, other))
	for _, w := range division.Divided() {
		if i := slices.IndexFunc(whole, func(o *render.Object) bool { return o.Ref == w.Ref }); i >= 0 {
			shared = slices.Clone(shared)
			shared[i] = s.inWords(whole[i], w)
		}
	}
	return shared
}

// inWords stands in for a share that only the scheduler can give, so that no diff shows the full count.
func (s *sharer) inWords(object *render.Object, w place.Workload) *render.Object {
	key := wording{object, w}
	if known := s.worded[key]; known != nil {
		return known
	}
	if s.worded == nil || len(s.worded) == maxCompared {
		s.worded = map[wording]*render.Object{}
	}
	content := runtime.DeepCopyJSON(object.Content)
	if path, err := patch.ParsePointer(w.Path); err == nil {
		_ = unstructured.SetNestedField(content, fmt.Sprintf("(its share of %d)", w.Replicas), path...) // a delivery reports an object with no place for it
	}
	s.worded[key] = &render.Object{Ref: object.Ref, Content: content}
	return s.worded[key]
}

// undecided tells whether some shares that are shown are for the hub's scheduler to say.
func (o *outlook) undecided() bool {
	return o.written != nil && len(o.written.Divided()) > 0 && !o.written.Decided()
}
