package up

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
)

const loopback = "127.0.0.1"

// listen binds the given address, or else loopback at the remembered port, or else at a free one.
func listen(given string, remembered int) (listener net.Listener, err error) {
	if given != "" {
		return address{"--listen", given}.listen()
	}
	if remembered != 0 {
		if listener, err = net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(remembered))); err != nil {
			return nil, fmt.Errorf("the hub cannot have the port of its last run: %w; stop the program that holds it, or move the hub with --listen", err)
		}
		return listener, nil
	}
	// The system would choose among the ports of outgoing connections, one of which may hold it at the next start.
	for range 100 {
		if listener, err = net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(11000+rand.IntN(9000)))); err == nil {
			return listener, nil
		}
	}
	return nil, fmt.Errorf("find a free port: %w; name one with --listen", err)
}

func (a address) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", a.value)
	if err != nil {
		return nil, fmt.Errorf("%w; if another program holds the port, stop it, or else give %s another address", err, a.name)
	}
	return listener, nil
}

// reserve finds a taken port before anything has started. It holds the ports until release, so that nothing else is given one.
func reserve(addresses []address) (release func(), err error) {
	var held []net.Listener
	release = func() {
		for _, listener := range held {
			_ = listener.Close() // never used
		}
	}
	for _, a := range addresses {
		if a.value == "" {
			continue
		}
		listener, err := a.listen()
		if err != nil {
			release()
			return nil, err
		}
		held = append(held, listener)
	}
	return release, nil
}

// reachedAt returns the hub's URL on this machine, and the hosts that its certificate must name.
func reachedAt(options Options, bound *net.TCPAddr) (url string, hosts []string) {
	hosts = slices.Clone(options.TLSNames)
	host, _, _ := net.SplitHostPort(options.Listen)
	if host == "" || bound.IP.IsUnspecified() {
		host = loopback
	} else {
		hosts = append(hosts, host)
	}
	if own, err := os.Hostname(); err == nil && bound.IP.IsUnspecified() {
		hosts = append(hosts, strings.ToLower(own))
	}
	return "https://" + net.JoinHostPort(host, strconv.Itoa(bound.Port)), hosts
}
