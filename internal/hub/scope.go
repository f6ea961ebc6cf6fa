package hub

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/pull"
)

// The cache's indexes. With them, the cost of a pass does not grow with what other Subscriptions use.
const (
	bySubscription = "subscription"
	// byFeed finds templates by their name, and overrides and Subscriptions by the names in their feeds.
	byFeed = "feed"
	byName = pull.ClustersByName
	// anyName stands in byFeed for a feed that may pick a template of any name.
	anyName = "*"
)

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	var errs []error
	for _, object := range []client.Object{&appsapi.Description{}, &appsapi.Revision{}, secretMetadata()} {
		errs = append(errs, indexer.IndexField(ctx, object, bySubscription, subscriptionKeys))
	}
	for _, object := range []client.Object{&appsapi.Manifest{}, &appsapi.Globalization{}, &appsapi.Localization{}, &appsapi.Subscription{}} {
		errs = append(errs, indexer.IndexField(ctx, object, byFeed, feedKeys))
	}
	return errors.Join(errs...)
}

func subscriptionKeys(object client.Object) []string {
	if ref, ok := subscriptionOf(object); ok {
		return []string{fleet.SubscriptionLabel(ref)}
	}
	return []string{object.GetLabels()[appsapi.LabelSubscription]}
}

func feedKeys(object client.Object) []string {
	if sub, is := object.(*appsapi.Subscription); is {
		if s := scopeOf(sub); s.templates != nil && !s.charts {
			return s.templates
		}
	} else if feed := feedOf(object); feed != nil && feed.Name != "" && feed.Name != anyName {
		return []string{feed.Name}
	}
	return []string{anyName}
}

// scope is the part of the hub's templates and overrides that a Subscription can depend on.
type scope struct {
	// templates and overrides hold the names that matter, sorted. Nil means that all do.
	templates, overrides []string
	charts               bool
}

func scopeOf(sub *appsapi.Subscription) scope {
	s := scope{charts: slices.ContainsFunc(sub.Spec.Feeds, mayPickCharts)}
	if fleet.DividingOf(&sub.Spec) != "" { // it reads PriorityClasses and CRDs that it does not feed
		return s
	}
	names := []string{}
	for _, feed := range sub.Spec.Feeds {
		if feed.Name == "" || feed.Kind == appsapi.AnyKind {
			return s
		}
		names = append(names, feed.Name)
	}
	slices.Sort(names)
	s.templates = slices.Compact(names)
	// Objects inside a chart, and the templates of earlier Revisions, have other names.
	if !s.charts && sub.Spec.Rollout == nil && sub.Annotations[appsapi.AnnotationHold] == "" {
		s.overrides = withAnyName(s.templates...)
	}
	return s
}

func withAnyName(names ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append([]string{anyName}, names...))))
}

func (s scope) equal(other scope) bool {
	same := func(a, b []string) bool { return (a == nil) == (b == nil) && slices.Equal(a, b) }
	return s.charts == other.charts && same(s.templates, other.templates) && same(s.overrides, other.overrides)
}

// listNamed is listCached for the objects that byFeed has under some names, or for all if names is nil.
func listNamed[T client.Object](ctx context.Context, cache client.Reader, into *[]T, empty client.ObjectList, names []string, options ...client.ListOption) error {
	if names == nil {
		return listCached(ctx, cache, into, empty, options...)
	}
	for _, name := range names {
		if err := listCached(ctx, cache, into, empty.DeepCopyObject().(client.ObjectList), append(slices.Clip(options), client.MatchingFields{byFeed: name})...); err != nil {
			return err
		}
	}
	return nil
}

// namesNear returns the keys of byFeed under which all is found that a feed may overlap, or nil for all of them.
func namesNear(feed *appsapi.Feed) []string {
	if feed == nil || feed.Name == "" {
		return nil
	}
	return withAnyName(feed.Name)
}
