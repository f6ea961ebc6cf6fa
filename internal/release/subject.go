package release

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/rollout"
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
	// Definitions are the PriorityClasses and CRDs that dividing looks at. NewSubject knows only those among Templates.
	Definitions []*fleet.Template

	selector *place.Selector
	// rules is nil when they are invalid.
	rules *place.Rules
	// strategy is nil without spec.rollout, or when invalid says what is wrong with the spec or its holds.
	strategy *rollout.Strategy
	holds    Holds
	invalid  error
	// localizations are all of the fleet's, since an older Revision may have templates that are gone now.
	localizations []*render.Override
	byNamespace   map[string][]*render.Override
	shared        appsapi.Inputs
	clusterSyncs  map[string]string
	inputs        map[string]appsapi.Inputs
	// divided is a digest of what the Renderer knows to be divided.
	divided string
}

// NewSubject takes what Catalog.Resolve returned for the Subscription, and the fleet's clusters and overrides.
func NewSubject(sub *appsapi.Subscription, templates []*fleet.Template, problems []fleet.FeedProblem, clusters []fleet.Cluster, overrides []*render.Override) *Subject {
	s := &Subject{
		Subscription: sub, Templates: templates, FeedProblems: problems, Clusters: clusters,
		Renderer: render.New(templates, overrides), Definitions: place.Definitions(templates),
		shared: sharedInputs(sub, templates), clusterSyncs: ClusterSyncs(sub), inputs: map[string]appsapi.Inputs{},
	}
	for _, override := range overrides {
		if override.Kind == appsapi.KindLocalization {
			s.localizations = append(s.localizations, override)
		}
	}
	var rulesErr, holdsErr, strategyErr error
	if s.rules, rulesErr = place.NewRules(sub); rulesErr == nil {
		s.selector = s.rules.Selector
	}
	s.holds, holdsErr = ReadHolds(sub)
	if sub.Spec.Rollout != nil {
		s.strategy, strategyErr = rollout.Parse(sub.Spec.Rollout)
	}
	s.invalid = cmp.Or(rulesErr, holdsErr, strategyErr)
	return s
}

// of returns the same Subscription with other content.
func (s *Subject) of(templates []*fleet.Template, overrides []*render.Override) *Subject {
	return &Subject{
		Subscription: s.Subscription, Templates: templates, Clusters: s.Clusters, Renderer: render.New(templates, overrides),
		shared: sharedInputs(s.Subscription, templates), clusterSyncs: s.clusterSyncs, inputs: map[string]appsapi.Inputs{},
	}
}

func (s *Subject) localizationsOf(cluster fleet.Cluster) []*render.Override {
	if s.byNamespace == nil {
		s.byNamespace = map[string][]*render.Override{}
		for _, override := range s.localizations {
			s.byNamespace[override.Namespace] = append(s.byNamespace[override.Namespace], override)
		}
	}
	return s.byNamespace[cluster.Namespace]
}

func (s *Subject) command(verb string) string { return Command(verb, fleet.RefTo(s.Subscription)) }

// Inputs returns what a Description would record if the cluster moved now.
func (s *Subject) Inputs(cluster fleet.Cluster) appsapi.Inputs {
	inputs, known := s.inputs[cluster.Name]
	if !known {
		inputs = s.shared
		inputs.ClusterSync, inputs.Overrides = s.clusterSyncs[cluster.Name], s.applied(cluster)
		for _, use := range s.Renderer.Charts(cluster) {
			inputs.Charts = append(inputs.Charts, appsapi.AppliedChart{Name: use.Chart.Namespace + "/" + use.Chart.Name, Version: use.Pin.Resolved, Digest: use.Pin.Digest})
		}
		s.inputs[cluster.Name] = inputs
	}
	return inputs
}

func (s *Subject) applied(cluster fleet.Cluster) (applied []appsapi.AppliedOverride) {
	selecting, reaching := s.Renderer.Selecting(cluster), s.Renderer.Reaching(cluster)
	for _, override := range selecting {
		record := override.Applied(cluster)
		if record.Idle = len(reaching) < len(selecting) && !slices.Contains(reaching, override); !record.Idle || record.Policy == appsapi.ApplyNow {
			applied = append(applied, record)
		}
	}
	return applied
}

// RenderKey is equal for a cluster exactly as long as its rendering is.
func (s *Subject) RenderKey(cluster fleet.Cluster) string {
	key := s.keyOf(cluster, s.Inputs(cluster).Overrides) + s.divided
	for _, use := range s.Renderer.Charts(cluster) {
		key += use.Pin.Digest + use.Failure
	}
	return key
}

// writtenKey needs only the templates' heads and no chart's archive, so that a client can work it out cheaply.
func (s *Subject) writtenKey(cluster fleet.Cluster) string {
	if !s.Renderer.HasCharts() {
		return s.keyOf(cluster, s.Inputs(cluster).Overrides)
	}
	var records []appsapi.AppliedOverride
	for _, override := range s.Renderer.Selecting(cluster) {
		records = append(records, override.Applied(cluster))
	}
	return s.keyOf(cluster, records)
}

func (s *Subject) keyOf(cluster fleet.Cluster, overrides []appsapi.AppliedOverride) string {
	parts := []string{cluster.Namespace, cluster.Name, s.shared.Templates}
	for _, override := range overrides {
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
		strings.Join(Applies(sub), ","),
	}
	for _, request := range []string{
		appsapi.AnnotationSyncClusters, appsapi.AnnotationApprovedRemoval, appsapi.AnnotationApprovedStage,
		appsapi.AnnotationAbort, appsapi.AnnotationResume, appsapi.AnnotationHold, appsapi.AnnotationRebalance,
	} {
		parts = append(parts, sub.Annotations[request])
	}
	for _, cluster := range s.Clusters {
		if s.selector == nil || !s.selector.Selects(cluster) {
			continue
		}
		parts = append(parts, s.writtenKey(cluster), strconv.FormatBool(cluster.Evacuating))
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
	catalog, overrides := fleet.NewCatalog(state.Templates), compile(state.Overrides)
	unobserved := map[appsapi.SubscriptionRef]bool{}
	for _, sub := range state.Subscriptions {
		templates, problems := catalog.Resolve(sub.Spec.Feeds)
		if NewSubject(sub, templates, problems, state.Clusters, overrides).Fingerprint() != sub.Status.ObservedInputs {
			unobserved[fleet.RefTo(sub)] = true
		}
	}
	return unobserved
}
