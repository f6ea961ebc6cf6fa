package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-fleet/atoll/internal/gateway"
	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/membership"
)

type installFlags struct {
	set                           *pflag.FlagSet
	agent, crdsOnly, dryRun, wait bool
	timeout                       time.Duration
	output                        outputFlag

	pod        manifests.Pod
	gatewayURL string

	name, bootstrapFile, clusterRole string
	tunnel                           bool
	bootstrap                        []byte
	// joined is set when the cluster's agent has a credential.
	joined bool
}

var (
	podFlags   = []string{"image", "image-pull-secret", "memory-limit", "extra-arg"}
	agentFlags = []string{"name", "bootstrap-kubeconfig", "tunnel", "cluster-role"}
)

func (f *installFlags) addTo(cmd *cobra.Command) {
	f.set = cmd.Flags()
	f.output.addTo(cmd)
	f.set.BoolVar(&f.agent, "agent", false, "install the agent, which joins this cluster to a hub")
	f.set.BoolVar(&f.crdsOnly, "crds-only", false, "install only what a hub that runs outside the cluster needs")
	f.set.BoolVar(&f.dryRun, "dry-run", false, "print the objects of a first installation, and contact no cluster")
	f.set.StringVar(&f.pod.Image, "image", "", "the image to run (default "+manifests.DefaultImage+")")
	f.set.StringVar(&f.pod.ImagePullSecret, "image-pull-secret", "", "a Secret in "+manifests.Namespace+" with the registry's credentials")
	f.set.StringVar(&f.pod.MemoryLimit, "memory-limit", "",
		"the memory limit of each pod (default "+manifests.DefaultHubMemoryLimit+", and "+manifests.DefaultAgentMemoryLimit+" for the agent)")
	f.set.StringArrayVar(&f.pod.ExtraArgs, "extra-arg", nil, "one more flag for 'atoll hub' or 'atoll agent', as in --extra-arg=--verbosity=2 (repeatable; empty for none)")
	f.set.StringVar(&f.gatewayURL, "gateway-url", "", "the https URL at which the hub's gateway is reached from outside the cluster")
	f.set.StringVar(&f.name, "name", "", "with --agent, the cluster's name on the hub")
	f.set.StringVar(&f.bootstrapFile, "bootstrap-kubeconfig", "", "with --agent, the file that 'atoll token create' printed, or - for standard input")
	f.set.BoolVar(&f.tunnel, "tunnel", false, "with --agent, let callers reach this cluster through the hub")
	f.set.StringVar(&f.clusterRole, "cluster-role", "", "with --agent, the ClusterRole that bounds what it may deliver (default "+manifests.DefaultAgentRole+")")
}

func (f *installFlags) component() manifests.Component { return componentFor(f.agent) }

func componentFor(agent bool) manifests.Component {
	if agent {
		return manifests.ComponentAgent
	}
	return manifests.ComponentHub
}

func checkInstallNamespace(a *app) error {
	if a.namespace != "" && a.namespace != manifests.Namespace {
		return usagef("Atoll is always installed in the namespace %s; leave out --namespace", manifests.Namespace)
	}
	return nil
}

func (f *installFlags) check(a *app, root *cobra.Command) error {
	for _, rule := range []struct {
		applies bool
		flags   []string
		why     string
	}{
		{f.crdsOnly, slices.Concat(podFlags, agentFlags, []string{"agent", "gateway-url"}), "does not go with --crds-only, which runs no pod"},
		{!f.agent, agentFlags, "is for the agent; add --agent"},
		{f.agent, []string{"gateway-url"}, "is for the hub; an agent learns the address from it"},
		{f.dryRun, []string{"wait"}, "does not go with --dry-run"},
		{!f.dryRun, []string{"output"}, "needs --dry-run"},
		{!f.wait, []string{"timeout"}, "needs --wait"},
	} {
		if i := slices.IndexFunc(rule.flags, f.set.Changed); rule.applies && i >= 0 {
			return usagef("--%s %s", rule.flags[i], rule.why)
		}
	}
	if err := checkInstallNamespace(a); err != nil {
		return err
	}
	if err := f.checkValues(); err != nil {
		return err
	}
	return f.checkExtraArgs(root)
}

func (f *installFlags) checkValues() error {
	if _, err := reference.ParseNormalizedNamed(f.pod.Image); err != nil && f.set.Changed("image") {
		return usagef("--image %q is not an image's name (%v); give one such as registry.example.com/atoll:1", f.pod.Image, err)
	}
	if secret := f.pod.ImagePullSecret; secret != "" && len(validation.IsDNS1123Subdomain(secret)) > 0 {
		return usagef("--image-pull-secret %q is not the name of a Secret", secret)
	}
	if len(content.IsPathSegmentName(f.clusterRole)) > 0 {
		return usagef("--cluster-role %q is not the name of a ClusterRole", f.clusterRole)
	}
	if err := gateway.CheckFlags("", f.gatewayURL, ""); err != nil {
		return usageError{err}
	}
	if f.set.Changed("name") {
		if err := (membership.JoinRequest{Name: f.name}).Validate(); err != nil {
			return usagef("--name: %w", err)
		}
	}
	return nil
}

// checkExtraArgs has this binary's own command parse them, which is sooner than a crashing pod would tell.
func (f *installFlags) checkExtraArgs(root *cobra.Command) error {
	if f.pod.ExtraArgs = slices.DeleteFunc(f.pod.ExtraArgs, func(arg string) bool { return arg == "" }); len(f.pod.ExtraArgs) == 0 {
		return nil
	}
	command, _, err := root.Find([]string{string(f.component())})
	if err == nil {
		err = command.LocalFlags().Parse(f.pod.ExtraArgs)
	}
	if err != nil {
		return usagef("--extra-arg %s: %w; 'atoll %s --help' lists the flags", strings.Join(f.pod.ExtraArgs, " "), err, f.component())
	}
	return nil
}

func (f *installFlags) readBootstrap(a *app) error {
	if !f.set.Changed("bootstrap-kubeconfig") {
		return nil
	}
	invitation, text, err := a.readInvitation(f.bootstrapFile)
	if err != nil {
		return err
	}
	if f.bootstrap = text; isLoopback(invitation.Hub.Server) {
		a.warnf("the hub's address in %s is %s, which inside a pod is the pod itself; make the token with an address that this cluster can reach", f.bootstrapFile, invitation.Hub.Server)
	}
	return nil
}

// overlay sets what is installed to a flag's value, if the flag was given.
func overlay[T any](f *installFlags, flag string, installed *T, given T) {
	if f.set.Changed(flag) {
		*installed = given
	}
}

func (f *installFlags) overlayPod(pod *manifests.Pod) {
	overlay(f, "image", &pod.Image, f.pod.Image)
	overlay(f, "image-pull-secret", &pod.ImagePullSecret, f.pod.ImagePullSecret)
	overlay(f, "memory-limit", &pod.MemoryLimit, f.pod.MemoryLimit)
	overlay(f, "extra-arg", &pod.ExtraArgs, f.pod.ExtraArgs)
}

func (f *installFlags) hubOptions(installed []*unstructured.Unstructured) (manifests.HubOptions, error) {
	options, err := manifests.InstalledHub(installed)
	f.overlayPod(&options.Pod)
	overlay(f, "gateway-url", &options.GatewayURL, f.gatewayURL)
	return options, err
}

func (f *installFlags) agentOptions(installed []*unstructured.Unstructured) (manifests.AgentOptions, error) {
	options, err := manifests.InstalledAgent(installed)
	if err != nil {
		return options, err
	}
	if f.joined && f.name != "" && options.Name != "" && f.name != options.Name {
		return options, fmt.Errorf("this cluster has joined as %[1]s, so nothing was changed; to rename it, run 'atoll leave %[1]s' on the hub and 'atoll uninstall --agent' here first", options.Name)
	}
	f.overlayPod(&options.Pod)
	overlay(f, "name", &options.Name, f.name)
	overlay(f, "bootstrap-kubeconfig", &options.Bootstrap, f.bootstrap)
	overlay(f, "tunnel", &options.Tunnel, f.tunnel)
	overlay(f, "cluster-role", &options.ClusterRole, f.clusterRole)
	switch {
	case options.Name == "":
		return options, usagef("a first installation of the agent needs --name, the cluster's name on the hub")
	case len(options.Bootstrap) == 0:
		return options, usagef("a first installation of the agent needs --bootstrap-kubeconfig, with what 'atoll token create' prints on the hub")
	}
	return options, nil
}
