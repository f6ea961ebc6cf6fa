package cli

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/hub"
	"github.com/atoll-fleet/atoll/internal/place"
)

func newHubCommand(a *app) *cobra.Command {
	var (
		options     hub.Options
		leaderElect bool
		verbosity   int
	)
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Run the hub's controllers against the current kubeconfig",
		Long: `Run the hub's controllers against the current kubeconfig, until interrupted.

Several may run at once: one leads, and another takes over when it stops.
The hub listens only where a flag says so.`,
		Example: "  atoll install --crds-only\n  atoll hub",
		GroupID: groupRun,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkScheduling(options.Scheduling); err != nil {
				return err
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
			options.Log = newServerLog(a.errOut, verbosity)
			return hub.Run(cmd.Context(), config, options)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&leaderElect, "leader-elect", true, "act only while holding a Lease; turn this off only if no other hub can be running")
	flags.StringVar(&options.LeaderElectionNamespace, "leader-election-namespace", appsapi.TemplateNamespace, "the namespace of that Lease")
	addSchedulingFlags(flags, &options.Scheduling)
	addServerFlags(flags, &options.HealthAddr, &options.MetricsAddr, &verbosity)
	return cmd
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

func addServerFlags(flags *pflag.FlagSet, healthAddr, metricsAddr *string, verbosity *int) {
	flags.StringVar(healthAddr, "health-addr", "", "serve /healthz and /readyz at this HOST:PORT")
	flags.StringVar(metricsAddr, "metrics-addr", "", "serve /metrics at this HOST:PORT, without authentication")
	flags.IntVarP(verbosity, "verbosity", "v", 0, "log more, the higher it is")
}

// newServerLog returns the log of a long-running command, and sends the libraries' logs to it.
func newServerLog(w io.Writer, verbosity int) logr.Logger {
	log := newLog(w, verbosity)
	klog.SetLogger(log)
	ctrllog.SetLogger(log)
	return log
}

func newLog(w io.Writer, verbosity int) logr.Logger {
	return logr.FromSlogHandler(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.Level(-verbosity)}))
}

func (a *app) warnIfHubStopped(ctx context.Context, reader client.Reader) {
	if since, stopped := hub.StoppedSince(ctx, reader, time.Now()); stopped {
		a.warnf("no hub has held the Lease since %s, so this may be out of date; check that 'atoll hub' is running", since.UTC().Format(time.RFC3339))
	}
}
