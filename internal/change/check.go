package change

import (
	"errors"
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/preview"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/workload"
)

// checker refuses what a change would break, and only warns of what was broken before.
type checker struct {
	Facts
	before, after  *world
	own, templates map[appsapi.ObjectRef]*Step
	opened         map[*fleet.Template]*fleet.Template

	errors   []error
	warnings []string
	said     map[string]bool
	idle     []error
}

func newChecker(facts Facts, before, after *world) *checker {
	c := &checker{
		Facts: facts, before: before, after: after, own: map[appsapi.ObjectRef]*Step{}, templates: map[appsapi.ObjectRef]*Step{},
		opened: map[*fleet.Template]*fleet.Template{}, said: map[string]bool{},
	}
	for _, step := range facts.Steps {
		if step.Own {
			c.own[step.Ref] = step
		} else {
			c.templates[step.Ref] = step
		}
	}
	return c
}

func (c *checker) report(refuse bool, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	switch {
	case c.said[text]:
	case !refuse || c.Input.Force:
		c.warnings = append(c.warnings, text)
	case c.Input.Mode == Delete:
		c.errors = append(c.errors, errors.New(text+"; --force deletes all the same"))
	default:
		c.errors = append(c.errors, errors.New(text))
	}
	c.said[text] = true
}

// reportIdle warns of an override that can have no effect.
func (c *checker) reportIdle(format string, args ...any) {
	c.report(false, format, args...)
	c.idle = append(c.idle, fmt.Errorf(format, args...))
}

func (c *checker) stepOf(template *fleet.Template) *Step {
	if template.Chart != nil {
		return c.own[template.Ref]
	}
	return c.templates[template.Ref]
}

func (c *checker) changes(ref appsapi.ObjectRef) bool {
	return c.own[ref] != nil && c.own[ref].Changes()
}

// checkInput looks at the input's objects, whichever Subscriptions they reach.
func (c *checker) checkInput() {
	if c.Input.Mode == Delete {
		c.checkDeletions()
		return
	}
	namespaces := map[string]bool{}
	members := map[appsapi.ObjectRef]bool{}
	for _, cluster := range c.after.Clusters {
		namespaces[cluster.Namespace], members[clusterObject(cluster)] = true, true
	}
	for _, step := range c.Steps {
		if step.Own && step.Ref.Kind == clustersapi.KindManagedCluster && !members[step.Ref] {
			c.report(step.Verb == Created, "%s: its name or namespace belongs to another cluster; give each cluster its own", step.Item)
		}
		if step.Template != nil {
			for _, slip := range workload.Slips(step.Ref, step.Template.Object) {
				c.report(false, "%s: %s", step.Item, slip.Message)
			}
		}
	}
	c.noteMisplaced()
	c.noteRequests()
	for _, override := range c.after.overrides {
		step := c.own[overrideObject(override.OverrideID)]
		if step == nil {
			continue
		}
		if err := checkOverride(override); err != nil {
			c.errors = append(c.errors, err)
			continue
		}
		for _, text := range override.Warnings() {
			c.report(false, "%s: %s", step.Item, text)
		}
		if override.Kind == appsapi.KindLocalization && !namespaces[override.Namespace] {
			c.reportIdle("%s: namespace %s is no cluster's yet; %s", step.Item, override.Namespace, c.namespaceAdvice(override.Namespace))
		}
		if feed := override.Spec.Feed; feed == nil {
			c.reportIdle("%s: it has no feed, so it matches nothing; give spec.feed", step.Item)
		} else if !c.after.matchesAny(override) {
			c.reportIdle("%s: its feed (%s) matches no %s; %s", step.Item, fleet.DescribeFeed(*feed), fleet.Noun(*feed), c.after.catalog.Advice(*feed))
		}
	}
}

// CheckOverrides returns what is wrong with overrides, whatever a hub holds.
func CheckOverrides(overrides []fleet.Override) error {
	var problems []error
	for _, override := range overrides {
		problems = append(problems, checkOverride(render.Compile(override)))
	}
	return errors.Join(problems...)
}

func checkOverride(override *render.Override) error {
	var problems []error
	for _, problem := range override.Problems() {
		problems = append(problems, fmt.Errorf("%s: %w", override.Describe(), problem))
	}
	return errors.Join(problems...)
}

func (c *checker) checkDeletions() {
	for _, sub := range c.after.Subscriptions {
		if sub.DeletionTimestamp != nil {
			continue
		}
		var named []*Step
		for _, feed := range sub.Spec.Feeds {
			matcher, _ := fleet.NewMatcher(&feed) // an invalid one matches nothing
			if feed.Name == "" {
				continue
			}
			for _, template := range c.before.catalog.Find(matcher) {
				// Deleting one of several that share a name is how an ambiguous feed is cured.
				if step := c.stepOf(template); step != nil && len(c.after.catalog.Find(matcher)) == 0 && !slices.Contains(named, step) {
					named = append(named, step)
				}
			}
		}
		if len(named) > 0 {
			ref := fleet.RefTo(sub)
			c.report(true, "%s: Subscription %s names it%s in spec.feeds, and would stop delivering; take %s out of the feeds first, or remove the whole application with %s",
				named[0].Item, ref, moreTemplates(len(named)-1), pronoun(len(named)), release.Command("delete sub", ref))
		}
	}
	for _, step := range c.Steps {
		if step.Own && step.Changes() && step.Ref.Kind == clustersapi.KindManagedCluster {
			c.report(false, "the workloads in cluster %s keep running, unmanaged; 'atoll leave' is the orderly way to remove a cluster", step.Ref.Name)
		}
	}
}

func (c *checker) checkSubscription(ref appsapi.SubscriptionRef) {
	was, is := c.before.subjects[ref], c.after.subjects[ref]
	name := "Subscription " + ref.String()
	if step := c.own[SubscriptionObject(ref)]; step != nil {
		name = step.String()
	}
	changed := c.changes(SubscriptionObject(ref))
	if is.invalid != nil {
		c.report(changed, "%s: %v", name, is.invalid)
		return
	}
	if len(is.selected()) == 0 && c.own[SubscriptionObject(ref)] != nil {
		c.report(false, "%s: it selects no cluster yet; 'atoll clusters' shows their labels", name)
	}
	for _, message := range preview.EmptyStages(is.Spec.Rollout, is.selected()) {
		c.report(false, "%s: %s", name, message)
	}
	for _, problem := range is.problems {
		old := was != nil && !changed && slices.ContainsFunc(was.problems, func(p fleet.FeedProblem) bool { return p.Index == problem.Index && !p.Missing })
		c.report(!problem.Missing && !old, "%s: %s", name, problem.Message)
	}
	if was != nil && len(is.problems) == 0 {
		c.noteDropped(name, was, is)
	}
	if err := c.checkDividing(name, is); err != nil {
		c.report(false, "%s: its dividing was not checked: %v", name, err)
	}
	c.noteRivals(is)
	c.noteStrayHubObjects(name, is)
	if err := c.checkRendering(name, was, is); err != nil {
		c.report(false, "%s: its rendering was not checked: %v", name, err)
	}
}

func moreTemplates(n int) string {
	if n == 0 {
		return ""
	}
	return " and " + phrase.Count(n, "more template")
}

func pronoun(n int) string {
	if n == 1 {
		return "it"
	}
	return "them"
}
