package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/diff"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/load"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/progress"
	"github.com/atoll-fleet/atoll/internal/spelling"
	"github.com/atoll-fleet/atoll/internal/store"
)

// errDiffers makes the exit status 1, and is not printed.
var errDiffers = errors.New("there are differences")

type diffOptions struct {
	input, from inputFlags
	output      outputFlag
	clusters    []string
	asTemplate  bool
	all         bool
	// only is the Subscription that was named, if any.
	only *appsapi.SubscriptionRef
}

func newDiffCommand(a *app) *cobra.Command {
	var o diffOptions
	cmd := &cobra.Command{
		Use:     "diff [SUBSCRIPTION] [-f FILE]... [--from FILE]...",
		GroupID: groupPreview,
		Short:   "Show which clusters would change, how, and when",
		Long: `Show which clusters would change, how, and when. Nothing is written, and Secrets' values are masked.

With -f or -k it shows what members would receive if the files were applied, and without, what is pending
on the hub. With --from it compares two sets of files, and needs no hub.

The exit status is 0 without differences, 1 with differences, and 2 on failure.`,
		Example: `  # What applying a folder would do
  atoll diff -f app/

  # What waits for a sync, a stage or a resume
  atoll diff shop

  # A comment for a pull request
  atoll diff -R --from base/fleet/ -f fleet/ -o markdown`,
		Args:              arguments(0, 1, "name at most one Subscription; each file or folder needs its own -f or --from"),
		ValidArgsFunction: completingFirst(a.subscriptionNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.check(cmd); err != nil {
				return err
			}
			if len(args) == 1 {
				o.only = new(a.subscriptionRef(args[0]))
			}
			return a.diff(cmd, args, &o)
		},
	}
	o.input.addTo(cmd)
	o.output.addTo(cmd, formatJSON, formatYAML, formatMarkdown)
	a.charts.addTo(cmd)
	addAllFlag(cmd, &o.all, "group, failure and warning")
	flags := cmd.Flags()
	flags.StringArrayVar(&o.from.paths, "from", nil, "compare with this earlier file or folder, and not with the hub (repeatable)")
	flags.StringVar(&o.from.kustomize, "from-kustomize", "", "like --from, for a folder with a kustomization to build")
	flags.StringSliceVar(&o.clusters, "cluster", nil, "show only this cluster (repeatable)")
	flags.BoolVar(&o.asTemplate, "as-template", false, "take Atoll's kinds for templates too, as 'atoll apply --as-template' does")
	return cmd
}

func (o *diffOptions) check(cmd *cobra.Command) error {
	switch flags := cmd.Flags(); {
	case flags.Changed("cluster") && len(o.clusters) == 0:
		return usagef("--cluster needs a name; leave it out for all clusters")
	case flags.Changed("from-kustomize") && o.from.kustomize == "", flags.Changed("kustomize") && o.input.kustomize == "":
		return usagef("-k and --from-kustomize need a folder")
	case o.from.given() && !o.input.given():
		return usagef("--from names the earlier files; name the later ones with -f or -k")
	case slices.Contains(o.from.paths, "-") && slices.Contains(o.input.paths, "-"):
		return usagef("only one of --from and -f can read standard input")
	}
	for _, name := range o.clusters {
		if err := checkClusterFlag(name); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) diff(cmd *cobra.Command, args []string, o *diffOptions) (err error) {
	defer collectLessOften()()
	var report *diff.Report
	if o.from.given() {
		report, err = a.diffFiles(cmd.Context(), o)
	} else {
		report, err = a.diffHub(cmd, args, o)
	}
	if err != nil {
		return err
	}
	a.warnOfFirst(report.Warnings, o.all, "--all")
	switch o.output.format {
	case formatJSON, formatYAML:
		err = o.output.print(a.out, report)
	case formatMarkdown:
		err = printDiffMarkdown(a.out, report)
	default:
		err = printDiff(a.out, report, a.colored(a.out), o.all)
	}
	switch {
	case err != nil:
		return err
	case len(report.Failures) > 0:
		return fmt.Errorf("%s cannot get what is written: %s", phrase.Count(failingClusters(report), "cluster"), report.Failures[0].Message)
	case len(report.Groups) > 0:
		return errDiffers
	}
	return nil
}

// narrowing checks that the named Subscription is among those given. Without one, the report is about those that shows picks.
func (o *diffOptions) narrowing(subs []*appsapi.Subscription, shows func(appsapi.SubscriptionRef) bool) (diff.Options, error) {
	options := diff.Options{Clusters: o.clusters, Shows: shows, Now: time.Now()}
	if o.only == nil {
		return options, nil
	}
	options.Shows = func(ref appsapi.SubscriptionRef) bool { return ref == *o.only }
	var names []string
	for _, sub := range subs {
		if names = append(names, fleet.RefTo(sub).String()); options.Shows(fleet.RefTo(sub)) {
			return options, nil
		}
	}
	advice := "name it as NAMESPACE/NAME, and give each file or folder its own -f"
	if i := slices.IndexFunc(subs, func(sub *appsapi.Subscription) bool { return sub.Name == o.only.Name }); i >= 0 {
		advice = "did you mean " + names[i] + "?"
	}
	return options, fmt.Errorf("there is no Subscription %s; %s", o.only, spelling.Advice(o.only.String(), names, advice))
}

func (a *app) diffFiles(ctx context.Context, o *diffOptions) (*diff.Report, error) {
	o.from.recursive = o.input.recursive
	earlier, err := a.loadWith(&o.from, load.Options{AsTemplate: o.asTemplate})
	if err != nil {
		return nil, fmt.Errorf("in the earlier files: %w", err)
	}
	later, err := a.loadWith(&o.input, load.Options{AsTemplate: o.asTemplate})
	if err != nil {
		return nil, err
	}
	from, to := earlier.State(), later.State()
	if len(to.Clusters) == 0 && (len(o.clusters) == 0 || len(from.Clusters) > 0) {
		return nil, errors.New("the input has no cluster to compare; give both --from and -f the ManagedClusters, which need only metadata.name, or neither and pass --cluster NAME")
	}
	for _, name := range o.clusters {
		a.noteStandIn(fleet.State{Clusters: slices.Concat(from.Clusters, to.Clusters)}, name)
	}
	options, err := o.narrowing(slices.Concat(from.Subscriptions, to.Subscriptions), nil)
	if err != nil {
		return nil, err
	}
	charts := a.newShelf(ctx, nil, later, earlier)
	charts.Stock(ctx, from, standIns(from, o.clusters...)...)
	charts.Stock(ctx, to, standIns(to, o.clusters...)...)
	task := progress.Begin(ctx, "Comparing")
	options.Progress = task.Set
	report, err := diff.Files(from, to, options)
	task.End()
	if err != nil {
		return nil, err
	}
	report.Warnings = append(report.Warnings, later.Warnings...)
	return report, nil
}

// hubView is a hub as it is, or as it would be with the input applied.
type hubView struct {
	hub      client.Reader
	stored   *change.Hub
	state    fleet.State
	shows    func(appsapi.SubscriptionRef) bool
	warnings []string
}

func (a *app) viewAsItIs(ctx context.Context) (*hubView, error) {
	hub, err := a.hubClient()
	if err != nil {
		return nil, err
	}
	stored, state, err := store.ReadToShow(ctx, hub)
	if err != nil {
		return nil, fmt.Errorf("read the hub: %w", err)
	}
	a.newShelf(ctx, hub).Stock(ctx, state)
	shows := func(ref appsapi.SubscriptionRef) bool { return a.namespace == "" || ref.Namespace == a.namespace }
	return &hubView{hub: hub, stored: stored, state: state, shows: shows}, nil
}

func (a *app) viewIfApplied(cmd *cobra.Command, args []string, o *diffOptions) (*hubView, error) {
	hub, stored, set, err := a.loadForHub(cmd.Context(), &o.input, o.asTemplate)
	if err != nil {
		return nil, err
	}
	prepared, err := store.Prepare(cmd.Context(), hub, stored, change.Input{
		Mode: change.Apply, Items: itemsOf(set), Source: describeCommand(cmd, args, &o.input), Stock: a.stocker(cmd.Context(), hub, true, set),
	})
	if err != nil {
		a.warnOfFirst(set.Warnings, o.all, "--all")
		return nil, err
	}
	shows := func(ref appsapi.SubscriptionRef) bool { return slices.Contains(prepared.Concerned, ref) }
	return &hubView{hub, stored, prepared.After(), shows, slices.Concat(set.Warnings, prepared.Warnings)}, nil
}

// openTemplates reads the templates that are stored in Secrets. One that the user may not read is
// an error only if a Subscription that is shown has it, since the others seldom need more than its head.
func (v *hubView) openTemplates(ctx context.Context, shows func(appsapi.SubscriptionRef) bool) error {
	catalog, shown := fleet.NewCatalog(v.state.Templates), map[appsapi.ObjectRef]bool{}
	for _, sub := range v.state.Subscriptions {
		if shows(fleet.RefTo(sub)) {
			templates, _ := catalog.Resolve(sub.Spec.Feeds)
			for _, template := range templates {
				shown[template.Ref] = true
			}
		}
	}
	return store.OpenHeads(ctx, v.hub, v.stored, v.state.Templates, func(ref appsapi.ObjectRef) bool { return shown[ref] })
}

func (a *app) diffHub(cmd *cobra.Command, args []string, o *diffOptions) (_ *diff.Report, err error) {
	ctx := cmd.Context()
	var view *hubView
	if o.input.given() {
		view, err = a.viewIfApplied(cmd, args, o)
	} else {
		view, err = a.viewAsItIs(ctx)
	}
	if err != nil {
		return nil, err
	}
	state := view.state
	for _, name := range o.clusters {
		if _, err := clusterNamed(state, name); err != nil {
			return nil, err
		}
	}
	options, err := o.narrowing(state.Subscriptions, view.shows)
	if err != nil {
		return nil, err
	}
	if err := view.openTemplates(ctx, options.Shows); err != nil {
		return nil, err
	}
	records, err := readAllRecords(ctx, view.hub, state.Subscriptions)
	if err != nil {
		return nil, err
	}
	task := progress.Begin(ctx, "Comparing")
	options.Progress = task.Set
	report, err := diff.Hub(state, records, store.Unpacker(ctx, view.hub), options)
	task.End()
	if err != nil {
		return nil, err
	}
	report.Warnings = append(report.Warnings, view.warnings...)
	a.noteSimulated(slices.DeleteFunc(state.Clusters, func(c fleet.Cluster) bool { return len(o.clusters) > 0 && !slices.Contains(o.clusters, c.Name) })...)
	return report, nil
}
