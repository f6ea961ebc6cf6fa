package fleet

import (
	"fmt"
	"slices"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/spelling"
)

// Catalog is a set of templates in which feeds are looked up.
type Catalog struct {
	all    []*Template
	byName map[string][]*Template
}

// NewCatalog indexes templates.
func NewCatalog(templates []*Template) *Catalog {
	c := &Catalog{all: slices.Clone(templates), byName: map[string][]*Template{}}
	slices.SortStableFunc(c.all, compareTemplates)
	for _, t := range c.all {
		c.byName[t.Ref.Name] = append(c.byName[t.Ref.Name], t)
	}
	return c
}

func compareTemplates(a, b *Template) int {
	if order := CompareRefs(a.Ref, b.Ref); order != 0 {
		return order
	}
	return strings.Compare(a.Source, b.Source)
}

// All returns the templates, sorted by identity.
func (c *Catalog) All() []*Template { return c.all }

// Find returns the templates that a feed picks, sorted by identity.
func (c *Catalog) Find(m Matcher) []*Template {
	candidates := c.all
	if m.feed.Name != "" {
		candidates = c.byName[m.feed.Name]
	}
	var found []*Template
	for _, t := range candidates {
		if m.Matches(t) {
			found = append(found, t)
		}
	}
	return found
}

// FeedProblem is why a Subscription's feed cannot be used.
type FeedProblem struct {
	// Index is the feed's place in spec.feeds.
	Index int
	// Missing is set when the feed is sound but matches nothing.
	Missing bool
	Message string
}

// Resolve returns the templates that a Subscription's feeds pick, each once, sorted by identity.
// With any problem, the set is incomplete and must not be delivered.
func (c *Catalog) Resolve(feeds []appsapi.Feed) ([]*Template, []FeedProblem) {
	var picked []*Template
	var problems []FeedProblem
	for i, feed := range feeds {
		report := func(missing bool, text string) {
			problems = append(problems, FeedProblem{i, missing, fmt.Sprintf("spec.feeds[%d] (%s) %s", i, DescribeFeed(feed), text)})
		}
		matcher, err := NewMatcher(&feed)
		if err != nil {
			report(false, "is invalid: "+err.Error())
			continue
		}
		found := c.Find(matcher)
		if len(found) == 0 {
			report(true, "matches no "+Noun(feed)+"; "+c.Advice(feed))
		}
		if text := ambiguity(feed, found); text != "" {
			report(false, text)
		}
		picked = append(picked, found...)
	}
	slices.SortFunc(picked, compareTemplates)
	return slices.CompactFunc(picked, func(a, b *Template) bool { return a.Ref == b.Ref }), problems
}

func ambiguity(feed appsapi.Feed, found []*Template) string {
	var namespaces []string
	for i, t := range found {
		if i > 0 && found[i-1].Ref == t.Ref && found[i-1].Digest != t.Digest {
			return fmt.Sprintf("finds %s twice, in %s and %s; delete one", t.Ref, found[i-1].Source, t.Source)
		}
		if t.Ref.Namespace != "" && !slices.Contains(namespaces, t.Ref.Namespace) {
			namespaces = append(namespaces, t.Ref.Namespace)
		}
	}
	if feed.Name != "" && len(namespaces) > 1 {
		return fmt.Sprintf("finds its name in namespaces %s; give the feed a namespace", strings.Join(namespaces, ", "))
	}
	return ""
}

// Advice says what to do about a feed that matches nothing, naming a near miss if there is one.
func (c *Catalog) Advice(feed appsapi.Feed) string {
	for _, t := range c.byName[feed.Name] {
		if feed.Kind == appsapi.AnyKind || spelling.Nearest(feed.Kind, []string{t.Ref.Kind}) != "" {
			return fmt.Sprintf("did you mean %v %s?", t.Object["apiVersion"], t.Ref)
		}
	}
	return "store one with 'atoll apply', or correct the feed"
}
