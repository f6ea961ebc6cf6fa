package inmemory

import (
	"bytes"
	"io"
	"net"
	"sync"
	"time"
)

// idleBuffer is the most that an empty queue holds on to. An API server opens a connection for every kind.
const idleBuffer = 64 << 10

// Pipe is like net.Pipe, but its writes never wait and it has no deadlines. It is for gRPC, which stops reading while it has many
// answers to send: with a bounded buffer, a crowd of requests leaves both ends waiting for each other. Its flow control bounds what is queued.
func Pipe() (net.Conn, net.Conn) {
	up, down := newQueue(), newQueue()
	return pipeEnd{in: down, out: up}, pipeEnd{in: up, out: down}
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

func (pipeEnd) LocalAddr() net.Addr              { return address }
func (pipeEnd) RemoteAddr() net.Addr             { return address }
func (pipeEnd) SetDeadline(time.Time) error      { return nil }
func (pipeEnd) SetReadDeadline(time.Time) error  { return nil }
func (pipeEnd) SetWriteDeadline(time.Time) error { return nil }
