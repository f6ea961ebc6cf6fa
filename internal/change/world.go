package change

import (
	"maps"
	"slices"
	"sync"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/render"
)

// world is the hub before or after a change.
type world struct {
	fleet.State
	catalog   *fleet.Catalog
	overrides []*render.Override
	subjects  map[appsapi.SubscriptionRef]*subject
}

// subject is a Subscription with the templates and clusters that it has in one world.
type subject struct {
	*appsapi.Subscription
	templates []*fleet.Template
	problems  []fleet.FeedProblem
	// selector is nil, and invalid says why, when the subscribers or tolerations cannot be used.
	selector *place.Selector
	invalid  error
	// selected is worked out on first use, since a change concerns few of a large hub's Subscriptions.
	selected func() []fleet.Cluster
}

func newWorld(state fleet.State) *world {
	w := &world{State: state, catalog: fleet.NewCatalog(state.Templates), subjects: map[appsapi.SubscriptionRef]*subject{}}
	for _, override := range state.Overrides {
		w.overrides = append(w.overrides, render.Compile(override))
	}
	for _, sub := range state.Subscriptions {
		s := &subject{Subscription: sub}
		s.templates, s.problems = w.catalog.Resolve(sub.Spec.Feeds)
		s.selector, s.invalid = place.NewSelector(&sub.Spec)
		s.selected = sync.OnceValue(func() (selected []fleet.Cluster) {
			for _, c := range state.Clusters {
				if s.invalid == nil && s.selector.Selects(c) {
					selected = append(selected, c)
				}
			}
			return selected
		})
		w.subjects[fleet.RefTo(sub)] = s
	}
	return w
}

// stateAfter merges steps into the hub's state.
func (d decoder) stateAfter(hub *Hub, steps []*Step) (fleet.State, error) {
	objects := maps.Clone(hub.Objects)
	sources := map[appsapi.ObjectRef]string{}
	replaced := map[appsapi.ObjectRef]bool{}
	var templates []*fleet.Template
	for _, step := range steps {
		switch {
		case !step.Own:
			replaced[step.Ref] = true
			if step.Template != nil {
				templates = append(templates, step.Template)
			}
		case step.Result != nil:
			objects[step.Ref], sources[step.Ref] = step.Result, step.Source
		default:
			delete(objects, step.Ref)
		}
	}
	for _, template := range hub.Templates {
		if !replaced[template.Ref] {
			templates = append(templates, template)
		}
	}
	state, err := d.stateOf(templates, objects)
	for i, override := range state.Overrides {
		state.Overrides[i].Source = sources[overrideObject(override.OverrideID)]
	}
	for _, t := range state.Templates {
		if t.Chart != nil {
			t.Source = sources[t.Ref]
		}
	}
	return state, err
}

// reached adds the Subscriptions that the steps' objects, as this world has them, take part in.
func (w *world) reached(steps []*Step, into map[appsapi.SubscriptionRef]bool) {
	templates, own := map[appsapi.ObjectRef]bool{}, map[appsapi.ObjectRef]bool{}
	for _, step := range steps {
		if step.Own {
			own[step.Ref] = true
		} else {
			templates[step.Ref] = true
		}
	}
	overrides := slices.DeleteFunc(slices.Clone(w.overrides), func(o *render.Override) bool { return !own[overrideObject(o.OverrideID)] })
	ofClusters := slices.ContainsFunc(steps, func(step *Step) bool { return step.Own && step.Ref.Kind == clustersapi.KindManagedCluster })
	for ref, s := range w.subjects {
		if into[ref] {
			continue
		}
		renderer := render.New(s.templates, overrides)
		byCluster := ofClusters || len(renderer.Overrides()) > 0
		if own[SubscriptionObject(ref)] ||
			slices.ContainsFunc(s.templates, func(t *fleet.Template) bool { return templates[t.Ref] || t.Chart != nil && own[t.Ref] }) ||
			byCluster && slices.ContainsFunc(s.selected(), func(c fleet.Cluster) bool { return own[clusterObject(c)] || mayReach(renderer, c) }) {
			into[ref] = true
		}
	}
}

// mayReach errs on the side of yes while a chart's objects are unknown.
func mayReach(renderer *render.Renderer, c fleet.Cluster) bool {
	return len(renderer.Selecting(c)) > 0 &&
		(len(renderer.Reaching(c)) > 0 || slices.ContainsFunc(renderer.Charts(c), func(use render.ChartUse) bool { return use.Failure != "" }))
}

// matchesAny is likewise true if the override could only match inside a chart that is not at hand.
func (w *world) matchesAny(override *render.Override) bool {
	if slices.ContainsFunc(w.catalog.All(), override.Matches) {
		return true
	}
	for _, s := range w.subjects {
		renderer := render.New(s.templates, w.overrides)
		if slices.Contains(renderer.Overrides(), override) && slices.ContainsFunc(s.selected(), func(c fleet.Cluster) bool {
			return slices.Contains(renderer.Reaching(c), override) || slices.ContainsFunc(renderer.Charts(c), func(use render.ChartUse) bool { return use.Failure != "" })
		}) {
			return true
		}
	}
	return false
}

func clusterObject(c fleet.Cluster) appsapi.ObjectRef {
	return appsapi.ObjectRef{Group: clustersapi.GroupVersion.Group, Kind: clustersapi.KindManagedCluster, Namespace: c.Namespace, Name: c.Name}
}
