package membership

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/spelling"
)

// ErrHasAgent means that a member connects to the hub, which therefore has no credential for it.
var ErrHasAgent = errors.New("is reached only through its agent")

// Reach returns the configuration with which the hub reaches a member, having checked that the member is who answers.
func Reach(ctx context.Context, hub client.Reader, name string) (*rest.Config, error) {
	known, err := readClusters(ctx, hub)
	if err != nil {
		return nil, err
	}
	seats := known.seatsOf(name)
	switch {
	case len(seats) == 0:
		var names []string
		for _, mc := range known.clusters {
			names = append(names, mc.Name)
		}
		return nil, fmt.Errorf("cluster %q is %w; %s", name, ErrNotMember, spelling.Advice(name, names, "'atoll clusters' lists the members"))
	case len(seats) > 1:
		return nil, ambiguous(name, seats)
	case seats[0].cluster.Spec.SyncMode != clustersapi.Push:
		return nil, fmt.Errorf("cluster %s %w", name, ErrHasAgent)
	}
	// Only now, and only there, so that nobody needs the right to read other members' credentials.
	if known, err = known.withCredentials(ctx, hub, seats[0].namespace); err != nil {
		return nil, err
	}
	own := known.seatsOf(name)[0]
	if own.credential == nil {
		return nil, fmt.Errorf("the hub has no credential for cluster %s; run 'atoll join %[1]s', or name the cluster itself with --kubeconfig", name)
	}
	config, err := reach(ctx, own)
	if err != nil {
		// Not wrapped: the remedies for a failed request would blame the hub's kubeconfig.
		return nil, fmt.Errorf("the hub's credential does not reach cluster %s: %s; see 'atoll clusters', or name the cluster itself with --kubeconfig", name, err.Error())
	}
	return config, nil
}

func reach(ctx context.Context, s seat) (*rest.Config, error) {
	credential, err := ParseCredential(s.credential)
	if err != nil {
		return nil, err
	}
	member, err := credential.client()
	if err != nil {
		return nil, err
	}
	if id, err := Identify(ctx, member); err != nil {
		return nil, err
	} else if id != credential.ClusterID {
		return nil, fmt.Errorf("another cluster answers at %s", credential.Server)
	}
	config, err := credential.Config()
	if err != nil {
		return nil, err
	}
	config.BearerToken = credential.Token.Value
	return config, nil
}
