package gateway

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	metav1apply "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

const (
	fieldOwner = client.FieldOwner("atoll-gateway")
	// breather gathers the changes of a burst of joins into one pass.
	breather   = 100 * time.Millisecond
	retryPause = 5 * time.Second
)

// publisher keeps the gateway's address in the agents' namespace, and a copy beside each cluster that can be reached.
// Every replica does so. They cannot fight, since each sets the URL only as it starts, and otherwise copies what it finds.
type publisher struct {
	hub       client.Client
	view      *view
	keys      *keyring
	options   Options
	announced bool
}

// run goes on from a first pass, which ended with err.
func (p *publisher) run(ctx context.Context, err error) {
	for ; ctx.Err() == nil; err = p.publish(ctx) {
		pause := p.options.Recheck
		if err != nil {
			p.options.Log.Error(err, "Cannot publish the gateway's address")
			pause = min(pause, retryPause)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		case <-p.view.changed:
			time.Sleep(breather)
		}
	}
}

func (p *publisher) publish(ctx context.Context) error {
	address, err := p.publishOriginal(ctx)
	if err != nil {
		return err
	}
	for _, object := range p.view.clusters.GetStore().List() {
		cluster := object.(*clustersapi.ManagedCluster)
		if needsCopy(cluster, cached[corev1.ConfigMap](p.view.addresses, cluster.Namespace, tunnel.AddressName), address) && p.view.member(cluster.Name) == cluster {
			err = cmp.Or(err, p.publishCopy(ctx, cluster, address))
		}
	}
	return err
}

// publishOriginal asks the server, since a stale view would undo what another replica has just written.
func (p *publisher) publishOriginal(ctx context.Context) (tunnel.Address, error) {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	var original corev1.ConfigMap
	if err := p.hub.Get(ctx, client.ObjectKey{Namespace: clustersapi.AgentsNamespace, Name: tunnel.AddressName}, &original); client.IgnoreNotFound(err) != nil {
		return tunnel.Address{}, err
	}
	found := tunnel.AddressIn(original.Data)
	address := tunnel.Address{URL: p.options.URL}
	if _, err := tunnel.ParseURL(found.URL); p.announced && original.UID != "" && (err == nil || found.URL == "") {
		address.URL = found.URL
	}
	keys, err := p.keys.refresh(ctx, hostsOf(p.options.URL, address.URL), time.Now())
	if err != nil {
		return tunnel.Address{}, err
	}
	address.CA = keys.ca
	if address != found {
		// The version keeps a slow replica from undoing the announcement of one that has just started.
		err = p.write(ctx, corev1apply.ConfigMap(tunnel.AddressName, clustersapi.AgentsNamespace).WithResourceVersion(original.ResourceVersion), address)
		if apierrors.IsConflict(err) {
			return p.publishOriginal(ctx)
		}
	}
	p.announced = p.announced || err == nil
	return address, err
}

func hostsOf(urls ...string) (hosts []string) {
	for _, text := range urls {
		if url, err := tunnel.ParseURL(text); err == nil {
			hosts = append(hosts, url.Hostname())
		}
	}
	return slices.Compact(hosts)
}

// needsCopy also keeps up a copy from before the cluster became Pull, so that its agent learns why it is refused.
func needsCopy(cluster *clustersapi.ManagedCluster, found *corev1.ConfigMap, address tunnel.Address) bool {
	if cluster.Namespace == clustersapi.AgentsNamespace {
		return false
	}
	if found == nil {
		return cluster.Spec.SyncMode != clustersapi.Pull
	}
	return tunnel.AddressIn(found.Data) != address ||
		!slices.ContainsFunc(found.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == cluster.UID })
}

func (p *publisher) publishCopy(ctx context.Context, cluster *clustersapi.ManagedCluster, address tunnel.Address) error {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	owner := metav1apply.OwnerReference().WithAPIVersion(clustersapi.GroupVersion.String()).WithKind("ManagedCluster").WithName(cluster.Name).WithUID(cluster.UID)
	err := p.write(ctx, corev1apply.ConfigMap(tunnel.AddressName, cluster.Namespace).WithOwnerReferences(owner), address)
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil // the cluster is going with its namespace
	}
	return err
}

func (p *publisher) write(ctx context.Context, configMap *corev1apply.ConfigMapApplyConfiguration, address tunnel.Address) error {
	if err := p.hub.Apply(ctx, configMap.WithData(address.Data()), fieldOwner, client.ForceOwnership); err != nil {
		return fmt.Errorf("write ConfigMap %s/%s: %w", *configMap.Namespace, tunnel.AddressName, err)
	}
	return nil
}
