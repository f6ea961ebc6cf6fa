package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/hashicorp/yamux"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/wake"
)

const (
	firstPause = 250 * time.Millisecond
	lastPause  = 15 * time.Second
	// steady is how long a tunnel must have lasted for the back-off to start afresh.
	steady = 30 * time.Second
)

// Agent is a member's end of the tunnel.
type Agent struct {
	// Hub reads the gateway's address in Namespace, before each attempt.
	Hub                client.Reader
	Namespace, Cluster string
	// URL, if set, is dialled in place of the published one.
	URL string
	// Token returns the agent's current token for the hub. It is also called while the tunnel is open.
	Token func() string
	// Member must be allowed to impersonate users and groups.
	Member *rest.Config
	Log    logr.Logger
	// Report, if set, gets nil when the tunnel has opened, and the cause when it has closed or would not open.
	// It is called from one goroutine at a time.
	Report func(error)
	// Spread, if set, is added to each pause, so that a large fleet does not return at once.
	Spread func() time.Duration
}

// Serve keeps the tunnel open until ctx ends, and then returns nil. It fails only if agent.Member cannot be used.
func Serve(ctx context.Context, agent Agent) error {
	member, err := NewUpstream(agent.Member)
	if err != nil {
		return fmt.Errorf("prepare the tunnel's connection to the member: %w", err)
	}
	if agent.Report == nil {
		agent.Report = func(error) {}
	}
	if agent.Spread == nil {
		agent.Spread = func() time.Duration { return 0 }
	}
	var pause time.Duration
	for {
		lasted, err := agent.serveOnce(ctx, member)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // being told to stop is no failure
		}
		if pause == 0 || lasted > 0 { // once for each outage
			agent.Log.Error(err, "The tunnel is closed; will keep trying")
		}
		agent.Report(err)
		pause = nextPause(pause, lasted)
		wake.Sleep(ctx, wait.Jitter(pause, 1)+agent.Spread())
	}
}

func nextPause(previous, lasted time.Duration) time.Duration {
	if lasted >= steady {
		return firstPause
	}
	return min(max(2*previous, firstPause), lastPause)
}

// serveOnce returns how long the tunnel was open, and why it is not.
func (a Agent) serveOnce(ctx context.Context, member Upstream) (time.Duration, error) {
	conn, err := a.dial(ctx)
	if err != nil {
		return 0, err
	}
	config := muxConfig()
	config.StreamCloseTimeout = 0 // a reset would drop what a slow caller has yet to read
	mux, err := yamux.Server(conn, config)
	if err != nil {
		return 0, errors.Join(err, conn.Close())
	}
	defer mux.Close() //nolint:errcheck // it never fails

	opened, inService, ended := time.Now(), make(chan struct{}), make(chan error, 1)
	server := &http.Server{Handler: a.handler(member, sync.OnceFunc(func() { close(inService) })), ErrorLog: Quiet}
	go func() { ended <- server.Serve(mux) }()
	for awaited := inService; ; awaited = nil {
		select {
		case <-awaited:
			a.Log.Info("The tunnel is open")
			a.Report(nil)
		case err := <-ended:
			return time.Since(opened), fmt.Errorf("the connection to the hub's gateway ended: %w", err)
		case <-ctx.Done():
			return time.Since(opened), ctx.Err()
		}
	}
}

func (a Agent) handler(member Upstream, inService func()) http.Handler {
	relay := http.StripPrefix(memberPath, Relay{To: member, Failed: func(w http.ResponseWriter, request *http.Request, err error) {
		refusal, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			refusal = Refusal(http.StatusBadGateway, "the agent of cluster %s cannot reach its API server: %v", a.Cluster, err)
		}
		Refuse(w, request, refusal)
	}})
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path != tokenPath {
			relay.ServeHTTP(w, request)
			return
		}
		_, _ = io.WriteString(w, a.Token()) // the hub closes a tunnel that does not answer
		inService()
	})
}
