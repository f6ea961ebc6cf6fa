package plan

import (
	"k8s.io/utils/ptr"
)

// Action is what to do about an object that a Description wants.
type Action int

// The actions. Only Create, Update and Repair write.
const (
	// Settled means that the object is as it was applied.
	Settled Action = iota
	Create
	Update
	// Repair undoes somebody else's change or deletion.
	Repair
	// Expired means that the Job has run and the member has cleaned it up.
	Expired
	// Share means that another Subscription has delivered the same rendering.
	Share
	// AwaitOwner means that another Subscription is yet to deliver the same rendering.
	AwaitOwner
	// Clash means that another Subscription owns the object and renders it differently.
	Clash
	// Use means that the Namespace was there before.
	Use
	// Refuse means that the object is not Atoll's.
	Refuse
	// AwaitDeletion means that the object can be made again only when its finalizers are done.
	AwaitDeletion
	// Yield means that the object is divided, and an autoscaler would fight over its count.
	Yield
)

// Rival is another Subscription that owns an object and still wants it.
type Rival struct {
	Owner string
	// Digest is that of its rendering, and Entry is from its inventory.
	Digest string
	Entry  Entry
	// Divided is set if it has a share of the object.
	Divided bool
}

// Situation is what is known about an object that a Description wants.
type Situation struct {
	// Owner is the Description's Subscription.
	Owner  string
	Adopt  bool
	Object *Object
	Entry  Entry
	// Live is nil if the object does not exist. Its Fields leave out what the Entry's do.
	Live       *Live
	Rival      *Rival
	Autoscaled bool
}

// Holder returns the other Subscription that an object belongs to, or "". The object's annotation says so;
// where that or the object is missing, the inventories do, so that damage never changes the owner.
func Holder(owner string, entry Entry, live *Live, others map[string]Entry) string {
	if live != nil && live.Owner != "" {
		if live.Owner == owner {
			return ""
		}
		return live.Owner
	}
	holds := func(e Entry) bool { return e.Holds() && (live == nil || live.UID == e.UID) }
	holder := ""
	for other, theirs := range others {
		if !holds(entry) && holds(theirs) && (holder == "" || other < holder) {
			holder = other
		}
	}
	return holder
}

// Decide picks the action for an object that a Description wants.
func Decide(s Situation) Action {
	live, entry := s.Live, s.Entry
	ranAlready := entry.Expires && entry.Digest == s.Object.Digest
	switch {
	case ranAlready && (live == nil || live.UID == entry.UID && live.Terminating()):
		return Expired
	case live != nil && live.Terminating():
		return AwaitDeletion
	case s.Rival != nil:
		return decideShared(s)
	case s.Object.Divided && s.Autoscaled:
		return Yield
	case live == nil && entry.Current(s.Object):
		return Repair
	case live == nil:
		return Create
	}
	if stranger := live.Owner == "" && live.UID != entry.UID; stranger {
		if KindOf(entry.ObjectRef) == NamespaceKind {
			return Use
		}
		if partOfRelease := s.Object.Release.Name != "" && live.Release == s.Object.Release; !s.Adopt && !partOfRelease {
			return Refuse
		}
	}
	switch {
	case !entry.Current(s.Object) || live.UID != entry.UID:
		return Update
	case live.Fields != entry.Fields || live.Owner != s.Owner || !live.Labelled:
		return Repair
	case Rescaled(entry, live) && !s.Autoscaled:
		return Repair
	}
	return Settled
}

func decideShared(s Situation) Action {
	theirs := s.Rival.Entry
	switch {
	case s.Object.Divided || s.Rival.Divided:
		return Clash
	case s.Live != nil && theirs.UID == s.Live.UID && theirs.Digest == s.Object.Digest && !theirs.Pending:
		return Share
	case s.Rival.Digest == s.Object.Digest:
		return AwaitOwner
	}
	return Clash
}

// Rescaled tells whether an object's replicas differ from those that Atoll set.
func Rescaled(entry Entry, live *Live) bool {
	return entry.Replicas != nil && live != nil && !ptr.Equal(entry.Replicas, live.Replicas)
}
