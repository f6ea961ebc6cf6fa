package tunnel

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/yamux"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

// published is a hub with one ConfigMap, or none if it is nil.
type published struct {
	client.Reader
	address *Address
}

func (p published) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if p.address == nil {
		return apierrors.NewNotFound(corev1.Resource("configmaps"), key.Name)
	}
	into.(*corev1.ConfigMap).Data = p.address.Data()
	return nil
}

func serve(t *testing.T, handler http.HandlerFunc) Address {
	t.Helper()
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return Address{URL: server.URL, CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}
}

func agentOf(gateway *Address) Agent {
	return Agent{Hub: published{address: gateway}, Namespace: "n", Cluster: "c", Token: func() string { return "hub-token" }}
}

// start runs an agent in front of a member, and returns the hub's end of each tunnel that it opens.
func start(t *testing.T, member http.HandlerFunc) <-chan *Session {
	t.Helper()
	sessions := make(chan *Session, 8)
	gateway := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if session, err := Accept(w); err == nil {
			sessions <- session
		}
	})
	agent, server := agentOf(&gateway), serve(t, member)
	agent.Member = &rest.Config{Host: server.URL, BearerToken: "member-token", TLSClientConfig: rest.TLSClientConfig{CAData: []byte(server.CA)}}
	ended := make(chan error)
	go func() { ended <- Serve(t.Context(), agent) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return sessions
}

func send(t *testing.T, session *Session, path string, header http.Header, read func(io.Reader) error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, session.Member().URL.String()+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header = header
	response, err := session.Member().Transport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(read(response.Body), response.Body.Close()); err != nil {
		t.Fatal(err)
	}
}

func get(t *testing.T, session *Session, path string, header http.Header) string {
	t.Helper()
	var text []byte
	send(t, session, path, header, func(body io.Reader) (err error) {
		text, err = io.ReadAll(body)
		return err
	})
	return string(text)
}

func echo(w http.ResponseWriter, request *http.Request) {
	fmt.Fprintln(w, request.RequestURI, request.Header.Get("Authorization"), request.Header.Get("Impersonate-User"))
}

var ann = http.Header{"Impersonate-User": {"ann"}}

func TestTheAgentLendsItsAccountToNobody(t *testing.T) {
	session := <-start(t, echo)
	const refused = "names no user"
	for name, c := range map[string]struct {
		path   string
		header http.Header
		want   string
	}{
		"a user":                  {"/a%2Fb?q=1", ann, "/a%2Fb?q=1 Bearer member-token ann"},
		"a credential of its own": {"/", http.Header{"Impersonate-User": {"ann"}, "Authorization": {"Bearer other"}}, "Bearer member-token ann"},
		"the token's path":        {tokenPath, ann, "/token Bearer member-token ann"},
		"nobody":                  {"/", http.Header{}, refused},
		"only a group":            {"/", http.Header{"Impersonate-Group": {"dev"}}, refused},
		"a blank user":            {"/", http.Header{"Impersonate-User": {" ", "ann"}}, refused},
		"a user for one hop":      {"/", http.Header{"Impersonate-User": {"ann"}, "Connection": {"Impersonate-User"}}, refused},
	} {
		if got := get(t, session, c.path, c.header); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTheAgentComesBack(t *testing.T) {
	sessions := start(t, echo)
	(<-sessions).Close()
	if token, err := (<-sessions).Token(t.Context()); token != "hub-token" || err != nil {
		t.Errorf("the second tunnel gave %q, %v", token, err)
	}
}

func TestACallerWhoStopsReadingHoldsUpNobody(t *testing.T) {
	flooding := make(chan struct{})
	session := <-start(t, func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/flood" {
			echo(w, request)
			return
		}
		for sent := 0; request.Context().Err() == nil; sent++ {
			if _, _ = w.Write(make([]byte, 1<<20)); sent == 1 { // more than the stream's window
				close(flooding)
			}
		}
	})
	send(t, session, "/flood", ann, func(io.Reader) error {
		<-flooding
		for range 20 {
			if got := get(t, session, "/other", ann); !strings.HasPrefix(got, "/other") {
				return fmt.Errorf("got %q", got)
			}
		}
		return nil
	})
}

func TestTheHubClosesATunnelInWhichTheAgentOpensAStream(t *testing.T) {
	gateway := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if _, err := Accept(w); err != nil {
			t.Error(err)
		}
	})
	conn, err := agentOf(&gateway).dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	mux, err := yamux.Server(conn, muxConfig())
	if err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, func() error {
		if _, err := mux.Open(); err == nil {
			return errors.New("the tunnel is open")
		}
		return nil
	})
}

func TestTheAgentSaysWhyItHasNoTunnel(t *testing.T) {
	other := serve(t, echo)
	for want, address := range map[string]*Address{
		"syncMode must be Dual":       nil,
		"run it with --gateway-url":   {CA: other.CA},
		"has no certificate":          {URL: other.URL},
		"is not of the form https://": {URL: strings.Replace(other.URL, "https", "http", 1), CA: other.CA},
		"200 OK, is not a gateway's;": &other,
	} {
		if _, err := agentOf(address).dial(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPausesGrowUntilATunnelLasts(t *testing.T) {
	for _, c := range []struct{ previous, lasted, want time.Duration }{
		{0, 0, firstPause},
		{time.Second, time.Second, 2 * time.Second},
		{lastPause, 0, lastPause},
		{lastPause, steady, firstPause},
	} {
		if got := nextPause(c.previous, c.lasted); got != c.want {
			t.Errorf("after a pause of %s and a tunnel of %s: %s, want %s", c.previous, c.lasted, got, c.want)
		}
	}
}
