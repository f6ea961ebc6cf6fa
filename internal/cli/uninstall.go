package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/install"
	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/terminal"
)

type uninstallFlags struct {
	agent, keepData, dryRun, yes bool
	timeout                      time.Duration
}

func newUninstallCommand(a *app) *cobra.Command {
	var f uninstallFlags
	cmd := &cobra.Command{
		Use:   "uninstall [--agent] [--keep-data]",
		Short: "Remove the hub or the agent from a cluster; workloads keep running",
		Long: `Remove the hub from the kubeconfig's cluster, with all that it stores: Subscriptions, templates,
overrides and history. Every member leaves, as with 'atoll leave', and its workloads keep running.
With --agent, remove the agent and its credential from a member.

At a terminal it asks before it deletes a hub's data. If it is interrupted, run it again.`,
		Example: `  atoll uninstall --dry-run
  atoll uninstall --keep-data   # stop the hub; 'atoll install' takes up where it was
  atoll uninstall --agent --context east`,
		GroupID: groupRun,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkInstallNamespace(a); err != nil {
				return err
			}
			return a.uninstall(cmd.Context(), f)
		},
	}
	cmd.Flags().BoolVar(&f.agent, "agent", false, "remove the agent, and not the hub")
	cmd.Flags().BoolVar(&f.keepData, "keep-data", false, "remove only the pods and their rights; keep what the hub stores, or the agent's credential")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "say what would be deleted, and change nothing")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 2*time.Minute, "how long to wait for the objects of each kind to go; 0 is for ever")
	return cmd
}

func (a *app) uninstall(ctx context.Context, f uninstallFlags) error {
	cluster, err := a.hubClient()
	if err != nil {
		return err
	}
	component := componentFor(f.agent)
	removal, err := install.PlanRemoval(ctx, cluster, component, f.keepData)
	if err != nil {
		return err
	}
	planned, stored := removal.Outcomes(), describeData(removal.Data)
	if len(planned) == 0 && stored == "" {
		fmt.Fprintf(a.out, "This cluster has nothing of the %s to remove.\n", component)
		return nil
	}
	if stored != "" {
		fmt.Fprintf(a.out, "The hub's data goes with it: %s.\n", stored)
	}
	if f.dryRun {
		for _, outcome := range planned {
			fmt.Fprintln(a.out, outcome, "(dry run)")
		}
	} else {
		if stored != "" && !f.yes && !a.confirmAtTerminal(ctx, "Delete it for good?") {
			return errors.New("nothing was changed; --keep-data removes the hub and keeps its data")
		}
		err := removal.Run(ctx, cluster, f.timeout, install.Progress{
			Deleted: func(outcome change.Outcome) { fmt.Fprintln(a.out, outcome) },
			Left: func(name string, warnings []string) {
				fmt.Fprintf(a.out, "cluster %s left\n", name)
				for _, warning := range warnings {
					a.warnf("cluster %s: %s", name, warning)
				}
			},
		})
		if err != nil {
			return fmt.Errorf("the uninstallation is unfinished, so run it again: %w", err)
		}
	}
	a.printKept(f, removal)
	return nil
}

func describeData(data *install.Data) string {
	if data == nil {
		return ""
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(data.Counts)) {
		parts = append(parts, fmt.Sprintf("%s (%d)", kind, data.Counts[kind]))
	}
	return strings.Join(parts, ", ")
}

// confirmAtTerminal agrees by itself in a script, which has nobody to ask.
func (a *app) confirmAtTerminal(ctx context.Context, question string) bool {
	if !terminal.Is(a.in) {
		return true
	}
	fmt.Fprint(a.errOut, question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.in).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return false
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	}
}

func (a *app) printKept(f uninstallFlags, removal *install.Removal) {
	if removal.Occupant != "" {
		fmt.Fprintf(a.out, "The namespace %s is kept, since it also holds %s.\n", manifests.Namespace, printable(removal.Occupant))
	}
	switch {
	case f.agent && f.keepData:
		fmt.Fprintln(a.out, "The workloads keep running, and the agent's credential is kept: 'atoll install --agent --name NAME' needs no new token.")
	case f.agent:
		fmt.Fprintln(a.out, "The workloads keep running. The hub lists this cluster until 'atoll leave' is run there.")
	case f.keepData:
		fmt.Fprintln(a.out, "The members' workloads keep running, and the hub's data is kept: 'atoll install' takes it up again.")
	case len(removal.Data.Members) > 0:
		fmt.Fprintln(a.out, "The members' workloads keep running, unmanaged, and their namespaces on the hub are kept. Remove any agent with 'atoll uninstall --agent' in its cluster.")
	}
}
