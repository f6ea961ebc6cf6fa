package change

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/patch"
	"github.com/atoll-fleet/atoll/internal/render"
)

// Subscribers returns, for each template that some feed picks, the Subscriptions of those feeds.
func Subscribers(state fleet.State) map[appsapi.ObjectRef][]appsapi.SubscriptionRef {
	catalog := fleet.NewCatalog(state.Templates)
	subscribers := map[appsapi.ObjectRef][]appsapi.SubscriptionRef{}
	for _, sub := range state.Subscriptions {
		templates, _ := catalog.Resolve(sub.Spec.Feeds)
		for _, template := range templates {
			subscribers[template.Ref] = append(subscribers[template.Ref], fleet.RefTo(sub))
		}
	}
	return subscribers
}

// Overridden describes the clusters in which a field of a template, as the plan leaves it, ends up with another value.
// It returns "" if there are none.
func (p *Plan) Overridden(template *fleet.Template, field patch.Pointer) string {
	want, _ := field.Get(template.Object) // a missing field is nil on both sides
	renderer := render.New([]*fleet.Template{template}, p.after.overrides)
	var clusters []string
	for _, s := range p.after.subjects {
		if !slices.Contains(s.templates, template) || fleet.DividingOf(&s.Spec) != "" { // a share beats overrides
			continue
		}
		for _, cluster := range s.selected() {
			for _, object := range renderer.Render(cluster).Objects {
				if got, _ := field.Get(object.Content); !patch.Equal(got, want) {
					clusters = append(clusters, cluster.Name)
				}
			}
		}
	}
	slices.Sort(clusters)
	if len(clusters) == 0 {
		return ""
	}
	return describeClusters(slices.Compact(clusters))
}

// Autoscaler returns the name of a HorizontalPodAutoscaler template that targets a workload, or "".
func (p *Plan) Autoscaler(workload appsapi.ObjectRef) string {
	if t := p.after.autoscaler(workload); t != nil {
		return t.Ref.Name
	}
	return ""
}

func (w *world) autoscaler(workload appsapi.ObjectRef) *fleet.Template {
	for _, t := range w.catalog.All() {
		if t.Ref.Group != "autoscaling" || t.Ref.Kind != "HorizontalPodAutoscaler" || t.Ref.Namespace != workload.Namespace {
			continue
		}
		if target, _, _ := unstructured.NestedStringMap(t.Object, "spec", "scaleTargetRef"); target["kind"] == workload.Kind && target["name"] == workload.Name {
			return t
		}
	}
	return nil
}
