package cli

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/gateway"
	"github.com/atoll-fleet/atoll/internal/membership"
)

// reachMember returns the hub's own way to a push member. To any other it goes through the gateway, as the user.
func (c *connection) reachMember(ctx context.Context, hub client.Reader, name string) (*rest.Config, error) {
	config, err := membership.Reach(ctx, hub, name)
	if !errors.Is(err, membership.ErrHasAgent) {
		return config, err
	}
	address, err := gateway.Locate(ctx, hub, name, "")
	if err != nil {
		return nil, err
	}
	if address.URL == "" {
		return nil, fmt.Errorf("cluster %s is reached through the gateway, and the hub does not say where that is; give the hub a --gateway-url", name)
	}
	if config, err = c.restConfig(); err != nil {
		return nil, err
	}
	config.Host, config.WarningHandler = address.URL+gateway.Path(name), rest.NoWarnings{}
	config.CAData, config.CAFile, config.ServerName, config.Insecure = []byte(address.CA), "", "", false
	return config, nil
}
