package sandbox

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

// Members' ports lie below those that systems give to outgoing connections, which could take one while it is closed.
const firstPort, portCount = 12000, 8000

// gate is a member's listener. It can be shut and opened again without the API server noticing.
type gate struct {
	address  *net.TCPAddr
	accepted chan net.Conn
	ended    chan struct{}
	end      sync.Once

	mu sync.Mutex
	// port is nil while the gate is shut.
	port        net.Listener
	connections map[net.Conn]struct{}
}

// newGate listens on the given loopback port or, if that is taken or zero, on another.
func newGate(port int) (g *gate, err error) {
	g = &gate{accepted: make(chan net.Conn), ended: make(chan struct{}), connections: map[net.Conn]struct{}{}}
	for attempt := range 100 {
		if attempt > 0 || port == 0 {
			port = firstPort + rand.IntN(portCount)
		}
		g.address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}
		if err = g.open(); err == nil {
			return g, nil
		}
	}
	return nil, fmt.Errorf("find a free port: %w", err)
}

func (g *gate) open() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case <-g.ended:
		return net.ErrClosed
	default:
	}
	if g.port != nil {
		return nil
	}
	port, err := net.ListenTCP("tcp", g.address)
	if err != nil {
		return err
	}
	g.port = port
	go g.admit(port)
	return nil
}

// shut drops every connection. New ones are refused.
func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.port != nil {
		_ = g.port.Close() // it is given up either way
		g.port = nil
	}
	for connection := range g.connections {
		_ = connection.Close() // likewise
	}
	clear(g.connections)
}

// admit passes a port's connections to Accept, for as long as it is the gate's port.
func (g *gate) admit(port net.Listener) {
	for {
		connection, err := port.Accept()
		g.mu.Lock()
		current := g.port == port
		if current && err == nil {
			g.connections[connection] = struct{}{}
		}
		g.mu.Unlock()
		switch {
		case !current:
			if err == nil {
				_ = connection.Close() // it came just as the gate was shut
			}
			return
		case err != nil:
			time.Sleep(100 * time.Millisecond) // out of file descriptors, most likely
		default:
			select {
			case g.accepted <- gateConn{connection, g}:
			case <-g.ended:
				_ = connection.Close() // nobody will serve it
			}
		}
	}
}

func (g *gate) Accept() (net.Conn, error) {
	select {
	case connection := <-g.accepted:
		return connection, nil
	case <-g.ended:
		return nil, net.ErrClosed
	}
}

// Close leaves open connections to the server, which lets their requests finish.
func (g *gate) Close() error {
	g.end.Do(func() { close(g.ended) })
	g.mu.Lock()
	defer g.mu.Unlock()
	port := g.port
	g.port = nil
	if port == nil {
		return nil
	}
	return port.Close()
}

func (g *gate) Addr() net.Addr { return g.address }

type gateConn struct {
	net.Conn
	gate *gate
}

func (c gateConn) Close() error {
	c.gate.mu.Lock()
	delete(c.gate.connections, c.Conn)
	c.gate.mu.Unlock()
	return c.Conn.Close()
}
