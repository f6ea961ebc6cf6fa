package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/membership"
)

func newJoinCommand(a *app) *cobra.Command {
	var (
		request                   membership.JoinRequest
		kubeconfig, memberContext string
		labels                    []string
	)
	cmd := &cobra.Command{
		Use:   "join NAME --member-kubeconfig FILE",
		Short: "Add a cluster that the hub pushes to",
		Long: `Add a cluster that the hub pushes to.

The member's kubeconfig is used once, to make a ServiceAccount for Atoll that is bound to
cluster-admin. The hub stores only the server's address, its certificate authority and a token
of that account, which it renews. The hub must be able to reach the address in the kubeconfig.

With --hub the member is itself a hub. It runs nothing that it is given: it stores it as
'atoll apply' would, and passes it on to its own members.

Joining again is safe: it refreshes the credential and sets the labels given.`,
		Example: `  atoll join east --member-kubeconfig east.yaml --label region=eu --label env=prod
  atoll join west --member-kubeconfig ~/.kube/config --member-context west
  atoll join europe --hub --member-kubeconfig europe-hub.yaml`,
		GroupID: groupMembers,
		Args:    arguments(1, 1, "give the cluster one name, by which the hub will know it"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if a.namespace != "" {
				return usagef("join takes no --namespace; choose the cluster's namespace on the hub with --cluster-namespace")
			}
			request.Name = args[0]
			if request.Labels, err = parseLabelFlags(labels); err != nil {
				return err
			}
			if err := request.Validate(); err != nil {
				return usageError{err}
			}
			if request.Member, err = memberConfig(kubeconfig, memberContext); err != nil {
				return err
			}
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			joined, err := membership.Join(cmd.Context(), hub, request)
			if err != nil {
				return err
			}
			for _, warning := range joined.Warnings {
				a.warnf("%s", printable(warning))
			}
			outcome := "joined"
			if joined.Again {
				outcome = "joined again with a fresh credential"
			}
			noun := "cluster"
			if joined.Cluster.Spec.Hub {
				noun = "child hub"
			}
			fmt.Fprintf(a.out, "%s %s %s; its namespace on the hub is %s\n", noun, request.Name, outcome, joined.Cluster.Namespace)
			a.noteSimulated(fleet.NewCluster(joined.Cluster))
			return nil
		},
	}
	cmd.Flags().StringVar(&kubeconfig, "member-kubeconfig", "", "a kubeconfig of an administrator of the member")
	cmd.Flags().StringVar(&memberContext, "member-context", "", "the context in that file (default: its current one)")
	cmd.Flags().StringSliceVar(&labels, "label", nil, "a label for the cluster, as KEY=VALUE (repeatable)")
	cmd.Flags().StringVar(&request.Namespace, "cluster-namespace", "", "the cluster's namespace on the hub (default: clusternet-NAME)")
	cmd.Flags().BoolVar(&request.Hub, "hub", false, "the member is a hub, which passes what it gets on to its own members")
	_ = cmd.MarkFlagRequired("member-kubeconfig") // the flag exists
	return cmd
}

func parseLabelFlags(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(strings.TrimSpace(pair), "=")
		if !found {
			return nil, usagef("--label %q must be KEY=VALUE", pair)
		}
		if earlier, repeated := labels[key]; repeated && earlier != value {
			return nil, usagef("--label gives %q two values, %q and %q", key, earlier, value)
		}
		labels[key] = value
	}
	return labels, nil
}

// memberConfig reads only the given file: falling back on $KUBECONFIG or a pod's account would join the wrong cluster.
func memberConfig(path, context string) (*rest.Config, error) {
	if path == "" {
		return nil, usagef("--member-kubeconfig needs a file")
	}
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("read --member-kubeconfig: %w", err)
	}
	context = cmp.Or(context, file.CurrentContext)
	switch contexts := slices.Sorted(maps.Keys(file.Contexts)); {
	case len(contexts) == 0:
		return nil, fmt.Errorf("%s has no contexts; --member-kubeconfig needs a kubeconfig file", path)
	case context == "" && len(contexts) == 1:
		context = contexts[0]
	case context == "":
		return nil, fmt.Errorf("%s has no current context; choose one of %q with --member-context", path, contexts)
	case !slices.Contains(contexts, context):
		return nil, fmt.Errorf("%s has no context %q; choose one of %q with --member-context", path, context, contexts)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, context, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("%s: context %q names no cluster that the file defines", path, context)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	config.UserAgent = "atoll"
	return config, nil
}
