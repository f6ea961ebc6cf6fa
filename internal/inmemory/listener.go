// Package inmemory connects a client and a server within one process.
package inmemory

import (
	"context"
	"net"
	"sync"
	"syscall"
)

var address = &net.UnixAddr{Net: "pipe", Name: "memory"}

// Listener accepts the connections that its Dial makes.
type Listener struct {
	pair        func() (net.Conn, net.Conn)
	connections chan net.Conn
	closed      chan struct{}
	once        sync.Once
}

// Listen takes what makes the two ends of a connection: net.Pipe or Pipe.
func Listen(pair func() (net.Conn, net.Conn)) *Listener {
	return &Listener{pair: pair, connections: make(chan net.Conn), closed: make(chan struct{})}
}

// Accept waits for a Dial.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case connection := <-l.connections:
		return connection, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close leaves the open connections alone.
func (l *Listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// Addr names no real address.
func (l *Listener) Addr() net.Addr { return address }

// Dial waits for an Accept.
func (l *Listener) Dial(ctx context.Context) (net.Conn, error) {
	client, server := l.pair()
	select {
	case l.connections <- server:
		return client, nil
	case <-l.closed:
		return nil, syscall.ECONNREFUSED
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
