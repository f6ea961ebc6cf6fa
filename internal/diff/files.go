package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/preview"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

// Files compares two states with no hub. It supposes one that has delivered all of the first, and is given the second in its place.
// A state without a Subscription sends every template to every cluster, and a cluster that only the options name is in both.
func Files(from, to fleet.State, options Options) (*Report, error) {
	from.Clusters, to.Clusters = withStandIns(from.Clusters, to.Clusters, options.Clusters)
	to.Templates = sharing(to.Templates, from.Templates)
	after := newWorld(to)
	before := newWorld(from, after.overrides...)
	earlier, later := subscriptionsOf(from), subscriptionsOf(to)
	for ref, sub := range earlier {
		if later[ref] == nil {
			later[ref] = sub.DeepCopy()
			later[ref].DeletionTimestamp = &metav1.Time{Time: options.Now}
		}
	}
	var outlooks []*outlook
	warnings := map[string]bool{}
	for ref, sub := range later {
		o := &outlook{sub: sub, world: after}
		o.input = func(s *release.Subject) *release.Input {
			return release.NewInput(s, release.Records{}, nil, options.Now)
		}
		if was := earlier[ref]; was != nil {
			(&past{world: before, subject: before.subject(was), warnings: warnings}).precede(o, options)
		}
		outlooks = append(outlooks, o)
	}
	report, err := compare(after, outlooks, options)
	if err != nil {
		return nil, err
	}
	for _, cluster := range from.Clusters {
		if !hasCluster(to.Clusters, cluster.Name) && options.showsCluster(cluster.Name) {
			warnings[fmt.Sprintf("cluster %s is only in the earlier files, so it is not compared; a cluster that leaves keeps its workloads", cluster.Name)] = true
		}
	}
	report.Warnings = append(report.Warnings, slices.Sorted(maps.Keys(warnings))...)
	return report, nil
}

func byName(c fleet.Cluster, name string) int { return cmp.Compare(c.Name, name) }

func hasCluster(clusters []fleet.Cluster, name string) bool {
	_, found := slices.BinarySearchFunc(clusters, name, byName)
	return found
}

func withStandIns(from, to []fleet.Cluster, names []string) (_, _ []fleet.Cluster) {
	add := func(clusters []fleet.Cluster, name string) []fleet.Cluster {
		i, _ := slices.BinarySearchFunc(clusters, name, byName)
		return slices.Insert(slices.Clip(clusters), i, fleet.NamedCluster(name))
	}
	for _, name := range names {
		if !hasCluster(from, name) && !hasCluster(to, name) {
			from, to = add(from, name), add(to, name)
		}
	}
	return from, to
}

// sharing gives templates the very maps of equal earlier ones, so that most comparisons end at an address.
func sharing(templates, earlier []*fleet.Template) []*fleet.Template {
	known := map[string]map[string]any{}
	for _, t := range earlier {
		known[t.Digest] = t.Object
	}
	shared := slices.Clone(templates)
	for i, t := range shared {
		if object := known[t.Digest]; object != nil {
			shared[i] = new(*t)
			shared[i].Object = object
		}
	}
	return shared
}

// subscriptionsOf keeps only what users write. The one that is implied has no name.
func subscriptionsOf(state fleet.State) map[appsapi.SubscriptionRef]*appsapi.Subscription {
	subs := map[appsapi.SubscriptionRef]*appsapi.Subscription{}
	for _, sub := range state.Subscriptions {
		subs[fleet.RefTo(sub)] = &appsapi.Subscription{ObjectMeta: metav1.ObjectMeta{Namespace: sub.Namespace, Name: sub.Name, Generation: 1}, Spec: sub.Spec}
	}
	if len(subs) == 0 && len(state.Templates) > 0 {
		subs[appsapi.SubscriptionRef{}] = &appsapi.Subscription{ObjectMeta: metav1.ObjectMeta{Generation: 1}, Spec: appsapi.SubscriptionSpec{
			Feeds:              []appsapi.Feed{{Kind: appsapi.AnyKind}},
			Subscribers:        []appsapi.Subscriber{{ClusterAffinity: &metav1.LabelSelector{}}},
			ClusterTolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		}}
	}
	return subs
}

// past stands in for what a hub would have stored of a Subscription in the earlier files.
type past struct {
	world    *world
	subject  *release.Subject
	warnings map[string]bool
	// clusters are those that have it, by namespace.
	clusters map[string]fleet.Cluster
	singly   []*render.Renderer
	// places has each template's index among the present ones, or -1 if it changed. Outdated renders those.
	places   []int
	outdated *render.Renderer
}

func (p *past) precede(o *outlook, options Options) {
	const only = 1
	was := p.subject.Subscription
	if !equality.Semantic.DeepEqual(was.Spec, o.sub.Spec) {
		o.sub.Generation++
	}
	if was.Spec.Rollout != nil {
		o.sub.Status.Rollout = &appsapi.RolloutStatus{
			ID: "earlier", Series: "earlier", Revision: only, CompletedRevision: only, Phase: appsapi.RolloutCompleted, Observed: rollout.Requests(was),
		}
	}
	records := release.Records{Revisions: []*appsapi.Revision{{Spec: appsapi.RevisionSpec{Number: only, Objects: p.subject.Objects()}}}}
	p.clusters = map[string]fleet.Cluster{}
	name := fleet.DescriptionName(fleet.RefTo(was))
	passed := map[string]bool{}
	if preview.Places(was) {
		placing := preview.Placing(release.NewInput(p.world.subject(preview.Unhindered(was)), release.Records{}, nil, options.Now))
		o.earlier = placing.Division
		for _, cluster := range placing.NotChosen {
			passed[cluster.Name] = true
		}
	}
	if rules, err := place.NewRules(was); err == nil { // otherwise it went nowhere
		for _, cluster := range p.world.Clusters {
			if rules.Judge(cluster, false, options.Now).Eligible && !passed[cluster.Name] {
				p.clusters[cluster.Namespace] = cluster
				records.Descriptions = append(records.Descriptions, &appsapi.Description{
					ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: name},
					Spec:       appsapi.DescriptionSpec{Revision: only, Inputs: p.subject.Inputs(cluster), Shares: o.earlier.Goals(cluster.Name)},
				})
			}
		}
	}
	o.know(p.subject.Objects())
	o.has = func(step *release.Step) (objects, error) { return p.world.lineUp(p.has(o.in.Subject, step)), nil }
	o.input = func(s *release.Subject) *release.Input {
		in := release.NewInput(s, records, p.sources, options.Now)
		in.Thaw = p.thaw
		return in
	}
}

// sources serves the only payloads that a plan without rollbacks opens.
func (p *past) sources(namespace string, _ appsapi.Payload) ([]byte, error) {
	return content.EncodeSources(p.subject.Sources(p.clusters[namespace]))
}

func (p *past) thaw(*appsapi.Revision) (*release.Frozen, error) {
	globalizations := slices.DeleteFunc(slices.Clone(p.subject.Renderer.Overrides()), func(o *render.Override) bool { return o.Kind != appsapi.KindGlobalization })
	return &release.Frozen{Templates: p.subject.Templates, Globalizations: globalizations}, nil
}

func (p *past) has(present *release.Subject, step *release.Step) objects {
	cluster := p.clusters[step.Cluster.Namespace]
	if plain := !present.Renderer.HasCharts() && !p.subject.Renderer.HasCharts(); plain && step.Findings != nil && step.Failure() == "" && slices.Equal(step.Description.Spec.Inputs.Overrides, step.Inputs.Overrides) {
		if rendered, ok := p.withSameOverrides(present, cluster, step.Findings.Objects); ok {
			return rendered
		}
	}
	result := p.subject.Renderer.Render(cluster)
	if len(result.Failures) == 0 {
		return result.Objects
	}
	// A change that repairs the files is compared with all of them that did render.
	var rendered objects
	for i, t := range p.subject.Templates {
		if i == len(p.singly) {
			p.singly = append(p.singly, render.New([]*fleet.Template{t}, p.subject.Renderer.Overrides()))
		}
		single := p.singly[i].Render(cluster)
		rendered = append(rendered, single.Objects...)
		if len(single.Failures) > 0 {
			p.warnings[fmt.Sprintf("%s does not render from the earlier files, so it counts as new where that is so", t.Ref)] = true
		}
	}
	return rendered
}

// withSameOverrides renders only the templates that changed, and takes the other objects from the present.
func (p *past) withSameOverrides(present *release.Subject, cluster fleet.Cluster, current objects) (objects, bool) {
	if p.outdated == nil {
		var changed []*fleet.Template
		for _, t := range p.subject.Templates {
			place := slices.IndexFunc(present.Templates, func(other *fleet.Template) bool { return other.Digest == t.Digest })
			p.places = append(p.places, place)
			if place < 0 {
				changed = append(changed, t)
			}
		}
		p.outdated = render.New(changed, p.subject.Renderer.Overrides())
	}
	result := p.outdated.Render(cluster)
	if len(result.Failures) > 0 {
		return nil, false
	}
	rendered := make(objects, len(p.places))
	for i, place := range p.places {
		if place >= 0 {
			rendered[i] = current[place]
		} else {
			rendered[i], result.Objects = result.Objects[0], result.Objects[1:]
		}
	}
	return rendered, true
}
