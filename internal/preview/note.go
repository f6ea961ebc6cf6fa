package preview

import (
	"cmp"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

// Topic says what kind of thing a Note reports.
type Topic int

const (
	// Invalid is a Subscription or an override that is wrong whatever the cluster.
	Invalid Topic = iota
	// MissingFeed is a Subscription's feed that matches no template.
	MissingFeed
	// Rendering is an override that cannot apply, a fault that it brought, or a container left without an image.
	Rendering
	// TemplateField is any other fault in a template. Loading a file reports these as well.
	TemplateField
	// Unsupported is a field that this release does not act on. Loading a file reports these as well.
	Unsupported
	// Conflict is a pair of overrides that only their names decide between.
	Conflict
	// NoEffect is a Subscription or an override that makes no difference to any cluster.
	NoEffect
	// Shift is a QoS class or a priority that overrides change.
	Shift
	// Undecided is a division that only a hub's scheduler can make.
	Undecided
)

// Note is an error or a warning.
type Note struct {
	Topic Topic
	// Subscription, Override and Object are set where the note concerns one.
	Subscription appsapi.SubscriptionRef
	Override     fleet.OverrideID
	Object       appsapi.ObjectRef
	// Clusters names, in order, those in which it was met. It is empty if the note holds whatever the cluster.
	Clusters []string
	// Message names all but the clusters. It never holds a Secret's values.
	Message string
}

// String gives the message, after the first few clusters.
func (n Note) String() string {
	switch len(n.Clusters) {
	case 0:
		return n.Message
	case 1:
		return "cluster " + n.Clusters[0] + ": " + n.Message
	default:
		return "clusters " + firstFew(n.Clusters) + ": " + n.Message
	}
}

func firstFew(names []string) string { return phrase.FirstFew(names, 3) }

// notebook gathers notes, and joins those with the same message.
type notebook map[string]*Note

func (b *notebook) add(note Note) {
	if *b == nil {
		*b = notebook{}
	}
	if earlier := (*b)[note.Message]; earlier != nil {
		earlier.Clusters = append(earlier.Clusters, note.Clusters...)
	} else {
		(*b)[note.Message] = &note
	}
}

func (b *notebook) sorted() []Note {
	var notes []Note
	for _, note := range *b {
		slices.Sort(note.Clusters)
		note.Clusters = slices.Compact(note.Clusters)
		notes = append(notes, *note)
	}
	slices.SortFunc(notes, func(a, b Note) int { return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Message, b.Message)) })
	return notes
}
