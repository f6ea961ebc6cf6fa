package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/gateway"
	"github.com/atoll-fleet/atoll/internal/hub"
	"github.com/atoll-fleet/atoll/internal/metrics"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/up"
	"github.com/atoll-fleet/atoll/internal/version"
)

func newHubCommand(a *app) *cobra.Command {
	var (
		options     hub.Options
		gatewayAddr string
		gate        gateway.Options
		leaderElect bool
		server      serverFlags
	)
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Run the hub's controllers against the current kubeconfig",
		Long: `Run the hub's controllers against the current kubeconfig, until interrupted.

Several may run at once: one leads, and another takes over when it stops.
Each serves the gateway, through which users reach the members.
The hub listens only where a flag says so.`,
		Example: `  # Make the current cluster a hub, and run its controllers from here
  atoll install --crds-only
  atoll hub

  # For a service manager and Prometheus
  atoll hub --log-format json --health-addr 127.0.0.1:8081 --metrics-addr 127.0.0.1:8080`,
		GroupID: groupRun,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmp.Or(checkScheduling(options.Scheduling), server.check()); err != nil {
				return err
			}
			if gatewayAddr == "" && gate.URL+gate.PeerAddr != "" {
				return usagef("--gateway-url and --gateway-peer-addr say how the gateway is reached, and it runs only with --gateway-addr")
			}
			if err := gateway.CheckFlags(gatewayAddr, gate.URL, gate.PeerAddr); err != nil {
				return usageError{err}
			}
			config, err := a.restConfig()
			if err != nil {
				return err
			}
			if !leaderElect {
				options.LeaderElectionNamespace = ""
			} else if options.LeaderElectionNamespace == "" {
				return usagef("--leader-election-namespace is empty; name one, or pass --leader-elect=false")
			}
			options.Log, _ = server.log.start(cmd.Context(), a.errOut)
			options.Health = &hub.Health{}
			options.OnLead = func() {
				options.Log.Info("The hub is running", "server", config.Host, "version", version.Get().Version)
			}
			metrics.LabelRequests(isHostOf(config))
			stop, err := server.serve(cmd, options.Health.Ready, metrics.Hub()...)
			if err != nil {
				return err
			}
			defer stop()
			if gatewayAddr == "" {
				return hub.Run(cmd.Context(), config, options)
			}
			gate.Identity, gate.Log = options.Identity, options.Log
			return runWithGateway(cmd.Context(), config, options, gatewayAddr, gate)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&leaderElect, "leader-elect", true, "act only while holding a Lease; turn this off only if no other hub can be running")
	flags.StringVar(&options.LeaderElectionNamespace, "leader-election-namespace", appsapi.TemplateNamespace, "the namespace of that Lease")
	flags.StringVar(&options.Identity, "identity", "", "this replica's name in Leases, which no other running replica may have (default: one made up)")
	flags.StringVar(&gatewayAddr, "gateway-addr", "", "serve the gateway to the members at this HOST:PORT")
	addGatewayFlags(flags, &gate.URL, &gate.PeerAddr)
	addSchedulingFlags(flags, &options.Scheduling)
	server.addTo(cmd)
	return cmd
}

// runWithGateway serves the gateway whether or not this replica leads, and stops both when either stops.
func runWithGateway(ctx context.Context, config *rest.Config, options hub.Options, addr string, gate gateway.Options) error {
	listener, err := up.Listen("--gateway-addr", addr)
	if err != nil {
		return err
	}
	parts, running := errgroup.WithContext(ctx)
	parts.Go(func() error {
		started, err := gateway.Start(running, config, listener, gate)
		if err != nil {
			return err
		}
		parts.Go(started.Wait)
		return hub.Run(running, config, options)
	})
	if err = parts.Wait(); ctx.Err() != nil {
		err = nil // being told to stop is no failure
	}
	return err
}

func addGatewayFlags(flags *pflag.FlagSet, url, peerAddr *string) {
	flags.StringVar(url, "gateway-url", "", "where users and agents reach the gateway, as https://HOST:PORT (default: where it listens)")
	flags.StringVar(peerAddr, "gateway-peer-addr", "", "the HOST:PORT at which other replicas reach this one's gateway (default: where it listens, if that names a host)")
}

func addSchedulingFlags(flags *pflag.FlagSet, options *hub.Scheduling) {
	flags.BoolVar(&options.DisablePreemption, "disable-preemption", false, "let no Subscription take room from another")
	flags.DurationVar(&options.UnschedulableAfter, "unschedulable-after", place.DefaultPatience,
		"move a dynamically divided replica that a member has not scheduled for this long; back-offs start at twice this")
}

func checkScheduling(options hub.Scheduling) error {
	if options.UnschedulableAfter < time.Second || options.UnschedulableAfter > 24*time.Hour {
		return usagef("--unschedulable-after takes a time from 1s to 24h, not %s", options.UnschedulableAfter)
	}
	return nil
}

func (a *app) warnIfHubStopped(ctx context.Context, reader client.Reader) {
	if since, stopped := hub.StoppedSince(ctx, reader, time.Now()); stopped {
		a.warnf("no hub has held the Lease since %s, so this may be out of date; check that 'atoll hub' is running", since.UTC().Format(time.RFC3339))
	}
}
