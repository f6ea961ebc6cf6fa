package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/metrics"
	"github.com/atoll-fleet/atoll/internal/up"
	"github.com/atoll-fleet/atoll/internal/version"
)

// serverFlags are those of every command that runs until it is interrupted.
type serverFlags struct {
	healthAddr, metricsAddr, profileAddr string
	log                                  logFlags
}

func (s *serverFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.healthAddr, "health-addr", "", "serve /healthz and /readyz at this HOST:PORT")
	flags.StringVar(&s.metricsAddr, "metrics-addr", "", "serve /metrics at this HOST:PORT, without authentication")
	flags.StringVar(&s.profileAddr, "pprof-addr", "", "serve Go's profiles at this HOST:PORT, without authentication")
	s.log.addTo(cmd)
}

func (s *serverFlags) check() error {
	err := cmp.Or(up.CheckAddress("--health-addr", s.healthAddr), up.CheckAddress("--metrics-addr", s.metricsAddr),
		up.CheckAddress("--pprof-addr", s.profileAddr), s.log.check())
	if err != nil {
		return usageError{err}
	}
	return nil
}

// serve answers in the background until stop is called, so that a process that is stopping still counts as alive.
// Flags may share an address.
func (s *serverFlags) serve(cmd *cobra.Command, ready func() error, parts ...prometheus.Collector) (stop func(), _ error) {
	process := metrics.Process{Command: cmd.Name(), Version: version.Get().Version, Ready: func() error {
		if cmd.Context().Err() != nil {
			return fmt.Errorf("atoll %s is stopping", cmd.Name())
		}
		return ready()
	}}
	servers := map[string]*http.Server{}
	stop = func() {
		for _, server := range servers {
			_ = server.Close() // nothing is left to answer
		}
	}
	for _, route := range []struct {
		flag, address, path string
		handler             http.Handler
	}{
		{"--health-addr", s.healthAddr, "/healthz", probeHandler(func() error { return nil })},
		{"--health-addr", s.healthAddr, "/readyz", probeHandler(process.Ready)},
		{"--metrics-addr", s.metricsAddr, "/metrics", metrics.Handler(process, parts...)},
		{"--pprof-addr", s.profileAddr, "/debug/pprof/", http.HandlerFunc(pprof.Index)},
		{"--pprof-addr", s.profileAddr, "/debug/pprof/profile", http.HandlerFunc(pprof.Profile)},
	} {
		if route.address == "" {
			continue
		}
		if servers[route.address] == nil {
			listener, err := up.Listen(route.flag, route.address)
			if err != nil {
				stop()
				return nil, err
			}
			server := &http.Server{Handler: http.NewServeMux(), ReadHeaderTimeout: 10 * time.Second}
			servers[route.address] = server
			defer func() { go func() { _ = server.Serve(listener) }() }() // once it has all its routes; it ends only when closed
		}
		servers[route.address].Handler.(*http.ServeMux).Handle("GET "+route.path, route.handler)
	}
	return stop, nil
}

func probeHandler(check func() error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}

// isHostOf tells a client's requests from those to other servers.
func isHostOf(config *rest.Config) func(host string) bool {
	server, _, err := rest.DefaultServerUrlFor(config)
	return func(host string) bool { return err == nil && host == server.Host }
}
