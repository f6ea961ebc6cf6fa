package release

import (
	"strconv"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/render"
)

// Subject is a Subscription together with all that users wrote for it. It is for one goroutine.
type Subject struct {
	Subscription *appsapi.Subscription
	// Templates are those that the feeds pick. The set is incomplete if there are FeedProblems.
	Templates    []*fleet.Template
	FeedProblems []fleet.FeedProblem
	// Clusters is the whole fleet.
	Clusters []fleet.Cluster
	Renderer *render.Renderer

	selector      *place.Selector
	selectorError error
	shared        appsapi.Inputs
	clusterSyncs  map[string]string
	inputs        map[string]appsapi.Inputs
}

// NewSubject takes what Catalog.Resolve returned for the Subscription, and the fleet's clusters and overrides.
func NewSubject(sub *appsapi.Subscription, templates []*fleet.Template, problems []fleet.FeedProblem, clusters []fleet.Cluster, overrides []*render.Override) *Subject {
	s := &Subject{
		Subscription: sub, Templates: templates, FeedProblems: problems, Clusters: clusters,
		Renderer: render.New(templates, overrides),
		shared:   sharedInputs(sub, templates), clusterSyncs: ClusterSyncs(sub), inputs: map[string]appsapi.Inputs{},
	}
	s.selector, s.selectorError = place.NewSelector(&sub.Spec)
	return s
}

// Inputs returns what a Description would record if the cluster moved now.
func (s *Subject) Inputs(cluster fleet.Cluster) appsapi.Inputs {
	inputs, known := s.inputs[cluster.Name]
	if !known {
		inputs = s.shared
		inputs.ClusterSync = s.clusterSyncs[cluster.Name]
		for _, override := range s.Renderer.Reaching(cluster) {
			inputs.Overrides = append(inputs.Overrides, override.Applied(cluster))
		}
		s.inputs[cluster.Name] = inputs
	}
	return inputs
}

// RenderKey is equal for a cluster exactly as long as its rendering is.
func (s *Subject) RenderKey(cluster fleet.Cluster) string {
	parts := []string{cluster.Namespace, cluster.Name, s.shared.Templates}
	for _, override := range s.Inputs(cluster).Overrides {
		parts = append(parts, override.Kind, override.Name, string(override.Policy), override.Digest)
	}
	return fleet.Hash(parts...)
}

// Fingerprint is status.observedInputs. A client that works it out from the hub's objects and finds
// it in the status knows that the status is no older than what it read.
func (s *Subject) Fingerprint() string {
	sub := s.Subscription
	parts := []string{
		string(sub.UID), strconv.FormatInt(sub.Generation, 10), s.shared.Templates, s.shared.Sync, strconv.Itoa(len(s.FeedProblems)),
		sub.Annotations[appsapi.AnnotationSyncClusters], sub.Annotations[appsapi.AnnotationApprovedRemoval], strings.Join(Holds(sub), ","),
	}
	for _, cluster := range s.Clusters {
		if s.selector == nil || !s.selector.Selects(cluster) {
			continue
		}
		parts = append(parts, s.RenderKey(cluster), strconv.FormatBool(cluster.Evacuating))
		for _, taint := range cluster.Taints {
			parts = append(parts, taint.ToString())
		}
	}
	return fleet.Hash(parts...)
}

// Objects lists the templates' identities.
func (s *Subject) Objects() []appsapi.ObjectRef {
	refs := make([]appsapi.ObjectRef, len(s.Templates))
	for i, t := range s.Templates {
		refs[i] = t.Ref
	}
	return refs
}

// Unobserved returns the Subscriptions whose status does not yet account for the rest of the state.
func Unobserved(state fleet.State) map[appsapi.SubscriptionRef]bool {
	catalog, overrides := fleet.NewCatalog(state.Templates), make([]*render.Override, len(state.Overrides))
	for i, override := range state.Overrides {
		overrides[i] = render.Compile(override)
	}
	unobserved := map[appsapi.SubscriptionRef]bool{}
	for _, sub := range state.Subscriptions {
		templates, problems := catalog.Resolve(sub.Spec.Feeds)
		if NewSubject(sub, templates, problems, state.Clusters, overrides).Fingerprint() != sub.Status.ObservedInputs {
			unobserved[fleet.RefTo(sub)] = true
		}
	}
	return unobserved
}
