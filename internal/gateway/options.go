package gateway

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apiserver/pkg/authentication/authenticator"

	"github.com/atoll-fleet/atoll/internal/tunnel"
)

const defaultRecheck = 30 * time.Second

// Options configure one replica's gateway. All are optional.
type Options struct {
	// URL is where callers and agents reach the gateway. It defaults to the listener's address, if that names a host.
	URL string
	// PeerAddr is the HOST:PORT at which other replicas reach this one's listener. It has the same default.
	PeerAddr string
	// Identity names the replica in the records of who holds which tunnel.
	Identity string
	// Certificates names the user of a client certificate. The default goes by the CA that the hub's cluster publishes.
	Certificates authenticator.Request
	// Recheck is how often open tunnels and streams, and the gateway's own CA, are checked again.
	Recheck time.Duration
	Log     logr.Logger
}

// CheckFlags speaks of --gateway-addr, --gateway-url and --gateway-peer-addr, any of which may be empty.
func CheckFlags(addr, url, peerAddr string) error {
	if _, _, err := splitAddress(addr); addr != "" && err != nil {
		return fmt.Errorf("--gateway-addr takes HOST:PORT, such as 127.0.0.1:8443, not %q", addr)
	}
	if _, err := tunnel.ParseURL(url); url != "" && err != nil {
		return fmt.Errorf("--gateway-url: %w", err)
	}
	if host, port, err := splitAddress(peerAddr); peerAddr != "" && (err != nil || port == 0 || !namesHost(host)) {
		return fmt.Errorf("--gateway-peer-addr takes the HOST:PORT at which other replicas reach this one, such as 10.0.0.7:8443, not %q", peerAddr)
	}
	return nil
}

func splitAddress(address string) (host string, port uint64, err error) {
	host, text, splitErr := net.SplitHostPort(address)
	port, err = strconv.ParseUint(text, 10, 16)
	return host, port, errors.Join(splitErr, err)
}

func namesHost(host string) bool { return host != "" && !net.ParseIP(host).IsUnspecified() }

func (o Options) withDefaults(bound string) (Options, error) {
	if err := CheckFlags("", o.URL, o.PeerAddr); err != nil {
		return o, err
	}
	if host, _, _ := net.SplitHostPort(bound); namesHost(host) {
		if o.URL == "" {
			o.URL = "https://" + bound
		}
		if o.PeerAddr == "" {
			o.PeerAddr = bound
		}
	}
	if url, err := tunnel.ParseURL(o.URL); err == nil {
		o.URL = url.String()
	}
	if host, port, err := net.SplitHostPort(o.PeerAddr); err == nil {
		o.PeerAddr = net.JoinHostPort(host, port) // a URL allows brackets only around IPv6
	}
	if o.Identity == "" {
		o.Identity = o.PeerAddr
	}
	if o.Recheck == 0 {
		o.Recheck = defaultRecheck
	}
	return o, nil
}
