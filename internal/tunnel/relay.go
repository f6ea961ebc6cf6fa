package tunnel

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
)

const forwardedFor = "X-Forwarded-For"

// Quiet is the log of servers and proxies, which would otherwise report every client that hangs up.
var Quiet = log.New(io.Discard, "", 0)

// Relay passes a request one stop on, and its answer back, however long that streams.
type Relay struct {
	To Upstream
	// Prepare, if set, edits the outgoing headers, after those that the request's Connection header names are dropped.
	Prepare func(http.Header)
	// Answered, if set, sees the response before its body is sent on. Its error goes to Failed.
	Answered func(*http.Response) error
	// Failed answers in place of the upstream.
	Failed func(http.ResponseWriter, *http.Request, error)
}

func (r Relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(r.To.URL)
			p.Out.Header[forwardedFor] = p.In.Header[forwardedFor]
			p.Out.Header.Del("Authorization") // it would take the place of the transport's
			if r.Prepare != nil {
				r.Prepare(p.Out.Header)
			}
		},
		Transport:      impersonating{r.To.Transport},
		ModifyResponse: r.Answered,
		ErrorHandler:   r.Failed,
		ErrorLog:       Quiet,
		BufferPool:     buffers{},
	}
	proxy.ServeHTTP(w, request)
}

// impersonating is the last check before a request gets Atoll's credential, with whose rights it must never run.
type impersonating struct{ next http.RoundTripper }

func (t impersonating) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get(authenticationv1.ImpersonateUserHeader) == "" {
		return nil, Refusal(http.StatusForbidden, "the request names no user to act as, and Atoll lends its own account to nobody")
	}
	return t.next.RoundTrip(request)
}

const bufferSize = 32 << 10

var bufferPool = sync.Pool{New: func() any { return new([bufferSize]byte) }}

type buffers struct{}

func (buffers) Get() []byte       { return bufferPool.Get().(*[bufferSize]byte)[:] }
func (buffers) Put(buffer []byte) { bufferPool.Put((*[bufferSize]byte)(buffer)) }
