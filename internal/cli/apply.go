package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/load"
	"github.com/atoll-fleet/atoll/internal/store"
)

// applyFlags are what apply and subscribe share.
type applyFlags struct {
	input      inputFlags
	write      writeFlags
	output     outputFlag
	asTemplate bool
}

func (f *applyFlags) addTo(cmd *cobra.Command) {
	f.input.addTo(cmd)
	f.write.addTo(cmd)
	f.output.addTo(cmd)
	cmd.Flags().BoolVar(&f.asTemplate, "as-template", false, "store Atoll's kinds as templates too, for members that are hubs")
}

func newApplyCommand(a *app) *cobra.Command {
	var flags applyFlags
	cmd := &cobra.Command{
		Use:   "apply (-f FILE | -k FOLDER)...",
		Short: "Store templates, Subscriptions and overrides on the hub, as one change",
		Long: `Atoll's kinds are applied as they are. Every other object is stored as a template, which never runs on the hub.

All input is checked, and rendered for the clusters that it reaches, before any is written. No cluster gets
a part of the change: if the command is interrupted, the Subscriptions that it touched wait until it is run again.`,
		Example: `  # Apply a folder, and wait until every cluster is healthy.
  atoll apply -f app/ --wait

  # Store a Helm chart's folder or archive, for a HelmChart that says "repo: local://".
  atoll apply -f app/ -f charts/shop

  # Check it against the hub.
  atoll apply -f app/ --dry-run

  # Print what would be stored, for Git. This needs no hub.
  atoll apply -k overlays/production --dry-run -o yaml`,
		GroupID: groupDistribute,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.apply(cmd, args, &flags, func(_ *change.Hub, items []change.Item) ([]change.Item, error) { return items, nil })
		},
	}
	flags.addTo(cmd)
	return cmd
}

// completion adds to an input. The hub is nil when none is read.
type completion func(*change.Hub, []change.Item) ([]change.Item, error)

// apply loads the input, lets complete add to it, and writes or prints the result.
func (a *app) apply(cmd *cobra.Command, args []string, flags *applyFlags, complete completion) error {
	if flags.output.structured() {
		return a.export(flags, complete)
	}
	ctx := cmd.Context()
	hub, stored, set, err := a.loadForHub(ctx, &flags.input, flags.asTemplate)
	if err != nil {
		return err
	}
	a.warnOfFirst(set.Warnings, flags.write.allWarnings, "--all-warnings")
	items, err := complete(stored, itemsOf(set))
	if err != nil {
		return err
	}
	prepared, err := store.Prepare(ctx, hub, stored, change.Input{
		Mode: change.Apply, Items: items, Source: describeCommand(cmd, args, &flags.input), Stock: a.stocker(ctx, hub, flags.write.dryRun, set),
	})
	if err != nil {
		return err
	}
	return a.commitAndWait(ctx, hub, prepared, &flags.write)
}

// loadForHub reads the input, whose custom kinds the hub's templates may define. Faults in the input come before those of the connection.
func (a *app) loadForHub(ctx context.Context, input *inputFlags, asTemplate bool) (client.WithWatch, *change.Hub, *load.Set, error) {
	options := load.Options{AsTemplate: asTemplate}
	if !input.given() {
		_, err := a.loadWith(input, options)
		return nil, nil, nil, err
	}
	hub, stored, unreadable := a.readHub(ctx)
	if unreadable == nil {
		options.CRDs = store.OpenCRDs(ctx, hub, stored)
	}
	set, err := a.loadWith(input, options)
	if err != nil {
		return nil, nil, nil, err
	}
	return hub, stored, set, unreadable
}

func (a *app) readHub(ctx context.Context) (client.WithWatch, *change.Hub, error) {
	hub, err := a.hubClient()
	if err != nil {
		return nil, nil, err
	}
	stored, err := store.Read(ctx, hub)
	if err != nil {
		return nil, nil, fmt.Errorf("read the hub: %w", err)
	}
	return hub, stored, nil
}

func (a *app) export(flags *applyFlags, complete completion) error {
	if !flags.write.dryRun {
		return usagef("-o prints what would be stored, so it needs --dry-run")
	}
	set, err := a.loadWith(&flags.input, load.Options{AsTemplate: flags.asTemplate})
	if err != nil {
		return err
	}
	a.warnOfFirst(set.Warnings, flags.write.allWarnings, "--all-warnings")
	if err := change.CheckOverrides(set.State().Overrides); err != nil {
		return err
	}
	items, err := complete(nil, itemsOf(set))
	if err != nil {
		return err
	}
	objects, err := change.Export(items)
	if err != nil {
		return err
	}
	return printObjects(a.out, flags.output.format, objects)
}
