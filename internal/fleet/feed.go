package fleet

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// Matcher is a parsed feed. The zero Matcher matches nothing.
type Matcher struct {
	feed     appsapi.Feed
	group    string
	selector labels.Selector
}

// NewMatcher parses a feed. No feed, like an invalid one, matches nothing.
func NewMatcher(feed *appsapi.Feed) (Matcher, error) {
	if feed == nil {
		return Matcher{}, nil
	}
	matcher := Matcher{feed: *feed, selector: labels.Everything()}
	if group, _, found := strings.Cut(feed.APIVersion, "/"); found {
		matcher.group = group
	}
	if feed.LabelSelector != nil {
		selector, err := metav1.LabelSelectorAsSelector(feed.LabelSelector)
		if err != nil {
			return Matcher{}, fmt.Errorf("labelSelector: %w", err)
		}
		matcher.selector = selector
	}
	return matcher, nil
}

// Matches tells whether the feed picks the template.
func (m Matcher) Matches(t *Template) bool {
	return m.selector != nil &&
		(m.feed.Name == "" || m.feed.Name == t.Ref.Name) &&
		(m.feed.Namespace == "" || m.feed.Namespace == t.Ref.Namespace) &&
		(m.feed.Kind == appsapi.AnyKind || m.feed.Kind == t.Ref.Kind) &&
		(m.feed.Kind == appsapi.AnyKind && m.feed.APIVersion == "" || m.group == t.Ref.Group) &&
		m.selector.Matches(labels.Set(t.Labels))
}

// DescribeFeed gives the form used in messages, such as "apps/v1 Deployment shop/*".
func DescribeFeed(feed appsapi.Feed) string {
	name := feed.Name
	if name == "" {
		name = "*"
	}
	if feed.Namespace != "" {
		name = feed.Namespace + "/" + name
	}
	text := strings.TrimSpace(feed.APIVersion + " " + feed.Kind + " " + name)
	if feed.LabelSelector != nil {
		text += " with labels " + metav1.FormatLabelSelector(feed.LabelSelector)
	}
	return text
}

// IsChartFeed tells whether a feed names HelmCharts.
func IsChartFeed(feed appsapi.Feed) bool {
	return feed.Kind == appsapi.KindHelmChart && strings.HasPrefix(feed.APIVersion, appsapi.GroupVersion.Group+"/")
}

// Noun says what a feed picks.
func Noun(feed appsapi.Feed) string {
	if IsChartFeed(feed) {
		return appsapi.KindHelmChart
	}
	return "template"
}
