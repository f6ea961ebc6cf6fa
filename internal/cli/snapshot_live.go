package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/snapshot"
)

const (
	snapshotPageSize = 500
	// snapshotPageTimeout is a little more than an API server allows itself.
	snapshotPageTimeout = 70 * time.Second
)

// lackingKind says what follows when a kind cannot be listed. The other kinds are required.
var lackingKind = map[string]string{
	"Namespace":           "namespace selectors see no labels",
	"PriorityClass":       "only the system classes are known",
	"LimitRange":          "their defaults are not applied",
	"PodDisruptionBudget": "no budget protects a pod",
	"PodMetrics":          "usage is unknown",
}

// readCluster lists a snapshot's kinds in the member or in the kubeconfig's cluster.
func (a *app) readCluster(ctx context.Context, f *snapshotFlags, reader *snapshot.Reader) error {
	config, err := a.snapshotConfig(ctx, f.cluster)
	if err != nil {
		return err
	}
	config.Timeout, config.WarningHandler = snapshotPageTimeout, a.serverWarnings
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return listCluster(ctx, server.RESTClient(), reader, !f.withoutMetrics,
		fmt.Errorf("the cluster at %s has no nodes; choose another with --context, a member with --cluster, or a file with --snapshot", config.Host))
}

func listCluster(ctx context.Context, server rest.Interface, reader *snapshot.Reader, withMetrics bool, noNodes error) error {
	for _, kind := range snapshot.Kinds {
		isMetrics := kind.Name == "PodMetrics"
		if isMetrics && !withMetrics {
			continue
		}
		err := listKind(ctx, server, kind, reader)
		resource := kind.Resource.GroupResource()
		// Metrics come from an add-on, which is often absent or down.
		_, refused := errors.AsType[*apierrors.StatusError](err)
		switch consequence, optional := lackingKind[kind.Name]; {
		case isMetrics && apierrors.IsNotFound(err):
		case isMetrics && refused, optional && (apierrors.IsForbidden(err) || apierrors.IsNotFound(err)):
			reader.Warn(fmt.Sprintf("%s cannot be listed, so %s: %v", resource, consequence, err))
		case apierrors.IsResourceExpired(err):
			return fmt.Errorf("the cluster forgot the list of %s before its last page was read; try again", resource)
		case err != nil:
			return fmt.Errorf("list %s: %w", resource, err)
		case kind.Name == "Node" && reader.Nodes() == 0:
			return noNodes
		}
	}
	return nil
}

func (a *app) snapshotConfig(ctx context.Context, member string) (*rest.Config, error) {
	if member == "" {
		return a.restConfig()
	}
	hub, err := a.hubClient()
	if err != nil {
		return nil, err
	}
	return a.reachMember(ctx, hub, member)
}

func listKind(ctx context.Context, server rest.Interface, kind *snapshot.Kind, reader *snapshot.Reader) error {
	root := "/apis"
	if kind.Resource.Group == "" {
		root = "/api"
	}
	for token := ""; ; {
		request := server.Get().AbsPath(root, kind.Resource.Group, kind.Resource.Version, kind.Resource.Resource).
			SetHeader("Accept", "application/json").Param("limit", strconv.Itoa(snapshotPageSize))
		if token != "" {
			request.Param("continue", token)
		}
		result := request.Do(ctx)
		if err := result.Error(); err != nil {
			return err
		}
		page, err := result.Raw()
		if err == nil {
			token, err = reader.ReadPage(ctx, bytes.NewReader(page), "the server's answer")
		}
		if err != nil || token == "" {
			return err
		}
	}
}
