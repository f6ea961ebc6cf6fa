package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-fleet/atoll/internal/install"
	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/store"
)

func newInstallCommand(a *app) *cobra.Command {
	var f installFlags
	cmd := &cobra.Command{
		Use:   "install [--image REF] [--agent --name NAME --bootstrap-kubeconfig FILE]",
		Short: "Install or upgrade the hub in a cluster, or the agent in a member",
		Long: `Install the hub in the kubeconfig's cluster: its CustomResourceDefinitions, and two replicas
in the namespace atoll-system. With --agent, install the agent that joins that cluster to a hub.

Running it again upgrades in place, and keeps the installed value of each flag that is left out.
No image is published: build one, push it to a registry of yours, and name it with --image.`,
		Example: `  atoll install --image registry.example.com/atoll:1 --wait

  # In a member, with what 'atoll token create' printed on the hub.
  atoll install --agent --name east --bootstrap-kubeconfig token.yaml --image registry.example.com/atoll:1

  # Only what a hub that runs outside the cluster needs.
  atoll install --crds-only

  # Print the objects instead, for Git or for kubectl.
  atoll install --image registry.example.com/atoll:1 --dry-run`,
		GroupID: groupRun,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(a, cmd.Root()); err != nil {
				return err
			}
			if err := f.readBootstrap(a); err != nil {
				return err
			}
			if !f.dryRun {
				return a.install(cmd.Context(), &f)
			}
			objects, err := a.installation(&f, nil)
			if err != nil {
				return err
			}
			return printObjects(a.out, cmp.Or(f.output.format, formatYAML), objects)
		},
	}
	f.addTo(cmd)
	cmd.Flags().BoolVar(&f.wait, "wait", false, "wait until the pods are ready")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 5*time.Minute, "how long to wait; 0 is for ever")
	return cmd
}

func (a *app) install(ctx context.Context, f *installFlags) error {
	cluster, err := a.hubClient()
	if err != nil {
		return err
	}
	var installed []*unstructured.Unstructured
	if !f.crdsOnly {
		if installed, err = install.Find(ctx, cluster, f.component()); err != nil {
			return err
		}
	}
	if f.agent {
		if f.joined, err = install.HasJoined(ctx, cluster); err != nil {
			return err
		}
	}
	objects, err := a.installation(f, installed)
	if err != nil {
		return err
	}
	outcomes, err := install.Apply(ctx, cluster, objects, installed)
	for _, outcome := range outcomes {
		fmt.Fprintln(a.out, outcome)
	}
	if err != nil || f.crdsOnly || !f.wait {
		return err
	}
	err = install.AwaitReady(ctx, cluster, f.component(), f.timeout, func(cause string) { fmt.Fprintln(a.errOut, "waiting:", printable(cause)) })
	if err == nil {
		fmt.Fprintf(a.out, "The %s is ready.\n", f.component())
	}
	return err
}

// installation lays the flags over what is installed.
func (a *app) installation(f *installFlags, installed []*unstructured.Unstructured) (objects []*unstructured.Unstructured, err error) {
	var pod manifests.Pod
	switch {
	case f.crdsOnly:
		return store.Installation()
	case f.agent:
		var options manifests.AgentOptions
		if options, err = f.agentOptions(installed); err != nil {
			return nil, err
		}
		pod = options.Pod
		objects, err = manifests.Agent(options)
	default:
		var options manifests.HubOptions
		if options, err = f.hubOptions(installed); err != nil {
			return nil, err
		}
		pod = options.Pod
		objects, err = manifests.Hub(options)
	}
	if err != nil {
		return nil, usageError{err}
	}
	if image := cmp.Or(pod.Image, manifests.DefaultImage); image == manifests.DefaultImage && f.pod.Image == "" {
		a.warnf("no image is published, so the pods start only on nodes that already have %s; "+
			"build one with 'go run ./deploy/image', push it, and name it with --image", image)
	} else if !f.set.Changed("image") {
		fmt.Fprintf(a.errOut, "keeping the installed image %s; --image changes it\n", printable(image))
	}
	return objects, nil
}
