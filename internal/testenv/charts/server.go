package charts

import (
	"bytes"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	helmrepo "helm.sh/helm/v4/pkg/repo/v1"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Username goes with Options.Password.
const Username = "reader"

// Options describe a server.
type Options struct {
	// Password, if set, is demanded with every request.
	Password string
	TLS      bool
}

// Server is a chart repository or a registry.
type Server struct {
	// URL is for spec.repo, and CA for spec.caBundle.
	URL, CA string
	// Down makes it drop every connection.
	Down atomic.Bool
	// Downloads counts the archives that it has sent, and Authorized the requests that came with credentials.
	Downloads, Authorized atomic.Int32
	// Add publishes an archive.
	Add func(tb testing.TB, archive []byte)

	// HTTP is the server itself.
	HTTP *httptest.Server
}

// Serve starts a server on loopback, for as long as the test runs.
func Serve(tb testing.TB, options Options, handler http.Handler) *Server {
	s := &Server{}
	s.HTTP = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.Down.Load() {
			panic(http.ErrAbortHandler)
		}
		if r.Header.Get("Authorization") != "" {
			s.Authorized.Add(1)
		}
		if username, password, _ := r.BasicAuth(); options.Password != "" && (username != Username || password != options.Password) {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			http.Error(w, "unauthorized", http.StatusUnauthorized)
			return
		}
		if r.Method == http.MethodGet && (strings.HasSuffix(r.URL.Path, ".tgz") || strings.Contains(r.URL.Path, "/blobs/sha256:")) {
			s.Downloads.Add(1)
		}
		handler.ServeHTTP(w, r)
	}))
	if s.HTTP.Config.ErrorLog = log.New(io.Discard, "", 0); options.TLS {
		s.HTTP.StartTLS()
		s.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.HTTP.Certificate().Raw}))
	} else {
		s.HTTP.Start()
	}
	tb.Cleanup(s.HTTP.Close)
	s.URL = s.HTTP.URL
	return s
}

// Repository starts an HTTP repository, whose index Helm's own code makes.
func Repository(tb testing.TB, options Options, archives ...[]byte) *Server {
	tb.Helper()
	var files sync.Map
	s := Serve(tb, options, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, found := files.Load(r.URL.Path); found {
			_, _ = w.Write(text.([]byte)) // a client may hang up
		} else {
			http.NotFound(w, r)
		}
	}))
	index := helmrepo.NewIndexFile()
	s.Add = func(tb testing.TB, archive []byte) {
		tb.Helper()
		loaded, err := loader.LoadArchive(bytes.NewReader(archive))
		check(tb, err)
		name := loaded.Name() + "-" + loaded.Metadata.Version + ".tgz"
		check(tb, index.MustAdd(loaded.Metadata, name, "", strings.TrimPrefix(fleet.Digest(archive), "sha256:")))
		text, err := yaml.Marshal(index)
		check(tb, err)
		files.Store("/"+name, archive)
		files.Store("/index.yaml", text)
	}
	for _, archive := range archives {
		s.Add(tb, archive)
	}
	return s
}
