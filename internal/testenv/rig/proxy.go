package rig

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// Request is one call to a Kubernetes API.
type Request struct {
	Method string
	// Resource is the plural, with the subresource if there is one: "descriptions/status".
	Resource        string
	Namespace, Name string
	// Write is false for reads and dry runs.
	Write bool
	// Abandoned is closed when the caller gives up or dies.
	Abandoned <-chan struct{}
}

// Moment is a point in a request's way through a Proxy.
type Moment string

const (
	// Before the server has seen the request.
	Before Moment = "before"
	// After the server has carried it out, while the caller has no answer yet.
	After Moment = "after"
)

// Hook may block. If it returns false, the request goes no further and its connection is cut.
type Hook func(Request, Moment) (proceed bool)

// Proxy stands in front of a cluster on loopback, so that a test can act at an exact point in a client's work.
type Proxy struct {
	// Kubeconfig reaches the cluster through the proxy.
	Kubeconfig string
	hook       atomic.Pointer[Hook]
	server     *httptest.Server
}

// SetHook replaces the hook. With nil, everything passes.
func (p *Proxy) SetHook(hook Hook) { p.hook.Store(&hook) }

// CutOff ends the open connections, watches included, and lets nothing pass until the next SetHook.
func (p *Proxy) CutOff() {
	p.SetHook(func(Request, Moment) bool { return false })
	p.server.CloseClientConnections()
}

func (p *Proxy) pass(r *http.Request, moment Moment) bool {
	hook := p.hook.Load()
	return hook == nil || *hook == nil || (*hook)(parseRequest(r), moment)
}

// NewProxy runs a proxy until the test ends. It passes on the caller's own credentials.
func NewProxy(tb testing.TB, cluster *Cluster) *Proxy {
	tb.Helper()
	target, err := url.Parse(cluster.Config.Host)
	if err != nil {
		tb.Fatal(err)
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(cluster.Config))
	if err != nil {
		tb.Fatal(err)
	}
	p := &Proxy{Kubeconfig: filepath.Join(tb.TempDir(), "kubeconfig")}
	quiet := log.New(io.Discard, "", 0)
	forward := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      quiet,
		ErrorHandler:  func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode < http.StatusMultipleChoices && !p.pass(response.Request, After) {
				return http.ErrAbortHandler
			}
			return nil
		},
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !p.pass(r, Before) {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	server.EnableHTTP2 = true
	server.Config.ErrorLog = quiet
	server.StartTLS()
	p.server = server
	tb.Cleanup(func() {
		_ = server.Config.Close() // unlike server.Close, it does not wait for watches to end
	})

	config := rest.CopyConfig(cluster.Config)
	config.Host = server.URL
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if err := kube.WriteKubeconfig(p.Kubeconfig, cluster.Name, config); err != nil {
		tb.Fatal(err)
	}
	return p
}

// parseRequest reads /api/VERSION/REST or /apis/GROUP/VERSION/REST, where REST is [namespaces/NS/]RESOURCE[/NAME[/SUBRESOURCE]].
func parseRequest(r *http.Request) Request {
	request := Request{Method: r.Method, Write: r.Method != http.MethodGet && !r.URL.Query().Has("dryRun"), Abandoned: r.Context().Done()}
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	prefix := map[string]int{"api": 2, "apis": 3}[parts[0]]
	if prefix == 0 || len(parts) <= prefix {
		return request
	}
	parts = parts[prefix:]
	if parts[0] == "namespaces" && len(parts) > 2 {
		request.Namespace, parts = parts[1], parts[2:]
	}
	request.Resource = parts[0]
	if len(parts) > 1 {
		request.Name = parts[1]
	}
	if len(parts) > 2 {
		request.Resource += "/" + parts[2]
	}
	return request
}
