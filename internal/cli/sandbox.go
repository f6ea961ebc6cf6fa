package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/atoll-fleet/atoll/internal/sandbox"
	"github.com/atoll-fleet/atoll/internal/sandbox/control"
)

func newSandboxCommand(a *app) *cobra.Command {
	cmd := newSandboxListCommand(a)
	cmd.Use, cmd.GroupID = "sandbox", groupMembers
	cmd.Short = "List the simulated clusters, add a node to one, or cut one off"
	cmd.Long = `List and change the simulated clusters of 'atoll up --sandbox N' or 'atoll demo'.

These commands need only the hub's kubeconfig. They return once the change has taken effect, and it outlasts a restart.`
	cmd.Example = `  atoll sandbox
  atoll sandbox add-node cluster-01 --name big --cpu 16 --memory 64Gi --label disk=ssd
  atoll sandbox disconnect cluster-02`
	cmd.AddCommand(
		newSandboxListCommand(a),
		newAddNodeCommand(a),
		newSandboxSwitch(a, control.Disconnect, "Drop a simulated cluster's connections and refuse new ones, while its pods carry on", "disconnected"),
		newSandboxSwitch(a, control.Reconnect, "Let a disconnected cluster be reached again", "connected"),
	)
	return cmd
}

func newSandboxListCommand(a *app) *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the simulated clusters",
		Example: "  atoll sandbox list\n  atoll sandbox list -o json",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			answer, err := a.askSandbox(cmd.Context(), control.Request{Verb: control.List})
			if err != nil {
				return err
			}
			if output.structured() {
				return output.print(a.out, map[string]any{"clusters": answer.Clusters})
			}
			t := newTable(a.out, "SIMULATED CLUSTER", "STATE", "NODES", "CPU", "MEMORY", "SERVER")
			for _, cluster := range answer.Clusters {
				if cluster.State == control.Stopped {
					t.row(cluster.Name, cluster.State, "-", "-", "-", "-")
					continue
				}
				var milliCPU, memory int64
				for _, node := range cluster.Nodes {
					milliCPU, memory = milliCPU+node.CPU.MilliValue(), memory+node.Memory.Value()
				}
				t.row(cluster.Name, cluster.State, len(cluster.Nodes), milliCPUText(milliCPU), bytesText(memory), cluster.Server)
			}
			return t.flush()
		},
	}
	output.addTo(cmd)
	return cmd
}

func newAddNodeCommand(a *app) *cobra.Command {
	var (
		node   = sandbox.DefaultNode()
		cpu    = cpuFlag{&node.CPU}
		memory = bytesFlag(node.Memory.Value())
		labels []string
	)
	cmd := &cobra.Command{
		Use:   "add-node CLUSTER",
		Short: "Add a node to a simulated cluster",
		Long: `Add a node to a simulated cluster, and wait until it is Ready. 'kubectl delete node' removes one.

With --name the command is safe to repeat. Without it, each run adds another node.`,
		Example:           "  atoll sandbox add-node cluster-01\n  atoll sandbox add-node cluster-01 --name big --cpu 16 --memory 64Gi --label disk=ssd",
		Args:              oneCluster,
		ValidArgsFunction: completingFirst(a.simulatedClusterNames),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if node.Labels, err = parseLabelFlags(labels); err != nil {
				return err
			}
			node.Memory = *resource.NewQuantity(int64(memory), resource.BinarySI)
			if err := sandbox.CheckNode(node); err != nil {
				return usageError{err}
			}
			answer, err := a.askSandbox(cmd.Context(), control.Request{Verb: control.AddNode, Cluster: args[0], Node: node})
			if err != nil {
				return err
			}
			has := "already has"
			if answer.Changed {
				has = "now has"
			}
			fmt.Fprintf(a.out, "simulated cluster %s %s node %s, with %s CPU and %s of memory\n", args[0], has, printable(answer.Node), cpu, &memory)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&node.Name, "name", "", "the node's name (default: the first free one of node-1, node-2, ...)")
	flags.Var(cpu, "cpu", "its cores")
	flags.Var(&memory, "memory", "its memory")
	flags.StringSliceVar(&labels, "label", nil, "a label for the node, as KEY=VALUE (repeatable)")
	return cmd
}

func newSandboxSwitch(a *app, verb control.Verb, short, state string) *cobra.Command {
	return &cobra.Command{
		Use:               string(verb) + " CLUSTER",
		Short:             short,
		Example:           "  atoll sandbox " + string(verb) + " cluster-02",
		Args:              oneCluster,
		ValidArgsFunction: completingFirst(a.simulatedClusterNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			answer, err := a.askSandbox(cmd.Context(), control.Request{Verb: verb, Cluster: args[0]})
			if err != nil {
				return err
			}
			is := "was already"
			if answer.Changed {
				is = "is now"
			}
			fmt.Fprintf(a.out, "simulated cluster %s %s %s\n", args[0], is, state)
			return nil
		},
	}
}

func (a *app) askSandbox(ctx context.Context, request control.Request) (control.Answer, error) {
	hub, err := a.hubClient()
	if err != nil {
		return control.Answer{}, err
	}
	return control.Ask(ctx, hub, request)
}

// cpuFlag is a number of cores.
type cpuFlag struct{ *resource.Quantity }

func (f cpuFlag) Type() string { return "cores" }

func (f cpuFlag) Set(text string) (err error) {
	if *f.Quantity, err = resource.ParseQuantity(text); err != nil {
		return errors.New("give a number of cores, such as 8 or 500m")
	}
	return nil
}
