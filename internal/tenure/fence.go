package tenure

import (
	"context"
	"errors"
	"net/http"
)

// ErrLapsed is the answer to a write that was not sent.
var ErrLapsed = errors.New("not sent, since this process's Lease has run out and another may lead")

type lockKey struct{}

// Fence returns a context under which a Guard lets writes pass only while the Lease is held.
func (l *Lock) Fence(ctx context.Context) context.Context {
	return context.WithValue(ctx, lockKey{}, l)
}

// Guard wraps a transport. Reads pass, and so does everything outside a Fence.
func Guard(next http.RoundTripper) http.RoundTripper { return guard{next} }

type guard struct{ next http.RoundTripper }

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if l, fenced := request.Context().Value(lockKey{}).(*Lock); fenced && request.Method != http.MethodGet && !l.held() {
		if request.Body != nil {
			_ = request.Body.Close() // a RoundTripper must
		}
		return nil, ErrLapsed
	}
	return g.next.RoundTrip(request)
}

// WrappedRoundTripper lets the client library find the connections.
func (g guard) WrappedRoundTripper() http.RoundTripper { return g.next }
