// Package preview works out what each cluster of a fleet would get from all Subscriptions together,
// and everything that is wrong with what users wrote. It is pure, and counts all overrides, whatever their policy.
package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

// Options steer a preview. The zero value shows what a hub would give all clusters.
type Options struct {
	// Clusters, if any, are the only ones to render. A name that the state lacks stands for a cluster with no other labels.
	Clusters []string
	// ImplySubscription sends every template to every cluster if the state has no Subscription.
	ImplySubscription bool
	// Placed tells whether a cluster already has a Subscription, which a NoSchedule taint then leaves there. It may be nil.
	Placed func(appsapi.SubscriptionRef, fleet.Cluster) bool
	// Records holds what a hub has stored of the Subscriptions for which Places holds. It is nil for files.
	Records map[appsapi.SubscriptionRef]release.Records
	// Now is the time by which tolerations run out.
	Now time.Time
}

// Cluster is what one cluster gets.
type Cluster struct {
	fleet.Cluster
	// Objects are in an order in which they can be applied. One that several Subscriptions give is there once.
	Objects []*render.Object
	// Incomplete is set when an error keeps all the objects of some Subscription out of Objects.
	Incomplete bool
}

// Preview is the result of Render. Each note is there once, however many clusters it concerns.
type Preview struct {
	// Clusters are sorted by name.
	Clusters []Cluster
	// Errors are what a hub would hold a delivery back for.
	Errors []Note
	// Warnings are what is probably not meant, or not supported.
	Warnings []Note
	// Notes say what cannot be known, and are no fault of anything written.
	Notes []Note
}

// Render previews a state, whose templates must be whole and not just their heads.
// To check a change to a hub, lay the change over the hub's state, and keep the notes that concern it.
func Render(state fleet.State, options Options) *Preview {
	r := newRun(state, options, options.Clusters...)
	for _, s := range r.subscriptions(state.Subscriptions) {
		r.distribute(s)
		r.reviewStages(s, state.Clusters)
	}
	for i := range r.clusters {
		c := &r.clusters[i]
		slices.SortStableFunc(c.Objects, func(a, b *render.Object) int { return applyOrder(a.Ref, b.Ref) })
		// Overrides match templates and not Subscriptions, so all Subscriptions render an object alike, but for shares.
		c.Objects = slices.CompactFunc(c.Objects, func(a, b *render.Object) bool { return a.Ref == b.Ref })
	}
	r.reportConflicts()
	r.reviewOverrides()
	for _, shift := range r.shifts.Reports {
		r.warnings.add(Note{Topic: Shift, Override: shift.Overrides[0].OverrideID, Object: shift.Object, Clusters: shift.Clusters, Message: shift.Message()})
	}
	return &Preview{Clusters: r.clusters, Errors: r.errors.sorted(), Warnings: r.warnings.sorted(), Notes: r.notes.sorted()}
}

// Gives tells whether a Subscription selects the cluster and lists the object, whether or not it can be rendered.
func Gives(state fleet.State, options Options, cluster fleet.Cluster, object appsapi.ObjectRef) bool {
	r := newRun(state, options, cluster.Name)
	return slices.ContainsFunc(r.subscriptions(state.Subscriptions), func(s *subscription) bool {
		return !s.unsupported && r.judge(s, cluster).Eligible &&
			slices.ContainsFunc(s.templates, func(t *fleet.Template) bool { return t.Ref == object })
	})
}

// run is the state of one Render.
type run struct {
	options   Options
	catalog   *fleet.Catalog
	overrides []*render.Override
	// clusters are being rendered, and others are not.
	clusters []Cluster
	others   []fleet.Cluster
	// fleet is both, sorted by name.
	fleet []fleet.Cluster

	errors, warnings, notes notebook
	overlay                 Overlay
	conflicts               map[rivals]*dispute
	shifts                  render.Shifts
	uses                    map[fleet.OverrideID]use
}

// newRun is for the named clusters or, without any, for all.
func newRun(state fleet.State, options Options, clusters ...string) *run {
	options.Clusters = clusters
	r := &run{options: options, catalog: fleet.NewCatalog(state.Templates), uses: map[fleet.OverrideID]use{}}
	r.chooseClusters(state.Clusters)
	r.fleet = slices.Clone(r.others)
	for _, c := range r.clusters {
		r.fleet = append(r.fleet, c.Cluster)
	}
	slices.SortFunc(r.fleet, func(a, b fleet.Cluster) int { return cmp.Compare(a.Name, b.Name) })
	for _, override := range state.Overrides {
		r.overrides = append(r.overrides, render.Compile(override))
	}
	slices.SortFunc(r.overrides, func(a, b *render.Override) int { return fleet.CompareOverrides(&a.Override, &b.Override) })
	return r
}

func (r *run) chooseClusters(known []fleet.Cluster) {
	wanted := map[string]bool{}
	for _, name := range r.options.Clusters {
		wanted[name] = true
	}
	for _, cluster := range known {
		if len(r.options.Clusters) == 0 || wanted[cluster.Name] {
			r.clusters = append(r.clusters, Cluster{Cluster: cluster})
		} else {
			r.others = append(r.others, cluster)
		}
		delete(wanted, cluster.Name)
	}
	for name := range wanted {
		r.clusters = append(r.clusters, Cluster{Cluster: fleet.NamedCluster(name)})
	}
	slices.SortFunc(r.clusters, func(a, b Cluster) int { return cmp.Compare(a.Name, b.Name) })
}

func applyOrder(a, b appsapi.ObjectRef) int {
	return cmp.Or(cmp.Compare(stage(a), stage(b)), fleet.CompareRefs(a, b))
}

// stage puts what others need first, and what could refuse others while its own pods start, last.
func stage(ref appsapi.ObjectRef) int {
	switch ref.Kind {
	case "Namespace":
		return 0
	case "CustomResourceDefinition":
		return 1
	case "ServiceAccount", "Secret", "ConfigMap", "ClusterRole", "Role", "PriorityClass", "RuntimeClass", "StorageClass", "IngressClass", "LimitRange", "ResourceQuota":
		return 2
	case "ClusterRoleBinding", "RoleBinding", "Service", "PersistentVolume", "PersistentVolumeClaim":
		return 3
	case "APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return 5
	default:
		return 4
	}
}

// Unselected says why, when Gives is false.
func Unselected(state fleet.State, options Options, cluster fleet.Cluster, object appsapi.ObjectRef) string {
	r := newRun(state, options, cluster.Name)
	var reasons []string
	for _, s := range r.subscriptions(state.Subscriptions) {
		switch verdict := r.judge(s, cluster); {
		case !slices.ContainsFunc(s.templates, func(t *fleet.Template) bool { return t.Ref == object }):
		case s.unsupported:
			reasons = append(reasons, fmt.Sprintf("Subscription %s asks for what this release cannot deliver", s.ref))
		case verdict.Barred != "":
			reasons = append(reasons, fmt.Sprintf("Subscription %s passes the cluster over, as it %s; check spec.clusterTolerations", s.ref, verdict.Barred))
		case s.passed[cluster.Name] != "":
			reasons = append(reasons, fmt.Sprintf("Subscription %s did not choose the cluster: %s", s.ref, s.passed[cluster.Name]))
		case !verdict.Eligible:
			reasons = append(reasons, fmt.Sprintf("Subscription %s does not select the cluster; check spec.subscribers against the cluster's labels", s.ref))
		}
	}
	return cmp.Or(strings.Join(reasons, "; "), "no Subscription lists it in spec.feeds")
}
