package diff

import (
	"cmp"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/render"
)

// maxCompared bounds memory in a fleet where no two clusters are alike.
const maxCompared = 4096

// comparison follows each cluster's course through all Subscriptions.
type comparison struct {
	outlooks []*outlook
	compared map[[2]*render.Object][]hunk
	report   *Report
	// givers holds, for each object asked about, the outlooks that may have to do with it.
	givers map[appsapi.ObjectRef][]*outlook
	// advance is called for each cluster of each Subscription.
	advance func()
}

func compare(w *world, outlooks []*outlook, options Options) (*Report, error) {
	slices.SortFunc(outlooks, func(a, b *outlook) int { return cmp.Compare(a.name(), b.name()) })
	for _, o := range outlooks {
		templates, _ := w.catalog.Resolve(o.sub.Spec.Feeds)
		for _, t := range templates {
			o.know([]appsapi.ObjectRef{t.Ref})
		}
	}
	var clusters []string
	for _, cluster := range w.Clusters {
		if options.showsCluster(cluster.Name) {
			clusters = append(clusters, cluster.Name)
		}
	}
	report := &Report{Total: len(clusters), Groups: []Group{}, Failures: []Failure{}, Warnings: []string{}}
	c := &comparison{outlooks: outlooks, compared: map[[2]*render.Object][]hunk{}, report: report, givers: map[appsapi.ObjectRef][]*outlook{}}
	shown := slices.DeleteFunc(slices.Clone(outlooks), func(o *outlook) bool { return options.Shows != nil && !options.Shows(fleet.RefTo(o.sub)) })
	done := 0
	c.advance = func() {
		done++
		if options.Progress != nil {
			options.Progress(done, len(shown)*len(clusters))
		}
	}
	for _, o := range shown {
		if err := c.follow(o, clusters); err != nil {
			return nil, err
		}
	}
	affected := map[string]bool{}
	for _, group := range report.Groups {
		for _, name := range group.Clusters {
			affected[name] = true
		}
	}
	report.Affected = len(affected)
	return report, nil
}

// follow adds one Subscription to the report.
func (c *comparison) follow(o *outlook, clusters []string) error {
	found, failures := newTally(clusters), map[string]int{}
	for i, cluster := range clusters {
		c.advance()
		course, err := o.courseOf(cluster)
		if err != nil {
			return err
		}
		if message := course.failure; message != "" {
			if _, seen := failures[message]; !seen {
				failures[message] = len(c.report.Failures)
				c.report.Failures = append(c.report.Failures, Failure{Subscription: o.name(), Message: message})
			}
			failure := &c.report.Failures[failures[message]]
			failure.Clusters = append(failure.Clusters, cluster)
		}
		v := &visit{comparison: c, own: o, cluster: cluster, index: i, found: found}
		for _, m := range course.moves {
			v.move(course.has, m)
			course.has = m.objects
		}
		if v.err != nil {
			return v.err
		}
	}
	groups := found.groups()
	if len(groups) > 0 && o.undecided() {
		c.report.Warnings = append(c.report.Warnings, "Subscription "+o.name()+
			" divides its replicas by room, so its clusters and their shares are the scheduler's choice; 'atoll plan --fleet' shows them")
	}
	for _, group := range groups {
		group.Subscription, group.Stages = o.name(), o.stagesOf(group)
		c.report.Groups = append(c.report.Groups, group)
	}
	return nil
}

func (o *outlook) stagesOf(group Group) []Stage {
	if group.When != Staged && group.When != Stopped {
		return nil
	}
	members := map[string][]string{}
	for _, cluster := range group.Clusters {
		name := o.steps[cluster].Stage
		members[name] = append(members[name], cluster)
	}
	var stages []Stage
	for _, stage := range append(slices.Clip(o.sub.Spec.Rollout.Stages), appsapi.Stage{Name: appsapi.RestStage}) {
		if clusters := members[stage.Name]; clusters != nil {
			stages = append(stages, Stage{stage.Name, clusters})
		}
	}
	return stages
}

// visit is one Subscription in one cluster.
type visit struct {
	*comparison
	own     *outlook
	cluster string
	index   int
	found   *tally
	others  map[*outlook]course
	err     error
}

func (v *visit) move(has objects, m move) {
	if slices.Equal(has, m.objects) {
		return
	}
	rest := has
	for _, object := range m.objects {
		for len(rest) > 0 && rest[0].Ref != object.Ref && fleet.CompareRefs(rest[0].Ref, object.Ref) < 0 {
			v.leave(rest[0], m)
			rest = rest[1:]
		}
		if len(rest) > 0 && rest[0].Ref == object.Ref {
			v.update(rest[0], object, m.when)
			rest = rest[1:]
		} else {
			v.arrive(object, m.when)
		}
	}
	for _, object := range rest {
		v.leave(object, m)
	}
}

func (v *visit) update(before, after *render.Object, when When) {
	if before == after || same(before.Content, after.Content) {
		return
	}
	pair := [2]*render.Object{before, after}
	hunks, known := v.compared[pair]
	if !known {
		if len(v.compared) == maxCompared {
			clear(v.compared)
		}
		hunks = hunksOf(masked(before.Content, after.Content))
		v.compared[pair] = hunks
	}
	for _, h := range hunks {
		v.found.add(difference{when: when, ref: after.Ref, action: Update, hunk: h}, v.index)
	}
}

func (v *visit) arrive(object *render.Object, when When) {
	for _, other := range v.giversOf(object.Ref) {
		if there := v.courseUnder(other).has.find(object.Ref); there != nil {
			v.update(there, object, when)
			return
		}
	}
	v.found.create(when, object, v.index)
}

func (v *visit) leave(object *render.Object, m move) {
	d := difference{when: m.when, ref: object.Ref, action: Delete, reason: v.whyKept(object, m)}
	if d.reason != "" {
		d.action = Keep
	}
	v.found.add(d, v.index)
}

func (v *visit) whyKept(object *render.Object, m move) string {
	for _, other := range v.giversOf(object.Ref) {
		if v.courseUnder(other).gives(object.Ref, m.when) {
			if other.name() == "" {
				return "the files still give it"
			}
			return "Subscription " + other.name() + " still gives it"
		}
	}
	annotations, _ := mapAt(object.Content, "metadata")["annotations"].(map[string]any)
	prune, _ := annotations[appsapi.AnnotationPrune].(string)
	switch byHelm := whyHelmKeeps(object, m.objects); {
	case m.preserves:
		return "the Subscription has preserveOnDeletion"
	case byHelm != "":
		return byHelm
	case plan.Protected(object.Ref):
		return "the cluster itself needs it"
	case !plan.Spared(object.Ref, prune):
		return ""
	case prune != "":
		return "it has the annotation " + appsapi.AnnotationPrune
	}
	return "a " + object.Ref.Kind + " is deleted only with the annotation " + appsapi.AnnotationPrune + ": \"true\""
}

func (c *comparison) giversOf(ref appsapi.ObjectRef) []*outlook {
	givers, asked := c.givers[ref]
	if !asked {
		for _, o := range c.outlooks {
			if o.known[ref] || o.hasCharts {
				givers = append(givers, o)
			}
		}
		c.givers[ref] = givers
	}
	return givers
}

// courseUnder returns the cluster's course under another Subscription.
func (v *visit) courseUnder(other *outlook) course {
	if other == v.own {
		return course{}
	}
	c, known := v.others[other]
	if !known {
		var err error
		if c, err = other.courseOf(v.cluster); err != nil {
			v.err = err
		}
		if v.others == nil {
			v.others = map[*outlook]course{}
		}
		v.others[other] = c
	}
	return c
}
