package up

import (
	"errors"
	"fmt"
	"net"
	"path"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-fleet/atoll/internal/datadir"
	"github.com/atoll-fleet/atoll/internal/gateway"
	"github.com/atoll-fleet/atoll/internal/hub"
	"github.com/atoll-fleet/atoll/internal/sandbox"
)

// Options describe an embedded hub. Only DataDir is required.
type Options struct {
	DataDir string
	// Listen defaults to loopback, on the port of the last run.
	Listen string
	// TLSNames are the hosts, besides loopback and that of Listen, by which clients reach the hub.
	TLSNames []string
	// GatewayAddr defaults to Listen's host, on the port of the last run. The other two are as in gateway.Options.
	GatewayAddr, GatewayURL, GatewayPeerAddr string
	// Sandbox is the number of simulated members.
	Sandbox int
	// Etcd, if set, is used in place of an embedded one.
	Etcd *datadir.External
	// Quota limits an embedded etcd's database, in bytes.
	Quota int64
	// AuditDir, if set, gets a log of each API server's writes.
	AuditDir string
	// RevokeAdmin ends the credentials of all earlier kubeconfigs.
	RevokeAdmin bool
	// Controllers runs those of 'atoll hub' too, with its Health and Scheduling.
	Controllers bool
	Health      *hub.Health
	hub.Scheduling
	Log logr.Logger
	// OnStop, if set, is called as the hub begins to stop. What its parts log after that is noise.
	OnStop func()
}

// Validate speaks of the flags of 'atoll up'.
func (o Options) Validate() error {
	if o.DataDir == "" {
		return errors.New("--data-dir is empty; name the folder for the hub's data")
	}
	if err := CheckAddress("--listen", o.Listen); err != nil {
		return err
	}
	if err := gateway.CheckFlags(o.GatewayAddr, o.GatewayURL, o.GatewayPeerAddr); err != nil {
		return err
	}
	for _, name := range o.TLSNames {
		if net.ParseIP(name) == nil && len(validation.IsDNS1123Subdomain(name)) > 0 && len(validation.IsWildcardDNS1123Subdomain(name)) > 0 {
			return fmt.Errorf("--tls-san takes a lower-case host name or an IP address, without a port, not %q", name)
		}
	}
	if o.Etcd != nil {
		if prefix := o.Etcd.Prefix; prefix == "/" || prefix != path.Join("/", prefix) {
			return fmt.Errorf("--etcd-prefix takes a path such as %s, not %q", datadir.DefaultPrefix, prefix)
		}
		if err := o.Etcd.Validate(); err != nil {
			return err
		}
	}
	return sandbox.CheckCount(o.Sandbox)
}
