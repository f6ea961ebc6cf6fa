package release

import (
	"maps"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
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

// Sources returns what a cluster's Description adds to that Revision.
func (s *Subject) Sources(cluster fleet.Cluster) content.Sources {
	sources := content.Sources{Cluster: cluster}
	for _, override := range s.Renderer.Reaching(cluster) {
		if override.Kind == appsapi.KindLocalization {
			sources.Localizations = append(sources.Localizations, override.Override)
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
	}
	var expired []*appsapi.Revision
	for _, number := range slices.Sorted(maps.Keys(in.Revisions))[:len(in.Revisions)-keptRevisions] {
		if !inUse[number] {
			expired = append(expired, in.Revisions[number])
		}
	}
	return expired
}
