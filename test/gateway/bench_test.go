package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// BenchmarkTunnel sends the same request straight to a real API server, and to it through the gateway, in turns so that
// other load falls on all alike. It reports each route's median over the direct one. The target for the tunnel is 2.
func BenchmarkTunnel(b *testing.B) {
	w := sharedWorld(b)
	// Only the standby runs with the default settings and in a process of its own, so it gets the tunnel.
	agent := w.addDual(b, fmt.Sprint("measured-", time.Now().UnixNano()))
	agent.URL = w.standbyURL
	startAgent(b.Context(), agent).awaitOpen(b)
	routes := []struct {
		name   string
		config *rest.Config
	}{
		{"direct", w.member.config},
		{"push", through(w.hub.config, w.address(b), w.standbyURL, pushed)},
		{"tunnel", through(w.hub.config, w.address(b), w.standbyURL, agent.Cluster)},
		{"forwarded", through(w.hub.config, w.address(b), w.front.url, agent.Cluster)},
	}
	w.member.namespace(b, "bench")
	for i := range 200 {
		must(b, client.IgnoreAlreadyExists(w.member.Create(b.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "bench", Name: fmt.Sprint("note-", i)}, Data: map[string]string{"text": strings.Repeat("x", 1000)},
		})))
	}
	for _, request := range []struct{ name, path string }{{"get", "/note-0"}, {"list", ""}} {
		b.Run(request.name, func(b *testing.B) {
			clients, times := make([]*http.Client, len(routes)), make([][]time.Duration, len(routes))
			for i, route := range routes {
				var err error
				clients[i], err = rest.HTTPClientFor(route.config)
				must(b, err)
				awaitReached(b, route.config)
			}
			for b.Loop() {
				for i, route := range routes {
					times[i] = append(times[i], timeGet(b, clients[i], route.config.Host+"/api/v1/namespaces/bench/configmaps"+request.path))
				}
			}
			b.ReportMetric(0, "ns/op") // of all routes together, which says nothing
			b.ReportMetric(median(times[0]), "direct-µs")
			for i, route := range routes[1:] {
				b.ReportMetric(median(times[i+1])/median(times[0]), route.name+"/direct")
			}
		})
	}
}

func timeGet(b *testing.B, c *http.Client, url string) time.Duration {
	b.Helper()
	start := time.Now()
	response, err := c.Get(url)
	must(b, err)
	_, err = io.Copy(io.Discard, response.Body)
	if must(b, errors.Join(err, response.Body.Close())); response.StatusCode != http.StatusOK {
		b.Fatalf("GET %s: %s", url, response.Status)
	}
	return time.Since(start)
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2].Microseconds())
}
