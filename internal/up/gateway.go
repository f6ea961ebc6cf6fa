package up

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apiserver/pkg/authentication/authenticator"

	"github.com/atoll-fleet/atoll/internal/gateway"
)

// listenForGateway binds the given address. Else it takes, on the hub's host, the port of the last run, the one after
// the hub's, or a free one. Agents find a gateway that has moved, so a taken port does not keep the hub from starting.
func listenForGateway(given string, hub *net.TCPAddr, remembered int) (listener net.Listener, err error) {
	if given != "" {
		return Listen("--gateway-addr", given)
	}
	ports := []int{remembered, hub.Port + 1}
	for range 100 {
		ports = append(ports, 11000+rand.IntN(9000))
	}
	for _, port := range slices.DeleteFunc(ports, func(port int) bool { return port == 0 }) {
		if listener, err = net.Listen("tcp", (&net.TCPAddr{IP: hub.IP, Zone: hub.Zone, Port: port}).String()); err == nil {
			return listener, nil
		}
	}
	return nil, fmt.Errorf("find a free port for the gateway: %w; name one with --gateway-addr", err)
}

// gatewayAt returns the HOST:PORT by which others reach the gateway. hosts are the hub's, the best first.
func gatewayAt(bound *net.TCPAddr, hosts []string) string {
	host := bound.IP.String()
	if i := slices.IndexFunc(hosts, func(host string) bool { return !strings.HasPrefix(host, "*") }); i >= 0 && !bound.IP.IsLoopback() {
		host = hosts[i]
	} else if bound.IP.IsUnspecified() {
		host = loopback
	}
	return net.JoinHostPort(host, strconv.Itoa(bound.Port))
}

func (h *Hub) startGateway(ctx context.Context) error {
	_, hosts := reachedAt(h.options, h.listener.Addr().(*net.TCPAddr))
	h.gatewayURL = cmp.Or(h.options.GatewayURL, "https://"+gatewayAt(h.gateway.Addr().(*net.TCPAddr), hosts))
	running, err := gateway.Start(ctx, h.loopback, h.gateway, gateway.Options{
		URL: h.gatewayURL, PeerAddr: h.options.GatewayPeerAddr, Log: h.options.Log,
		// A CA alone would let in the administrator's revoked certificates.
		Certificates: authenticator.RequestFunc(h.authority.ByCertificate),
	})
	if err == nil {
		h.controllers.run(func(context.Context) error { return cmp.Or(running.Wait(), errors.New("the gateway stopped")) })
	}
	return err
}

// GatewayURL is where the members are reached.
func (h *Hub) GatewayURL() string { return h.gatewayURL }
