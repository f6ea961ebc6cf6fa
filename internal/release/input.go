package release

import (
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/render"
)

// Records is what the hub has stored for one Subscription.
type Records struct {
	Descriptions []*appsapi.Description
	Revisions    []*appsapi.Revision
	// Placement is nil unless the scheduler has decided for the Subscription.
	Placement *appsapi.Placement
}

// NewInput gathers what a Subject's plan is made from. No object in it is awaited by another Subscription.
func NewInput(subject *Subject, records Records, unpack Unpacker, now time.Time) *Input {
	subject.markDivided()
	in := &Input{
		Subject: subject, Now: now, Awake: now, Unpack: unpack,
		Descriptions: make(map[string]*appsapi.Description, len(records.Descriptions)), Revisions: map[int64]*appsapi.Revision{},
		Thaw:      func(revision *appsapi.Revision) (*Frozen, error) { return Thaw(revision, unpack) },
		Findings:  func(s *Subject, cluster fleet.Cluster) *render.Result { return new(s.Renderer.Render(cluster)) },
		AwaitedBy: func(fleet.Cluster, appsapi.ObjectRef) string { return "" },
	}
	if p := records.Placement; p != nil && p.Spec.SubscriptionUID == subject.Subscription.UID {
		in.Placement = &p.Spec
	}
	name := fleet.DescriptionName(fleet.RefTo(subject.Subscription))
	for _, d := range records.Descriptions {
		if d.Name == name {
			in.Descriptions[d.Namespace] = d
		}
	}
	for _, revision := range records.Revisions {
		in.Revisions[revision.Spec.Number] = revision
	}
	return in
}

// SubjectIn returns a Subscription with the rest of a state.
func SubjectIn(state fleet.State, sub *appsapi.Subscription) *Subject {
	templates, problems := fleet.NewCatalog(state.Templates).Resolve(sub.Spec.Feeds)
	subject := NewSubject(sub, templates, problems, state.Clusters, compile(state.Overrides))
	subject.Definitions = place.Definitions(state.Templates)
	return subject
}
