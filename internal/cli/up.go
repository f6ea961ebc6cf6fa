package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/atoll-fleet/atoll/internal/datadir"
	"github.com/atoll-fleet/atoll/internal/etcd"
	"github.com/atoll-fleet/atoll/internal/hub"
	"github.com/atoll-fleet/atoll/internal/metrics"
	"github.com/atoll-fleet/atoll/internal/up"
)

func newUpCommand(a *app) *cobra.Command {
	var (
		options up.Options
		storage storageFlags
		server  serverFlags
	)
	cmd := &cobra.Command{
		Use:   "up --data-dir DIR",
		Short: "Run a hub that needs no cluster",
		Long: `Run a hub that needs no cluster, until interrupted: a Kubernetes API server, its
storage and Atoll's controllers, in one process.

DIR/kubeconfig appears once the hub is ready. Its context 'hub' is the current
one; each simulated member has a context of its own name.`,
		Example: `  # A hub for real members, which others can reach
  atoll up --data-dir /var/lib/atoll --listen :6443 --tls-san hub.example.com

  # A hub with three simulated members
  atoll up --data-dir ./hub --sandbox 3

  # For a service manager and Prometheus
  atoll up --data-dir /var/lib/atoll --log-format json --health-addr 127.0.0.1:8081 --metrics-addr 127.0.0.1:8080`,
		GroupID: groupRun,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := storage.applyTo(&options, cmd.Flags()); err != nil {
				return usageError{err}
			}
			if err := options.Validate(); err != nil {
				return usageError{err}
			}
			if err := cmp.Or(checkScheduling(options.Scheduling), server.check()); err != nil {
				return err
			}
			if !options.Controllers && server.healthAddr+server.metricsAddr != "" {
				return usagef("--health-addr and --metrics-addr are the controllers', which are turned off; the API server has a /readyz of its own")
			}
			return a.runUp(cmd, options, &server)
		},
	}
	flags := cmd.Flags()
	addDataDirFlag(cmd, &options.DataDir, "the folder for the hub's data and kubeconfig; it is made if need be")
	flags.StringVar(&options.Listen, "listen", "", "serve at this HOST:PORT (default: loopback, on a port that is chosen once and remembered)")
	flags.StringSliceVar(&options.TLSNames, "tls-san", nil, "a further host name or address by which clients reach the hub (repeatable)")
	flags.StringVar(&options.GatewayAddr, "gateway-addr", "", "serve the gateway to the members at this HOST:PORT (default: the hub's host, on its port plus one if that is free; remembered)")
	addGatewayFlags(flags, &options.GatewayURL, &options.GatewayPeerAddr)
	flags.IntVar(&options.Sandbox, "sandbox", 0, "also run this many simulated members, in which no container runs")
	flags.StringVar(&options.AuditDir, "audit-dir", "", "log every write request to hub.log, and to a file for each simulated member, in this folder")
	flags.BoolVar(&options.RevokeAdmin, "revoke-admin", false, "end the credentials in all earlier copies of DIR/kubeconfig")
	flags.BoolVar(&options.Controllers, "controllers", true, "run the controllers; turn this off to run 'atoll hub' apart")
	storage.addTo(flags)
	addSchedulingFlags(flags, &options.Scheduling)
	server.addTo(cmd)
	return cmd
}

func (a *app) runUp(cmd *cobra.Command, options up.Options, server *serverFlags) error {
	var started atomic.Pointer[up.Hub]
	options.Log, options.OnStop = server.log.start(cmd.Context(), a.errOut)
	options.Health = &hub.Health{} // its Lease is in the API server, and so in etcd
	metrics.LabelRequests(func(host string) bool { return started.Load() == nil || isHostOf(started.Load().Loopback())(host) })
	stop, err := server.serve(cmd, options.Health.Ready, append(metrics.Hub(), metrics.Storage(func() (used, quota int64) {
		if running := started.Load(); running != nil {
			return running.Usage()
		}
		return 0, 0
	}))...)
	if err != nil {
		return err
	}
	defer stop()
	running, err := up.Start(cmd.Context(), options)
	if err != nil {
		if cmd.Context().Err() != nil {
			return nil // being told to stop is no failure
		}
		return err
	}
	started.Store(running)
	a.printReady(running, options)
	return running.Wait()
}

func addDataDirFlag(cmd *cobra.Command, dir *string, usage string) {
	cmd.Flags().StringVar(dir, "data-dir", "", usage)
	_ = cmd.MarkFlagRequired("data-dir") // it was just added
}

// storageFlags choose between an embedded etcd and the user's.
type storageFlags struct {
	external datadir.External
	quota    resource.QuantityValue
}

const minQuota = 16 << 20

func (s *storageFlags) addTo(flags *pflag.FlagSet) {
	s.quota.Quantity = *resource.NewQuantity(etcd.DefaultQuota, resource.BinarySI)
	flags.Var(&s.quota, "etcd-quota", "how large the embedded etcd's database may grow")
	flags.StringSliceVar(&s.external.Servers, "etcd-servers", nil, "keep the data in the etcd at these URLs, which several hubs may share")
	flags.StringVar(&s.external.CAFile, "etcd-cafile", "", "the certificate authority of those servers")
	flags.StringVar(&s.external.CertFile, "etcd-certfile", "", "the client certificate for those servers")
	flags.StringVar(&s.external.KeyFile, "etcd-keyfile", "", "the key of that certificate")
	flags.StringVar(&s.external.Prefix, "etcd-prefix", datadir.DefaultPrefix, "what the hub's keys start with on those servers")
}

func (s *storageFlags) applyTo(options *up.Options, flags *pflag.FlagSet) (err error) {
	if len(s.external.Servers) == 0 {
		for _, name := range []string{"etcd-servers", "etcd-cafile", "etcd-certfile", "etcd-keyfile", "etcd-prefix"} {
			if flags.Changed(name) {
				return fmt.Errorf("--%s was given, but --etcd-servers names no server", name)
			}
		}
		if options.Quota = s.quota.Value(); options.Quota < minQuota || options.Quota > 64<<30 {
			return fmt.Errorf("--etcd-quota takes a size from 16Mi to 64Gi, not %s", &s.quota)
		}
		return nil
	}
	if flags.Changed("etcd-quota") {
		return errors.New("--etcd-quota is for the embedded etcd; set the quota of --etcd-servers on those servers")
	}
	// 'atoll backup' finds these paths in the data directory, and may run in another folder.
	for _, file := range []*string{&s.external.CAFile, &s.external.CertFile, &s.external.KeyFile} {
		if *file != "" && err == nil {
			*file, err = filepath.Abs(*file)
		}
	}
	options.Etcd = &s.external
	return err
}

func (a *app) printReady(hub *up.Hub, options up.Options) {
	fmt.Fprintf(a.out, "The hub is ready at %s.\n", hub.URL())
	fmt.Fprintf(a.out, "Its gateway to the members is at %s.\n", hub.GatewayURL())
	next := "atoll join NAME --member-kubeconfig FILE"
	if members := hub.Members(); len(members) > 0 {
		fmt.Fprintf(a.out, "Simulated members, in which no container runs: %s.\n", strings.Join(members, ", "))
		next = "atoll clusters"
	}
	if !options.Controllers {
		fmt.Fprintln(a.out, "Its controllers are off: nothing is delivered until 'atoll hub' runs.")
	}
	kubeconfig, err := filepath.Abs(hub.Kubeconfig())
	if err != nil {
		kubeconfig = hub.Kubeconfig()
	}
	fmt.Fprintf(a.out, "In another terminal:\n\n  export KUBECONFIG=%s\n  %s\n\nCtrl-C stops the hub, and keeps its data.\n", shellWord(kubeconfig), next)
}

// shellWord quotes text for a POSIX shell, if it needs that.
func shellWord(text string) string {
	if !strings.ContainsAny(text, " \t\n'\"\\$`&|;<>()*?[]{}#~!") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
