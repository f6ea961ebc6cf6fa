package plan

import (
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/patch"
)

// ShareOf returns the share of an object, or nil if it is delivered whole.
func ShareOf(shares []appsapi.Share, ref appsapi.ObjectRef) *appsapi.Share {
	i := slices.IndexFunc(shares, func(share appsapi.Share) bool { return stands(share.ObjectRef, ref) })
	if i < 0 {
		return nil
	}
	return &shares[i]
}

func stands(written, ref appsapi.ObjectRef) bool { return written == ref || Means(written, ref) }

// Overlay puts a share in the place of an object's replica count.
func Overlay(content map[string]any, share *appsapi.Share) error {
	if path, err := patch.ParsePointer(share.Path); err == nil && len(path) > 0 {
		store(content, path, int64(share.Replicas))
	}
	if ReplicasOf(content, share.Path) == nil {
		return fmt.Errorf("%s has no place for a replica count at %q; correct its template", share.ObjectRef, share.Path)
	}
	return nil
}

// OverlayAll gives each divided object its share. A share may be for an object that only a later payload has.
func OverlayAll(objects []map[string]any, shares []appsapi.Share) error {
	for _, content := range objects {
		ref, _ := fleet.RefOf(content) // NewIndex reports an object that has no name
		if share := ShareOf(shares, ref); share != nil {
			if err := Overlay(content, share); err != nil {
				return err
			}
		}
	}
	return nil
}

// Divide marks the objects that have shares. Their digests differ from those of whole ones with the same count.
func (x *Index) Divide(shares []appsapi.Share) {
	for i := range x.Objects {
		if object := &x.Objects[i]; ShareOf(shares, object.Ref) != nil {
			object.Divided, object.Digest = true, fleet.Hash(object.Digest, "divided")
		}
	}
}

// reportShares counts no replica of a workload that the pass did not look at.
func reportShares(shares []appsapi.Share, wanted []Outcome) (reports []appsapi.ShareStatus) {
	for _, share := range shares {
		report := appsapi.ShareStatus{ObjectRef: share.ObjectRef}
		if i := slices.IndexFunc(wanted, func(o Outcome) bool { return stands(share.ObjectRef, o.Ref) }); i >= 0 {
			report.ReadyReplicas = min(share.Replicas, clamp(wanted[i].Serving))
		}
		reports = append(reports, report)
	}
	return reports
}
