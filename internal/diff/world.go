package diff

import (
	"reflect"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

// world is what users have written, ready to be rendered.
type world struct {
	fleet.State
	catalog     *fleet.Catalog
	overrides   []*render.Override
	definitions []*fleet.Template
	releases    map[*fleet.Release]*render.Object
}

// newWorld compiles those overrides that are not among the given ones.
func newWorld(state fleet.State, compiled ...*render.Override) *world {
	w := &world{State: state, catalog: fleet.NewCatalog(state.Templates), definitions: place.Definitions(state.Templates), releases: map[*fleet.Release]*render.Object{}}
	known := make(map[fleet.OverrideID]*render.Override, len(compiled))
	for _, o := range compiled {
		known[o.OverrideID] = o
	}
	for _, override := range state.Overrides {
		o := known[override.OverrideID]
		if o == nil || !reflect.DeepEqual(o.Spec, override.Spec) || !reflect.DeepEqual(o.ClusterAffinity, override.ClusterAffinity) {
			o = render.Compile(override)
		}
		w.overrides = append(w.overrides, o)
	}
	return w
}

func (w *world) subject(sub *appsapi.Subscription) *release.Subject {
	templates, problems := w.catalog.Resolve(sub.Spec.Feeds)
	subject := release.NewSubject(sub, templates, problems, w.Clusters, w.overrides)
	subject.Definitions = w.definitions
	return subject
}
