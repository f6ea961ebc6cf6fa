package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/store"
)

// evaluation is a view, and the plan made from it.
type evaluation struct {
	view  *view
	input *release.Input
	plan  *release.Plan
}

// memory is what one pass over a Subscription leaves to the next. Losing it costs time, and nothing else.
type memory struct {
	// findings are by release.Subject.RenderKey, so that a cluster is rendered again only when its inputs change.
	findings map[string]*render.Result
	// thawed holds the Revisions that this evaluation has needed, and thawedBefore those of the one before.
	thawed, thawedBefore map[types.UID]*release.Frozen
	shapes               release.ShapeCache
	// settling is the removal that was first seen at settlingSince.
	settling      string
	settlingSince time.Time
	// overtakenWait grows while one pass after another is overtaken.
	overtakenWait time.Duration
	// tempo is nil in an express pass.
	tempo *tempo
}

func (m *memory) thaw(revision *appsapi.Revision, unpack release.Unpacker) (*release.Frozen, error) {
	frozen := m.thawedBefore[revision.UID]
	if frozen == nil {
		var err error
		if frozen, err = release.Thaw(revision, unpack); err != nil {
			return nil, err
		}
	}
	if m.thawed == nil {
		m.thawed = map[types.UID]*release.Frozen{}
	}
	m.thawed[revision.UID] = frozen
	return frozen, nil
}

func (r *subscriptions) evaluate(ctx context.Context, v *view, m *memory, confirmed release.Confirmation) *evaluation {
	now := time.Now()
	catalog, origins := r.parsed.catalog(ctx, v.manifests, v.charts)
	templates, problems := catalog.Resolve(v.subscription.Spec.Feeds)
	if len(problems) > 0 { // the advice on a missing template draws on all the others
		if _, advised := r.heirs(ctx, v, now).Catalog.Resolve(v.subscription.Spec.Feeds); len(advised) == len(problems) {
			problems = advised
		}
	}
	definitions := place.DefinitionsFor(&v.subscription.Spec, templates, catalog.All())
	var unreadable string
	for _, heads := range [][]*fleet.Template{templates, definitions} {
		for i, head := range heads {
			if head.Chart != nil {
				continue
			}
			if whole, err := r.parsed.template(ctx, origins[head]); err == nil {
				heads[i] = whole
			} else if unreadable == "" {
				unreadable = fmt.Sprintf("nothing changes while %s cannot be read; apply it again: %v", head.Ref, err)
			}
		}
	}
	clusters, _ := fleet.Members(v.clusters)
	subject := release.NewSubject(v.subscription, templates, problems, clusters, r.parsed.allOverrides(v))
	subject.Definitions = definitions
	in := release.NewInput(subject, release.Records{Descriptions: v.descriptions, Revisions: v.revisions, Placement: v.placement}, store.Unpacker(ctx, r.live), now)
	in.Unreadable, in.Awake, in.Confirmed, in.Scheduled, in.Shapes = unreadable, r.awake(), confirmed, true, &m.shapes
	in.Thaw = func(revision *appsapi.Revision) (*release.Frozen, error) { return m.thaw(revision, in.Unpack) }
	m.thawedBefore, m.thawed = m.thawed, nil
	heirs := sync.OnceValue(func() *release.Heirs { return r.heirs(ctx, v, now) })
	in.AwaitedBy = func(cluster fleet.Cluster, ref appsapi.ObjectRef) string { return heirs().AwaitedBy(cluster, ref) }
	if now.Sub(m.settlingSince) >= release.SettleTime {
		in.SettledRemoval = m.settling
	}

	earlier := m.findings
	m.findings = make(map[string]*render.Result, len(earlier))
	in.Findings = func(subject *release.Subject, cluster fleet.Cluster) *render.Result {
		key := subject.RenderKey(cluster)
		findings := cmp.Or(m.findings[key], earlier[key])
		if findings == nil {
			result := subject.Renderer.Render(cluster)
			result.Objects, result.Releases = nil, nil
			findings = &result
		}
		m.findings[key] = findings
		return findings
	}
	plan := release.Decide(in)
	if plan.Removal.Settling != m.settling {
		m.settling, m.settlingSince = plan.Removal.Settling, now
	}
	return &evaluation{v, in, plan}
}

func (r *subscriptions) heirs(ctx context.Context, v *view, now time.Time) *release.Heirs {
	// The cache fails only while the hub stops. Nothing is dropped without a reading past it, which has no such failure to hide.
	near, _ := v.readNeighbours(ctx, r.cache)
	catalog, _ := r.parsed.catalog(ctx, near.manifests, near.charts)
	others := slices.DeleteFunc(slices.Clone(near.subscriptions), func(sub *appsapi.Subscription) bool { return fleet.RefTo(sub) == v.ref })
	slices.SortFunc(others, func(a, b *appsapi.Subscription) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	// What cannot be read counts as not delivered, which only keeps an object for longer.
	delivered := func(sub *appsapi.Subscription, cluster fleet.Cluster) ([]appsapi.ObjectRef, bool) {
		var d appsapi.Description
		key := client.ObjectKey{Namespace: cluster.Namespace, Name: fleet.DescriptionName(fleet.RefTo(sub))}
		if r.cache.Get(ctx, key, &d, client.UnsafeDisableDeepCopy) != nil || d.Spec.Remove {
			return nil, false
		}
		var revision appsapi.Revision
		key = client.ObjectKey{Namespace: sub.Namespace, Name: fleet.RevisionName(sub.Name, d.Spec.Revision)}
		if r.cache.Get(ctx, key, &revision, client.UnsafeDisableDeepCopy) != nil {
			return nil, true
		}
		return revision.Spec.Objects, true
	}
	return &release.Heirs{Others: others, Catalog: catalog, Delivered: delivered, Now: now}
}

// recheckIn says how soon the plan can change without any event, or returns 0.
func (e *evaluation) recheckIn(m *memory) time.Duration {
	var waits []time.Duration
	if !e.plan.Recheck.IsZero() {
		waits = append(waits, time.Until(e.plan.Recheck))
	}
	if m.settling != "" && e.input.SettledRemoval != m.settling {
		waits = append(waits, time.Until(m.settlingSince.Add(release.SettleTime)))
	}
	if slices.ContainsFunc(e.plan.Steps, func(step release.Step) bool { return len(step.Retain) > 0 }) {
		waits = append(waits, time.Second)
	}
	if e.input.Unreadable != "" || e.input.ReadFailed() {
		waits = append(waits, unreadableRetry)
	}
	if len(waits) == 0 {
		return 0
	}
	return max(slices.Min(waits), time.Millisecond)
}
