// Package dashboard serves a page that shows a fleet and changes nothing. It is for one person, on loopback.
package dashboard

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"path"
	"time"

	"github.com/atoll-fleet/atoll/internal/wake"
)

//go:embed web/index.html web/assets
var web embed.FS

// DefaultAddress takes any free port.
const DefaultAddress = "127.0.0.1:0"

// ErrNotLoopback refuses an address that other machines could reach.
var ErrNotLoopback = errors.New("the dashboard acts with your credentials, so it listens only on loopback, such as 127.0.0.1:8080; from another machine, forward the port with ssh -L")

// Options say what is shown.
type Options struct {
	Source Source
	// Changed is raised when the Source may answer differently.
	Changed wake.Signal
	// Hub names the hub on the page.
	Hub string
	// Flags make a command reach that hub.
	Flags []string
	// Renewed, if set, is given the link that replaces one which was just used.
	Renewed func(link string)
}

// Server is a dashboard that has its port.
type Server struct {
	listener net.Listener
	guard    *guard
	api      *api
}

// Listen takes the port. Nothing is read until a browser asks.
func Listen(address string, options Options) (*Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if !isLoopback(host) {
		return nil, ErrNotLoopback
	}
	if host == "localhost" { // not left to a resolver
		host = "127.0.0.1"
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another port, or 0 for any", err)
	}
	s := &Server{listener: listener, api: newAPI(options)}
	s.guard = newGuard(func() {
		if options.Renewed != nil {
			options.Renewed(s.Link())
		}
	})
	return s, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// Link lets one browser in. Its token is in the fragment, which no request or log holds.
func (s *Server) Link() string {
	return "http://" + s.listener.Addr().String() + "/#token=" + s.guard.currentToken()
}

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go s.api.board.run(ctx)
	server := &http.Server{Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	context.AfterFunc(ctx, func() { _ = server.Close() }) // no request changes anything, so none needs to finish
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) routes() http.Handler {
	files, _ := fs.Sub(web, "web") // the name is valid
	page := func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "index.html") }
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", page)
	mux.HandleFunc("GET /clusters/", page)
	mux.HandleFunc("GET /subscriptions/", page)
	mux.HandleFunc("GET /assets/{file}", func(w http.ResponseWriter, r *http.Request) { serveAsset(w, r, files) })
	mux.HandleFunc("POST /session", s.guard.exchange)
	mux.Handle("GET /api/", s.guard.admit(s.api.routes()))
	return fence(mux)
}

// assetTypes does not rely on the system's table, in which Windows may call a script plain text.
var assetTypes = map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}

func serveAsset(w http.ResponseWriter, r *http.Request, files fs.FS) {
	name := r.PathValue("file")
	content, err := fs.ReadFile(files, "assets/"+name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", assetTypes[path.Ext(name)])
	_, _ = w.Write(content) // a browser that has left needs no answer
}
