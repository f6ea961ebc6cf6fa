package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/store"
)

// deletion is one run of delete.
type deletion struct {
	*app
	input                      inputFlags
	query                      queryFlags
	write                      writeFlags
	all, force, ignoreNotFound bool

	hub     client.WithWatch
	stored  *change.Hub
	items   []change.Item
	missing []error
}

func newDeleteCommand(a *app) *cobra.Command {
	d := &deletion{app: a}
	cmd := &cobra.Command{
		Use:   "delete (KIND NAME... | KIND/NAME... | KIND (-l SELECTOR | --all) | -f FILE)",
		Short: "Delete templates and Atoll's kinds, as one change",
		Long: `Deleting a Subscription removes its objects from the clusters, and waits until they confirm it.
A template that a feed names is refused, unless that Subscription is deleted with it or --force is given.`,
		Example: `  # Undo an apply.
  atoll delete -f app/

  atoll delete sub shop -n shop --wait=false
  atoll delete loc scale -n clusternet-cluster-01`,
		GroupID:           groupDistribute,
		ValidArgsFunction: a.completeObjects(objectArguments{many: true}),
		RunE:              d.run,
	}
	d.input.addTo(cmd)
	d.query.addSelectorsTo(cmd)
	d.write.dryRun.addTo(cmd)
	cmd.Flags().BoolVar(&d.write.wait.enabled, "wait", true, "wait until deleted Subscriptions are removed from their clusters")
	cmd.Flags().DurationVar(&d.write.wait.timeout, "timeout", 5*time.Minute, "how long to wait; 0 is for ever")
	cmd.Flags().BoolVar(&d.all, "all", false, "delete every object of the kind in the namespace")
	cmd.Flags().BoolVar(&d.force, "force", false, "delete even what a feed names, or what another override needs")
	cmd.Flags().BoolVar(&d.ignoreNotFound, "ignore-not-found", false, "do not fail for an object that is already gone")
	return cmd
}

func (d *deletion) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	find := d.findArguments
	if d.input.given() {
		find = d.findFiles
	}
	if err := find(ctx, args); err != nil {
		return err
	}
	prepared, err := store.Prepare(ctx, d.hub, d.stored, change.Input{
		Mode: change.Delete, Items: d.items, Source: describeCommand(cmd, args, &d.input), Force: d.force, Stock: d.stocker(ctx, d.hub, false),
	})
	if err != nil {
		return err
	}
	if err := d.commit(ctx, prepared, &d.write); err != nil {
		return err
	}
	var deleted []*change.Step
	for _, step := range prepared.Steps {
		if !step.Changes() {
			d.missing = append(d.missing, fmt.Errorf("%s is not on the hub", step.Item))
		} else if step.IsSubscription() {
			deleted = append(deleted, step)
		}
	}
	if d.ignoreNotFound || prepared.Finishes {
		d.missing = nil
	}
	if d.write.wait.enabled && !bool(d.write.dryRun) {
		err = store.AwaitDeletion(ctx, d.hub, deleted, d.write.wait.timeout, func(text string) { fmt.Fprintln(d.errOut, printable(text)) })
	}
	return errors.Join(append(d.missing, err)...)
}

func (d *deletion) findFiles(ctx context.Context, args []string) error {
	if len(args) > 0 || d.query.selector != "" || d.all || d.query.allNamespaces {
		return usagef("-f and -k name the objects, so give no kind, name, --selector, --all or --all-namespaces with them")
	}
	hub, stored, set, err := d.loadForHub(ctx, &d.input, d.query.asTemplate)
	if err != nil {
		return err
	}
	d.hub, d.stored = hub, stored
	for _, item := range itemsOf(set) {
		d.items = append(d.items, change.Item{Ref: item.Ref, Source: item.Source, Own: item.Own})
	}
	return nil
}

func (d *deletion) findArguments(ctx context.Context, args []string) error {
	queries, err := d.queries(args, &d.query)
	if err != nil {
		return err
	}
	if named, many := queries[0].Name != "", d.all || !queries[0].Labels.Empty(); named == many {
		return usagef("give either names, or one of --selector and --all")
	} else if named && d.query.allNamespaces {
		return usagef("a name is looked up in one namespace; use -n instead of --all-namespaces")
	}
	if d.hub, d.stored, err = d.readHub(ctx); err != nil {
		return err
	}
	seen := map[change.Item]bool{}
	for _, q := range queries {
		found, err := store.Select(ctx, d.hub, d.stored, q)
		switch {
		case err != nil:
			return err
		case len(found) == 0 && q.Name != "":
			d.missing = append(d.missing, errors.New(store.Nothing(ctx, d.hub, d.stored, q)))
		case len(found) == 0:
			d.warnf("%s", store.Nothing(ctx, d.hub, d.stored, q))
		}
		for _, f := range found {
			item := change.Item{Ref: f.Ref, Own: f.Object != nil}
			// Deleting a Manifest is deleting its template, unless a twin holds that as well.
			if held, holds := d.stored.HeldBy(f.Ref.Name); item.Own && f.Ref.Kind == appsapi.KindManifest &&
				f.Ref.Namespace == appsapi.TemplateNamespace && holds && len(d.stored.Holders[held]) == 1 {
				item = change.Item{Ref: held}
			} else if item.Own {
				d.stored.Objects[f.Ref] = f.Object // a reading of the hub leaves out what the hub writes
			}
			if !seen[item] {
				d.items, seen[item] = append(d.items, item), true
			}
		}
	}
	return nil
}
