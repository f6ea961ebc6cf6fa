package apiserver

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// newHTTPServer returns a server whose requests all end with ctx.
func newHTTPServer(ctx context.Context, handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: 1000},
		// It would answer "OPTIONS *" to anybody.
		DisableGeneralOptionsHandler: true,
		// What it would log are clients' failed handshakes, which any stranger can cause. Handlers log their own panics.
		ErrorLog: log.New(io.Discard, "", 0),
	}
}

func serveTLS(server *http.Server, listener net.Listener, certificate func() (*tls.Certificate, error)) error {
	server.TLSConfig = &tls.Config{
		MinVersion:     tls.VersionTLS12,
		ClientAuth:     tls.RequestClientCert,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() },
	}
	return server.ServeTLS(listener, "", "")
}

// shutDown gives finished answers a moment to leave, but does not wait for clients to hang up.
func shutDown(server *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		_ = server.Close() // nothing is left to try
	}
}

func withWarning(next http.Handler, text string) http.Handler {
	header, err := utilnet.NewWarningHeader(299, "", text)
	if text == "" || err != nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Warning", header)
		next.ServeHTTP(w, r)
	})
}
