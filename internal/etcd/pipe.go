package etcd

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// idleBuffer is the most that an empty queue holds on to. An API server opens a connection for every kind.
const idleBuffer = 64 << 10

// pipeListener makes connections in memory whose writes never wait. gRPC stops reading while it has many answers
// to send, so with a bounded buffer a crowd of requests leaves both ends waiting for each other. Its flow control bounds what is queued.
type pipeListener struct {
	connections chan net.Conn
	closed      chan struct{}
	close       func()
}

func newPipeListener() *pipeListener {
	l := &pipeListener{connections: make(chan net.Conn), closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() { close(l.closed) })
	return l
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case connection := <-l.connections:
		return connection, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.close()
	return nil
}

func (l *pipeListener) Addr() net.Addr { return inMemory }

var inMemory = &net.UnixAddr{Net: "pipe", Name: "memory"}

func (l *pipeListener) dial(ctx context.Context) (net.Conn, error) {
	up, down := newQueue(), newQueue()
	select {
	case l.connections <- pipeEnd{in: up, out: down}:
		return pipeEnd{in: down, out: up}, nil
	case <-l.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// queue is one direction of a connection.
type queue struct {
	changed *sync.Cond
	unread  bytes.Buffer
	closed  bool
}

func newQueue() *queue { return &queue{changed: sync.NewCond(&sync.Mutex{})} }

func (q *queue) close() {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	q.closed = true
	q.changed.Broadcast()
}

// pipeEnd has no deadlines: its peer is in the same process, and closes it.
type pipeEnd struct{ in, out *queue }

func (e pipeEnd) Read(into []byte) (int, error) {
	q := e.in
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	for q.unread.Len() == 0 && !q.closed {
		q.changed.Wait()
	}
	n, err := q.unread.Read(into)
	if q.unread.Len() == 0 && q.unread.Cap() > idleBuffer {
		q.unread = bytes.Buffer{}
	}
	return n, err
}

func (e pipeEnd) Write(text []byte) (int, error) {
	q := e.out
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	if q.closed {
		return 0, io.ErrClosedPipe
	}
	q.changed.Signal()
	return q.unread.Write(text)
}

func (e pipeEnd) Close() error {
	e.in.close()
	e.out.close()
	return nil
}

func (pipeEnd) LocalAddr() net.Addr              { return inMemory }
func (pipeEnd) RemoteAddr() net.Addr             { return inMemory }
func (pipeEnd) SetDeadline(time.Time) error      { return nil }
func (pipeEnd) SetReadDeadline(time.Time) error  { return nil }
func (pipeEnd) SetWriteDeadline(time.Time) error { return nil }
