package fault

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// link is the network between one of Atoll's processes and one API server.
type link struct {
	name, address, kubeconfig string
	forward                   *httputil.ReverseProxy
	// open counts the requests under way, and expired the watches that were told that their history is gone.
	open, expired atomic.Int64

	mu       sync.Mutex
	server   *http.Server
	cuts     int
	troubles []*trouble
}

// trouble acts on a link's requests. Each function may be nil, and may block.
type trouble struct {
	// before returns true if it has answered in the server's place.
	before func(http.ResponseWriter, *http.Request) bool
	// after sees a write that the server has carried out, and returns true to lose the reply.
	after func(*http.Request) bool
	// during is called before each piece of a watch is passed on.
	during func(*http.Request)
}

var certificate = sync.OnceValues(func() (pair struct{ public, private []byte }, err error) {
	pair.public, pair.private, err = cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	return pair, err
})

// newLink passes on the caller's token. A client certificate in the server's config stands for every caller.
func newLink(t *testing.T, name string, server *rest.Config) *link {
	t.Helper()
	l := &link{name: name, address: must(testenv.FreeAddress())(t), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), cuts: 1}
	target := must(url.Parse(server.Host))(t)
	l.forward = &httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:      must(rest.TransportFor(&rest.Config{TLSClientConfig: server.TLSClientConfig}))(t),
		FlushInterval:  -1,
		ErrorLog:       log.New(io.Discard, "", 0),
		ErrorHandler:   func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ModifyResponse: l.reply,
	}
	config := &rest.Config{Host: "https://" + l.address, BearerToken: server.BearerToken, TLSClientConfig: rest.TLSClientConfig{CAData: must(certificate())(t).public}}
	if config.BearerToken == "" {
		config.BearerToken = "unused"
	}
	check(t, kube.WriteKubeconfig(l.kubeconfig, "link", config))
	check(t, l.mend())
	t.Cleanup(func() { l.cut() })
	return l
}

// cut ends all connections and refuses new ones, until mend has been called as often. It tells whether a request was under way.
func (l *link) cut() (hit bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	hit = l.open.Load() > 0
	if l.cuts++; l.cuts == 1 {
		_ = l.server.Close() // it has one listener, which is open
	}
	return hit
}

func (l *link) mend() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cuts--; l.cuts > 0 {
		return nil
	}
	pair, _ := certificate() // newLink has checked it
	key, err := tls.X509KeyPair(pair.public, pair.private)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", l.address)
	if err != nil {
		return err
	}
	// Serve may start after Close, and the address must be free when that returns.
	started := make(chan struct{})
	server := &http.Server{
		Handler: l, TLSConfig: &tls.Config{Certificates: []tls.Certificate{key}}, ErrorLog: l.forward.ErrorLog,
		BaseContext: func(net.Listener) context.Context { close(started); return context.Background() },
	}
	go server.ServeTLS(listener, "", "") //nolint:errcheck // it ends when it is closed
	<-started
	l.server = server
	return nil
}

// add brings a trouble until the returned function is called.
func (l *link) add(added *trouble) (remove func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.troubles = append(slices.Clip(l.troubles), added)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.troubles = slices.DeleteFunc(slices.Clone(l.troubles), func(other *trouble) bool { return other == added })
	}
}

func (l *link) current() []*trouble {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.troubles
}

func (l *link) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.open.Add(1)
	defer l.open.Add(-1)
	for _, trouble := range l.current() {
		if trouble.before != nil && trouble.before(w, r) {
			return
		}
	}
	l.forward.ServeHTTP(w, r)
}

func (l *link) reply(response *http.Response) error {
	r := response.Request
	if r.URL.Query().Has("watch") {
		response.Body = watchBody{response.Body, l, r}
	}
	if r.Method == http.MethodGet || r.URL.Query().Has("dryRun") || response.StatusCode >= http.StatusMultipleChoices {
		return nil
	}
	for _, trouble := range l.current() {
		if trouble.after != nil && trouble.after(r) {
			return http.ErrAbortHandler
		}
	}
	return nil
}

type watchBody struct {
	io.ReadCloser
	link    *link
	request *http.Request
}

func (b watchBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if bytes.Contains(into[:n], []byte(metav1.StatusReasonExpired)) { // as plain in protobuf as in JSON
		b.link.expired.Add(1)
	}
	for _, trouble := range b.link.current() {
		if trouble.during != nil && n > 0 {
			trouble.during(b.request)
		}
	}
	return n, err
}
