package plan

import (
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// Claim is what one Description asks to have in the member.
type Claim struct {
	Spec *appsapi.DescriptionSpec
	// Index is nil if the payload is unreadable or, being marked for removal, was not read.
	Index     *Index
	Inventory Inventory
}

// frozen tells whether the Description stands still, and so claims whatever it has.
func (c Claim) frozen() bool { return c.Spec.Suspend || c.Index == nil && !c.Spec.Remove }

// Wants tells whether the Description wants an object, and the digest of its rendering.
func (c Claim) Wants(ref appsapi.ObjectRef) (digest string, wanted bool) {
	if c.Index != nil && !c.Spec.Remove {
		if object := c.Index.Find(ref); object != nil {
			return object.Digest, true
		}
		if release := c.Index.Release(ref); release != nil {
			return release.Key, true
		}
	}
	entry, listed := c.Inventory[ref]
	return entry.Digest, (c.frozen() || c.wantsReleaseOf(entry)) && listed && !entry.Kept
}

// wantsReleaseOf goes by the inventory, since only the member knows which objects a release has.
func (c Claim) wantsReleaseOf(entry Entry) bool {
	return !c.Spec.Remove && c.Index.Release(entry.Release) != nil
}

// Retains tells whether the Description holds on to an object for its next owner.
func (c Claim) Retains(ref appsapi.ObjectRef) bool {
	return slices.ContainsFunc(c.Spec.Retain, func(written appsapi.ObjectRef) bool { return Means(written, ref) })
}

// Needs tells whether the Description wants or retains any object that matches.
func (c Claim) Needs(matches func(appsapi.ObjectRef) bool) bool {
	if c.Index != nil && !c.Spec.Remove && slices.ContainsFunc(c.Index.Objects, func(o Object) bool { return matches(o.Ref) }) {
		return true
	}
	for ref, entry := range c.Inventory {
		if matches(ref) && (entry.Kept || c.frozen() || c.wantsReleaseOf(entry) || !c.Spec.Remove && c.Index.Release(ref) != nil) {
			return true
		}
	}
	return slices.ContainsFunc(c.Spec.Retain, matches)
}

// WouldKeep tells whether the Description has an object that matches and is to outlast it.
func (c Claim) WouldKeep(matches func(appsapi.ObjectRef) bool) bool {
	for ref, entry := range c.Inventory {
		if matches(ref) && entry.Holds() && (c.Spec.PreserveOnDeletion || Spared(ref, entry.Prune)) {
			return true
		}
	}
	return false
}

// Heir picks, of the other Descriptions, the one to own an object next. It is ready when its inventory lists
// the object, so that somebody's always does. A suspended one cannot write its inventory, and is not waited for.
func Heir(ref appsapi.ObjectRef, others []Claim) (heir string, ready bool) {
	best := 0
	for _, claim := range others {
		_, wanted := claim.Wants(ref)
		entry, listed := claim.Inventory[ref]
		listed = listed && !entry.Kept
		rank := 0
		switch {
		case wanted && listed && !claim.Spec.Suspend:
			rank = 4
		case listed && (wanted || claim.Retains(ref)):
			rank = 3
		case wanted && !claim.Spec.Suspend:
			rank = 2
		case wanted:
			rank = 1
		}
		if owner := claim.Spec.Subscription.String(); rank > best || rank == best && owner < heir {
			best, heir, ready = rank, owner, listed || claim.Spec.Suspend
		}
	}
	return heir, ready
}
