package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/yamux"
)

// Session is the hub's end of a tunnel.
type Session struct {
	mux       *yamux.Session
	transport *http.Transport
}

// Accept turns an agent's request into a tunnel. The caller has checked who the agent is, and that it asks for Protocol.
func Accept(w http.ResponseWriter) (*Session, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, fmt.Errorf("take over the connection: %w", err)
	}
	if _, err := io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+Protocol+"\r\n\r\n"); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	config := muxConfig()
	config.StreamCloseTimeout = 10 * time.Second // frees an agent that is still writing to a caller who has gone
	mux, err := yamux.Client(struct {
		io.Reader
		io.WriteCloser
	}{buffered, conn}, config)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	s := &Session{mux: mux}
	s.transport = &http.Transport{
		DialContext: s.dial, DisableCompression: true,
		MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 1 << 20,
	}
	go func() {
		// A stream that an agent opened could only fill the hub's memory.
		_, _ = mux.Accept()
		s.Close()
	}()
	return s, nil
}

func (s *Session) dial(context.Context, string, string) (net.Conn, error) {
	opened, err := s.mux.OpenStream()
	if err != nil {
		return nil, err
	}
	return stream{opened}, nil
}

// stream closes as net/http expects. Left to yamux, a read would go on until the other side closes too.
type stream struct{ net.Conn }

func (s stream) Close() error { return errors.Join(s.SetDeadline(time.Unix(1, 0)), s.Conn.Close()) }

// Member is the way to the member's API server.
func (s *Session) Member() Upstream {
	return Upstream{URL: &url.URL{Scheme: "http", Host: "agent", Path: memberPath}, Transport: s.transport}
}

// Token asks the agent for its current token, so that a tunnel can outlive the one that opened it.
// The agent takes the first such question to mean that the tunnel is in service.
func (s *Session) Token(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent"+tokenPath, nil)
	if err != nil {
		return "", err
	}
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	token, err := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	return string(token), errors.Join(err, response.Body.Close())
}

// Done is closed when the tunnel is.
func (s *Session) Done() <-chan struct{} { return s.mux.CloseChan() }

// Close ends the tunnel and every request in it.
func (s *Session) Close() {
	_ = s.mux.Close() // it never fails
	s.transport.CloseIdleConnections()
}
