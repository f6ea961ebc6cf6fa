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
		return Listen("--listen", given)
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

// CheckAddress takes a flag that says where to listen. It may be empty.
func CheckAddress(flag, address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil && address != "" {
		return fmt.Errorf("%s takes HOST:PORT, such as 127.0.0.1:6443, not %q", flag, address)
	}
	return nil
}

// Listen binds the address that a flag gives.
func Listen(flag, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; if another program holds the port, stop it, or else give %s another address", err, flag)
	}
	return listener, nil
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
