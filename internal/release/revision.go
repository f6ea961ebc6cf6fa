package release

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
)

const keptRevisions = 10

// Freeze returns what a Revision cut now would hold.
func (s *Subject) Freeze() content.Revision {
	frozen := content.Revision{Templates: s.Templates}
	for _, override := range s.Renderer.Overrides() {
		if override.Kind == appsapi.KindGlobalization {
			frozen.Globalizations = append(frozen.Globalizations, override.Override)
		}
	}
	return frozen
}

// Cut returns the Revision that holds what users have written now, which is the newest or else a new one,
// and the Secrets to create for it. Intact tells whether a Revision still has its Secrets.
func (in *Input) Cut(intact func(*appsapi.Revision) bool) (*appsapi.Revision, []*corev1.Secret, error) {
	frozen, err := content.EncodeRevision(in.Freeze())
	if err != nil {
		return nil, nil, err
	}
	number := in.NewestRevision()
	newest := in.Revisions[number]
	same := newest != nil && newest.Spec.Payload.Digest == fleet.Digest(frozen)
	if same && intact(newest) {
		return newest, nil, nil
	}
	packed, err := payload.Pack(frozen, in.HasSecrets())
	if err != nil {
		return nil, nil, err
	}
	if same {
		// Compressed by the same release, the Secrets come back under the same names.
		if stored, secrets := packed.For(ownerOf(appsapi.KindRevision, newest)); slices.Equal(stored.Secrets, newest.Spec.Payload.Secrets) {
			return newest, secrets, nil
		}
	}
	ref := fleet.RefTo(in.Subscription)
	revision := &appsapi.Revision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: ref.Namespace, Name: fleet.RevisionName(ref.Name, number+1), Labels: map[string]string{appsapi.LabelSubscription: fleet.SubscriptionLabel(ref)},
		},
		Spec: appsapi.RevisionSpec{Subscription: ref.Name, Number: number + 1, Objects: in.Objects()},
	}
	for _, t := range in.Templates {
		if t.Chart != nil {
			revision.Spec.Charts = digestsOf(revision.Spec.Charts, t.Chart.Frozen())
		}
	}
	var secrets []*corev1.Secret
	revision.Spec.Payload, secrets = packed.For(ownerOf(appsapi.KindRevision, revision))
	return revision, secrets, nil
}

// Sources returns what a cluster's Description adds to that Revision.
func (s *Subject) Sources(cluster fleet.Cluster) content.Sources {
	sources := content.Sources{Cluster: cluster}
	for _, override := range s.Renderer.Reaching(cluster) {
		if override.Kind == appsapi.KindLocalization {
			sources.Localizations = append(sources.Localizations, override.Override)
		}
	}
	for _, use := range s.Renderer.Charts(cluster) {
		if pin := use.Pin; use.Localized {
			pin.Error, pin.Scope = "", ""
			sources.Pins = append(sources.Pins, pin)
		}
	}
	return sources
}

// HasSecrets tells whether payloads made from the templates must be kept in Secrets.
func (s *Subject) HasSecrets() bool {
	return slices.ContainsFunc(s.Templates, func(t *fleet.Template) bool { return fleet.IsSecret(t.Ref) })
}

// NewestRevision returns the highest number in use, or 0. Descriptions count too,
// so that the number of a Revision that somebody deleted is not given to other content.
func (in *Input) NewestRevision() int64 {
	var newest int64
	for number := range in.Revisions {
		newest = max(newest, number)
	}
	for _, d := range in.Descriptions {
		newest = max(newest, d.Spec.Revision)
	}
	if status := in.Subscription.Status.Rollout; status != nil {
		newest = max(newest, status.Revision)
	}
	return newest
}

// ExpiredRevisions returns those that are neither among the last ten nor in use.
func (in *Input) ExpiredRevisions() []*appsapi.Revision {
	if len(in.Revisions) <= keptRevisions {
		return nil
	}
	inUse := map[int64]bool{}
	for _, d := range in.Descriptions {
		inUse[d.Spec.Revision] = true
		for _, number := range d.Spec.Change.Keeps {
			inUse[number] = true
		}
	}
	if status := in.Subscription.Status.Rollout; status != nil {
		inUse[status.Revision], inUse[status.CompletedRevision] = true, true
	}
	for _, hold := range append(slices.Collect(maps.Values(in.holds.Clusters)), in.holds.All) {
		if hold != nil {
			inUse[hold.Revision] = true
		}
	}
	var expired []*appsapi.Revision
	for _, number := range slices.Sorted(maps.Keys(in.Revisions))[:len(in.Revisions)-keptRevisions] {
		if !inUse[number] {
			expired = append(expired, in.Revisions[number])
		}
	}
	return expired
}
