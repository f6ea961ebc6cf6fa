package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/agent"
	"github.com/atoll-fleet/atoll/internal/bootstrap"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/metrics"
)

func newAgentCommand(a *app) *cobra.Command {
	var (
		options     agent.Options
		kubeconfig  string
		leaderElect bool
		server      serverFlags
	)
	cmd := &cobra.Command{
		Use:   "agent --name NAME --bootstrap-kubeconfig FILE",
		Short: "Run the pull agent for the cluster that the kubeconfig names",
		Long: `Run the pull agent for the cluster that the kubeconfig names, until interrupted.
'atoll install --agent' runs it inside that cluster instead.

The agent only dials out. It uses the bootstrap token once, and then keeps a credential of its
own in the member, which it renews. While the hub is away it repairs drift and deletes nothing.`,
		Example: `  # Make a token on the hub, and join with it
  atoll token create --label region=eu > bootstrap.yaml
  atoll agent --kubeconfig edge.yaml --name edge-1 --bootstrap-kubeconfig bootstrap.yaml

  # Later runs need no token
  atoll agent --kubeconfig edge.yaml --name edge-1 --log-format json --metrics-addr 127.0.0.1:8080`,
		GroupID: groupRun,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := (membership.JoinRequest{Name: options.Name}).Validate(); err != nil {
				return usageError{err}
			}
			if err := server.check(); err != nil {
				return err
			}
			if options.TunnelURL != "" && !options.Tunnel {
				return usagef("--tunnel-url needs --tunnel")
			}
			if kubeconfig != "" {
				if options.Invitation, _, err = a.readInvitation(kubeconfig); err != nil {
					return err
				}
			}
			member, err := a.restConfig()
			if err != nil {
				return err
			}
			if !leaderElect {
				options.Identity = ""
			} else if options.Identity == "" {
				host, _ := os.Hostname() // only for people who read the Lease
				options.Identity = cmp.Or(host, "agent") + "-" + rand.Text()[:8]
			}
			options.Log, _ = server.log.start(cmd.Context(), a.errOut)
			running, err := agent.New(member, options)
			if err != nil {
				return err
			}
			isMember := isHostOf(member)
			metrics.LabelRequests(func(host string) bool { return !isMember(host) })
			stop, err := server.serve(cmd, func() error {
				if !running.Ready() {
					return errors.New("the cluster has not joined yet")
				}
				return nil
			}, metrics.Delivery()...)
			if err != nil {
				return err
			}
			defer stop()
			return running.Run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Name, "name", "", "the cluster's name on the hub")
	flags.StringVar(&kubeconfig, "bootstrap-kubeconfig", "", "what 'atoll token create' printed; a cluster that has joined needs none")
	flags.BoolVar(&options.Tunnel, "tunnel", false, "let the hub's users reach this cluster, as themselves, through a tunnel that the agent opens")
	flags.StringVar(&options.TunnelURL, "tunnel-url", "", "dial the hub's gateway at this URL (default: the one that the hub publishes)")
	flags.BoolVar(&leaderElect, "leader-elect", true, "act only while holding a Lease in the member; turn this off only if no other agent can be running")
	flags.StringVar(&options.Identity, "identity", "", "this agent's name in that Lease, which no other running agent may have (default: random)")
	server.addTo(cmd)
	_ = cmd.MarkFlagRequired("name") // the flag exists
	return cmd
}

// readInvitation returns a bootstrap kubeconfig, and its text in UTF-8.
func (a *app) readInvitation(path string) (*bootstrap.Invitation, []byte, error) {
	in := a.in
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, nil, fmt.Errorf("--bootstrap-kubeconfig: %w", err)
		}
		defer file.Close() //nolint:errcheck // it is only read
		in = file
	}
	invitation, text, err := bootstrap.Read(in)
	if err != nil {
		return nil, nil, fmt.Errorf("--bootstrap-kubeconfig %s: %w; give what 'atoll token create' prints on the hub", path, err)
	}
	if invitation.Hub.CA == "" {
		a.warnf("%s has no certificate-authority-data, so the agent can trust the hub only if a public authority vouches for it", path)
	}
	return invitation, text, nil
}
