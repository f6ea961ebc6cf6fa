package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/dashboard"
	"github.com/atoll-fleet/atoll/internal/demo"
	"github.com/atoll-fleet/atoll/internal/terminal"
)

func newDemoCommand(a *app) *cobra.Command {
	var options demo.Options
	var noBrowser bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See Atoll at work on three simulated clusters; needs nothing else",
		Long: `Start a hub and three simulated clusters in a temporary folder, and run a few commands on them: distribute an
application, explain a field, change one cluster and undo it, and foretell a preemption.

The hub then stays up to be explored, with a dashboard, until Ctrl-C removes it all.
Your kubeconfig is neither read nor written.`,
		Example: "  atoll demo\n  atoll demo --no-browser\n  atoll demo --exit",
		GroupID: groupRun,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.kubeconfig != "" || a.context != "" || a.namespace != "" {
				return usagef("the demo makes its own hub, so it takes no --kubeconfig, --context or --namespace")
			}
			// A terminal or a pipe that closes must not leave the folder behind.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
			defer stop()
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the write fails instead; sockets raise this signal too
			options.Out, options.Terminal, options.Colored = a.out, terminal.Is(a.out), a.colored(a.out)
			options.NewLog = func(w io.Writer) logr.Logger { return newServerLog(w, 0) }
			options.Dashboard = a.serveDemoDashboard
			options.Open = func(link string) {
				if !noBrowser {
					a.offerBrowser(link)
				}
			}
			return demo.Run(ctx, options)
		},
	}
	cmd.Flags().BoolVar(&options.Exit, "exit", false, "run without pauses, and stop at the end")
	addNoBrowserFlag(cmd, &noBrowser)
	return cmd
}

func (a *app) serveDemoDashboard(ctx context.Context, kubeconfig string) (string, error) {
	server, err := listenDashboard(ctx, connection{kubeconfig: kubeconfig}, dashboard.DefaultAddress, func(link string) {
		fmt.Fprintln(a.out, "A browser has used the link. For another:", link)
	})
	if err != nil {
		return "", err
	}
	link := server.Link()
	go func() {
		if err := server.Serve(ctx); err != nil {
			a.warnf("the dashboard has stopped: %v", err)
		}
	}()
	return link, nil
}
