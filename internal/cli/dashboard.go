package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/atoll-fleet/atoll/internal/dashboard"
	"github.com/atoll-fleet/atoll/internal/dashboard/mirror"
)

func newDashboardCommand(a *app) *cobra.Command {
	var listen string
	var noBrowser bool
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "See the fleet in a browser: health, origins, pending changes, rollouts and nodes",
		Long: `Serve a live page of the fleet on this machine, until Ctrl-C. It reads with your own credentials,
masks Secrets, and changes nothing: for each action it shows the command.

The link that is printed lets one browser in, and a new one is printed once it is used.
With -n, only the Subscriptions of that namespace are shown.`,
		Example: `  # Open the page
  atoll dashboard

  # On a machine that you reach with ssh -L 8080:127.0.0.1:8080
  atoll dashboard --listen 127.0.0.1:8080 --no-browser`,
		GroupID: groupRun,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			server, err := listenDashboard(cmd.Context(), a.connection, listen, func(link string) {
				fmt.Fprintln(a.errOut, "A browser has used the link. For another:", link)
			})
			if _, malformed := errors.AsType[*net.AddrError](err); malformed || errors.Is(err, dashboard.ErrNotLoopback) {
				return usagef("--listen: %v", err)
			} else if err != nil {
				return err
			}
			fmt.Fprintln(a.errOut, "The dashboard runs until Ctrl-C. This link works once:")
			fmt.Fprintln(a.out, server.Link())
			if !noBrowser {
				a.offerBrowser(server.Link())
			}
			return server.Serve(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&listen, "listen", dashboard.DefaultAddress, "the loopback `address` to serve on; port 0 is any free one")
	addNoBrowserFlag(cmd, &noBrowser)
	return cmd
}

func addNoBrowserFlag(cmd *cobra.Command, noBrowser *bool) {
	cmd.Flags().BoolVar(noBrowser, "no-browser", false, "only print the dashboard's link; otherwise, at a terminal, a browser is opened")
}

// listenDashboard does not contact the hub, so that the page can say what is wrong with it, and recover.
func listenDashboard(ctx context.Context, c connection, address string, renewed func(link string)) (*dashboard.Server, error) {
	config, err := c.restConfig()
	if err != nil {
		return nil, err
	}
	// The file's current context may change while the page is open.
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	if file, err := rules.Load(); err == nil {
		c.context = cmp.Or(c.context, file.CurrentContext)
	}
	var flags []string
	if c.kubeconfig != "" {
		if c.kubeconfig, err = filepath.Abs(c.kubeconfig); err != nil {
			return nil, err
		}
		flags = append(flags, "--kubeconfig", c.kubeconfig)
	}
	if c.context != "" {
		flags = append(flags, "--context", c.context)
	}
	c.serverWarnings = rest.NoWarnings{}
	hub, err := c.hubClient()
	if err != nil {
		return nil, err
	}
	source := &dashboardSource{connection: c, hub: mirror.New(ctx, hub)}
	return dashboard.Listen(address, dashboard.Options{Source: source, Changed: source.hub.Changed, Hub: cmp.Or(c.context, config.Host), Flags: flags, Renewed: renewed})
}
