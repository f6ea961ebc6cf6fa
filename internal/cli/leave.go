package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/membership"
)

func newLeaveCommand(a *app) *cobra.Command {
	var request membership.LeaveRequest
	cmd := &cobra.Command{
		Use:   "leave NAME",
		Short: "Remove a cluster from the hub",
		Long: `Remove a cluster from the hub, and Atoll's account from the cluster. An agent's credential is revoked.

Its workloads keep running, unmanaged, unless --delete-workloads is given. That removes every
Subscription from it first, by the usual rules: Namespaces, CRDs and volumes are kept.
The cluster's Localizations stay on the hub. If the command is interrupted, run it again.`,
		Example: `  atoll leave east
  atoll leave east --delete-workloads
  atoll leave east --delete-workloads --force   # the cluster is gone for good`,
		GroupID:           groupMembers,
		Args:              oneCluster,
		ValidArgsFunction: completingFirst(a.clusterNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			request.Name, request.Namespace = args[0], a.namespace
			request.Progress = func(awaited []string) {
				fmt.Fprintf(a.errOut, "waiting for removal from %s:\n  %s\n", request.Name, printable(strings.Join(awaited, "\n  ")))
			}
			left, err := membership.Leave(cmd.Context(), hub, request)
			if err != nil {
				return err
			}
			a.printLeft(request, left)
			return nil
		},
	}
	cmd.Flags().BoolVar(&request.DeleteWorkloads, "delete-workloads", false, "delete what Atoll delivered to the cluster, and wait for that")
	cmd.Flags().BoolVar(&request.Force, "force", false, "do not wait for a cluster that fails to confirm the deletion")
	cmd.Flags().DurationVar(&request.Timeout, "timeout", 5*time.Minute, "how long to wait for the deletion; 0 is for ever")
	return cmd
}

func (a *app) printLeft(request membership.LeaveRequest, left *membership.Left) {
	for _, warning := range left.Warnings {
		a.warnf("%s", printable(warning))
	}
	fmt.Fprintf(a.out, "cluster %s left\n", request.Name)
	abandoned := printable(strings.Join(left.Abandoned, ", "))
	switch {
	case abandoned != "" && request.DeleteWorkloads:
		a.warnf("the removal of these Subscriptions was not confirmed, so their objects may still be in the cluster: %s", abandoned)
	case abandoned != "":
		fmt.Fprintf(a.out, "The objects of these Subscriptions keep running there, unmanaged: %s\n", abandoned)
	}
	if left.HadAgent {
		fmt.Fprintln(a.out, "Its agent's credential is revoked; remove the agent from the member with 'atoll uninstall --agent'.")
	}
	if left.Localizations > 0 {
		fmt.Fprintf(a.out, "Its Localizations (%d) are kept in the hub's namespace %s, and apply again if a cluster joins there.\n", left.Localizations, left.Namespace)
	} else {
		fmt.Fprintf(a.out, "The hub's namespace %s is kept.\n", left.Namespace)
	}
}
