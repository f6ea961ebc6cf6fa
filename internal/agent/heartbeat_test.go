package agent

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func sessionWith(t *testing.T, server string) *session {
	held := credential{namespace: "edge"}
	held.Server, held.Insecure = server, true
	s, err := (&Agent{}).newSession(held)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestNoHeartbeatComesBeforeTheFirstFinding(t *testing.T) {
	gone := httptest.NewTLSServer(nil)
	gone.Close()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		s := sessionWith(t, gone.URL)
		s.news.Raise()  // as after a list that was refused
		_ = s.beat(ctx) // it ends with ctx
		if s.failing.Load() {
			t.Error("a heartbeat was attempted")
		}
	})
}

func TestAThrottlingHubIsNotTakenForGone(t *testing.T) {
	for name, c := range map[string]struct {
		throttled int32
		away      bool
	}{
		"silent":     {0, true},
		"throttling": {1, false},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, giveUp := context.WithCancel(t.Context())
			var requests atomic.Int32
			hub := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1) > c.throttled {
					giveUp()
					<-r.Context().Done()
					panic(http.ErrAbortHandler) // returning would answer
				}
				w.Header().Set("Retry-After", "0")
				w.WriteHeader(http.StatusTooManyRequests)
			}))
			defer hub.Close()
			s := sessionWith(t, hub.URL)
			s.report.Reason = appsapi.ReasonReady
			_ = s.beat(ctx) // it ends with ctx
			if !s.failing.Load() || s.away.Load() != c.away {
				t.Errorf("after %d requests, failing is %t and away %t", requests.Load(), s.failing.Load(), s.away.Load())
			}
		})
	}
}
