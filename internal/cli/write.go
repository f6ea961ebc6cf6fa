package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/load"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
)

// writeFlags are those of every command that changes templates or Atoll's kinds.
type writeFlags struct {
	dryRun      dryRunFlag
	wait        waitFlags
	allWarnings bool
}

func (f *writeFlags) addTo(cmd *cobra.Command) {
	f.dryRun.addTo(cmd)
	f.wait.addTo(cmd)
	cmd.Flags().BoolVar(&f.allWarnings, "all-warnings", false, "show every warning, however many there are")
}

// dryRunFlag is a switch that also takes the values that kubectl's users are in the habit of giving.
type dryRunFlag bool

func (d *dryRunFlag) addTo(cmd *cobra.Command) {
	cmd.Flags().VarPF(d, "dry-run", "", "say what would happen, and change nothing").NoOptDefVal = "true"
}

func (d *dryRunFlag) String() string   { return fmt.Sprint(bool(*d)) }
func (d *dryRunFlag) Type() string     { return "bool" }
func (d *dryRunFlag) IsBoolFlag() bool { return true }

func (d *dryRunFlag) Set(value string) error {
	switch value {
	case "true", "client", "server":
		*d = true
	case "false", "none":
		*d = false
	default:
		return errors.New("the flag needs no value")
	}
	return nil
}

// itemsOf turns loaded objects into the items of a change.
func itemsOf(set *load.Set) []change.Item {
	items := make([]change.Item, len(set.Objects))
	for i, object := range set.Objects {
		items[i] = change.Item{Ref: object.Ref, Source: object.Source, Template: object.Template, ManifestName: object.ManifestName, StatedNamespace: object.StatedNamespace, Archive: object.Chart}
		if object.Template == nil {
			items[i].Own, items[i].Content = true, &unstructured.Unstructured{Object: object.Content}
		}
	}
	return items
}

// describeCommand names a command in the holds that it makes. It leaves out the flags that could hold secrets.
func describeCommand(cmd *cobra.Command, args []string, input *inputFlags) string {
	words := append([]string{cmd.Name()}, args...)
	for _, path := range input.paths {
		words = append(words, "-f", path)
	}
	if input.kustomize != "" {
		words = append(words, "-k", input.kustomize)
	}
	return strings.Join(words, " ")
}

func (a *app) warnAll(warnings []string) {
	for _, warning := range warnings {
		a.warnf("%s", warning)
	}
}

// commit writes a checked change, unless this is a dry run, and reports it.
func (a *app) commit(ctx context.Context, prepared *store.Change, flags *writeFlags) error {
	a.warnOfFirst(prepared.Warnings, flags.allWarnings, "--all-warnings")
	done, suffix := prepared.Steps, " (dry run)"
	var err error
	if !flags.dryRun {
		done, err = prepared.Commit(ctx)
		suffix = ""
	}
	for _, step := range done {
		if step.Verb != "" {
			fmt.Fprintln(a.out, printable(change.Outcome{Ref: step.Ref, Verb: step.Verb}.String())+asTemplateNote(step)+suffix)
		}
	}
	if err != nil {
		if len(prepared.Lift) > 0 {
			a.warnf("the change is unfinished, and no cluster gets a part of it: the Subscriptions that it holds wait until you run this command again")
		}
		return err
	}
	if prepared.Finishes && !bool(flags.dryRun) {
		fmt.Fprintln(a.out, "This completes a change that was interrupted.")
	}
	for _, timing := range prepared.Timings {
		for _, note := range timing.Notes {
			fmt.Fprintln(a.out, printable(note))
		}
		a.printLines(timing.Released, "Subscription %s also gets these overrides, which were pending:", timing.Subscription)
		a.printLines(timing.Pending, "Pending for Subscription %s, until its next change or %s:", timing.Subscription, release.Command("sync", timing.Subscription))
	}
	return nil
}

func (a *app) printLines(lines []string, heading string, args ...any) {
	if len(lines) > 0 {
		fmt.Fprintf(a.out, heading+"\n  %s\n", append(args, strings.Join(lines, "\n  "))...)
	}
}

// commitAndWait is commit, followed by --wait.
func (a *app) commitAndWait(ctx context.Context, hub client.WithWatch, prepared *store.Change, flags *writeFlags) error {
	if err := a.commit(ctx, prepared, flags); err != nil {
		return err
	}
	return a.awaitConcerned(ctx, hub, prepared, flags)
}

func (a *app) awaitConcerned(ctx context.Context, hub client.WithWatch, prepared *store.Change, flags *writeFlags) error {
	if !flags.wait.enabled || bool(flags.dryRun) {
		return nil
	}
	if prepared.Idle != nil {
		return fmt.Errorf("the change is stored, but --wait fails for overrides that reach no cluster:\n%w", prepared.Idle)
	}
	if len(prepared.Concerned) == 0 {
		a.warnf("no Subscription takes part in this change, so there is nothing to wait for")
		return nil
	}
	return flags.wait.run(ctx, a, hub, prepared.Concerned...)
}
