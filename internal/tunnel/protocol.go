// Package tunnel carries a hub's requests to a member over a connection that the member's agent opened.
//
// The agent upgrades an HTTPS request to the hub's gateway. Both sides then run yamux on the connection, and the hub
// speaks HTTP/1.1 on streams of it, so that watches and the upgrades of exec and port-forward need nothing special.
package tunnel

import (
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	// Protocol is the value of the Upgrade header.
	Protocol = "atoll-tunnel/1"
	// PathPrefix is followed by a cluster's namespace, a slash and its name in the path at which its agent opens the tunnel.
	PathPrefix = "/tunnels/"

	// Inside the tunnel, callers' requests all lie under memberPath, so that none can ask for the agent's token.
	memberPath = "/member"
	tokenPath  = "/token"
)

func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval = 20 * time.Second      // NAT devices forget a quiet connection after as little as 30
	config.ConnectionWriteTimeout = 20 * time.Second // also how long a ping may take
	config.MaxStreamWindowSize = 1 << 20
	config.LogOutput = io.Discard // what ends a session is returned too
	return config
}
