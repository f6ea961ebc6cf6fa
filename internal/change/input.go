package change

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// ErrConflict means that an object is no longer what an edit started from.
var ErrConflict = errors.New("it was changed on the hub in the meantime")

// Mode says what to do with an input's items.
type Mode int

const (
	// Apply creates objects, or brings them in line with their files.
	Apply Mode = iota
	// Edit replaces objects that are still as the Hub has them.
	Edit
	// Delete deletes objects.
	Delete
)

// Input is what a command was asked to do.
type Input struct {
	Mode  Mode
	Items []Item
	// Source tells people which command made a hold, as in "apply -f app/".
	Source string
	// Series, if set, makes the input finish every interrupted one of the same series, whatever objects that had.
	Series string
	// Force turns the refusals of a deletion into warnings.
	Force bool
	// Stock makes the charts of a state ready to be rendered, as far as it can. It may be nil.
	Stock func(fleet.State)
}

// Item is one object of an input.
type Item struct {
	Ref appsapi.ObjectRef
	// Source says where it was written, such as "app.yaml:12". It may be empty.
	Source string
	// Own is set for an object of Atoll's kinds that is not to be a template.
	Own bool
	// Content is an own object as written. A deletion needs none.
	Content *unstructured.Unstructured
	// Template is set for any other, again unless it is to be deleted.
	Template *fleet.Template
	// Archive is that of a HelmChart whose chart was given with it.
	Archive *chart.Local
	// ManifestName is the name under which a new template asks to be stored. It may be empty.
	ManifestName string
	// StatedNamespace is the namespace as written, before any default.
	StatedNamespace string
	// Parent names the parent hub's Subscription that gives the object. It is empty for what the hub's own users write.
	Parent string
	// Drop has an apply delete the object, as part of the same change.
	Drop bool
}

// String names the item and where it was written.
func (i Item) String() string {
	if i.Source == "" {
		return i.Ref.String()
	}
	return i.Source + ": " + i.Ref.String()
}

func (i Item) newManifestName() string { return cmp.Or(i.ManifestName, fleet.ManifestName(i.Ref)) }

// Step is an item beside what the hub has.
type Step struct {
	Item
	// Verb is empty for an own object until Settle is called, and for a deletion of what does not exist.
	Verb Verb
	// Live is the hub's version of an own object, and Result what it will be. Each may be nil.
	Live, Result *unstructured.Unstructured
	// Holders are a template's Manifests.
	Holders []*appsapi.Manifest
}

// Changes tells whether the step writes anything.
func (s *Step) Changes() bool { return s.Verb != "" && s.Verb != Unchanged }

// IsSubscription tells whether the step is about one of the hub's own Subscriptions.
func (s *Step) IsSubscription() bool { return s.Own && s.Ref.Kind == appsapi.KindSubscription }

// Subscription names the object of a step for which IsSubscription holds.
func (s *Step) Subscription() appsapi.SubscriptionRef {
	return appsapi.SubscriptionRef{Namespace: s.Ref.Namespace, Name: s.Ref.Name}
}

// ManifestNames returns the names of the Manifests that hold a template, or will.
func (s *Step) ManifestNames() []string {
	if len(s.Holders) == 0 {
		return []string{s.newManifestName()}
	}
	names := make([]string, len(s.Holders))
	for i, holder := range s.Holders {
		names[i] = holder.Name
	}
	return names
}

// Settle takes what the server said that writing an own object would give.
func (s *Step) Settle(result *unstructured.Unstructured) {
	s.Result = result
	switch {
	case s.Live == nil:
		s.Verb = Created
	case Same(s.Live, result):
		s.Verb = Unchanged
	default:
		s.Verb = Configured
	}
}

// Match finds each item on the hub.
func Match(hub *Hub, input Input) ([]*Step, error) {
	var steps []*Step
	var problems []error
	for _, item := range input.Items {
		step := &Step{Item: item}
		match := step.matchTemplate
		if item.Own {
			match = step.matchOwn
		}
		if err := match(hub, item.ModeOf(input.Mode)); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", item, err))
			continue
		}
		steps = append(steps, step)
	}
	return steps, errors.Join(problems...)
}

func (s *Step) matchTemplate(hub *Hub, mode Mode) error {
	s.Holders = hub.Holders[s.Ref]
	if mode == Delete {
		if len(s.Holders) > 0 {
			s.Verb = Deleted
		}
		return nil
	}
	if len(s.Holders) == 0 {
		s.Verb = Created
		if other, taken := hub.HeldBy(s.newManifestName()); taken {
			return fmt.Errorf("Manifest %s already holds %s; give this one another name, or delete that template first", s.newManifestName(), other) //nolint:staticcheck // a kind's name
		}
		return nil
	}
	s.Verb = Unchanged
	for _, holder := range s.Holders {
		if head, err := content.TemplateHead(holder); err != nil || head.Digest != s.Template.Digest || s.lacksMark(holder) {
			s.Verb = Configured
		}
	}
	return nil
}

func (s *Step) matchOwn(hub *Hub, mode Mode) error {
	if s.Live = hub.Find(s.Ref); s.Live != nil {
		s.Ref = RefOf(s.Live)
	}
	if mode == Delete {
		if s.Live != nil {
			s.Verb = Deleted
		}
		return nil
	}
	s.Content = WithHolds(s.Content, nil) // those in an exported file are long over
	if s.IsSubscription() {
		s.Content = WithRequestsOf(s.Content, s.Live)
	}
	s.Content.SetNamespace(s.Ref.Namespace)
	MarkGiven(s.Content, s.Parent)
	syncMode, _, _ := unstructured.NestedString(s.Content.Object, "spec", "syncMode")
	switch {
	case mode == Apply && s.Live != nil && s.Live.GetDeletionTimestamp() != nil:
		return errors.New("it is being deleted; apply it again once it is gone")
	case s.Live == nil && s.Ref.Kind == clustersapi.KindManagedCluster && syncMode == "":
		return fmt.Errorf("no cluster of that name has joined; run 'atoll join %s' first, or give spec.syncMode", s.Ref.Name)
	}
	return nil
}
