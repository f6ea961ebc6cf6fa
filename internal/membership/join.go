package membership

import (
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

var (
	errBeingDeleted   = errors.New("it is being deleted")
	errTakenMeanwhile = errors.New("another cluster has just joined in this namespace")
)

// memberError does not unwrap, so that no caller takes it for a failure of the hub and suggests the wrong remedy.
type memberError struct{ error }

// JoinRequest describes a cluster to add.
type JoinRequest struct {
	Name string
	// Namespace is the cluster's namespace on the hub. Empty means the one that it has, else the default.
	Namespace string
	// Labels are added to those that the cluster has.
	Labels map[string]string
	// Hub makes the cluster a child hub. One that has joined as such stays one.
	Hub bool
	// Member is an administrator's way into the cluster. Only its address and its trust are stored.
	Member *rest.Config
}

// Joined is the outcome of Join.
type Joined struct {
	Cluster *clustersapi.ManagedCluster
	// Again is set when the cluster already had a credential, which was replaced.
	Again    bool
	Warnings []string
}

// Join makes a cluster a member that the hub pushes to. It writes nothing until every check has passed,
// and is safe to repeat: that refreshes the credential and updates the labels.
func Join(ctx context.Context, hub client.Client, request JoinRequest) (*Joined, error) {
	if err := request.Validate(); err != nil {
		return nil, err
	}
	endpoint, err := EndpointOf(request.Member)
	if err != nil {
		return nil, fmt.Errorf("the member's kubeconfig: %w", err)
	}
	known, err := readRosterWithAgents(ctx, hub)
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(request.Member)
	config.Timeout, config.QPS = memberTimeout, -1
	member, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("the member's kubeconfig: %w", err)
	}
	j := &joining{hub: hub, member: member, labels: request.Labels, asHub: request.Hub}
	j.credential.ClusterName, j.credential.Endpoint = request.Name, endpoint
	system, err := systemNamespace(ctx, member)
	if err != nil {
		return nil, memberError{fmt.Errorf("reach the member at %s: %w; check that it is up, and that --member-kubeconfig and --member-context name it and an administrator", endpoint.Server, err)}
	}
	j.credential.ClusterID, j.simulated = string(system.UID), system.Labels[clustersapi.LabelSimulated] == "true"
	if j.seat, err = known.claim(request.Name, request.Namespace, j.credential.ClusterID); err != nil {
		return nil, err
	}
	if err = checkRole(j.seat.cluster, request.Hub); err == nil && request.Hub {
		err = checkChild(ctx, hub, config, request.Name, j.credential.ClusterID)
	}
	if err != nil {
		return nil, err
	}
	if j.credential.Account, err = j.accountName(ctx); err != nil {
		return nil, err
	}
	if err := j.rehearse(ctx); err != nil {
		return nil, fmt.Errorf("%w; nothing was changed", err)
	}
	if err := j.makeCredential(ctx); err != nil {
		return nil, memberError{err}
	}
	if j.seat.agent != nil { // first, as two deliverers would undo each other's work
		err = dismiss(ctx, hub, j.seat.namespace)
	}
	var cluster *clustersapi.ManagedCluster
	if err == nil {
		cluster, err = j.register(ctx, hub, func(err error) error { return err })
	}
	if err != nil {
		return nil, fmt.Errorf("%w; run the command again to finish", err)
	}
	return &Joined{Cluster: cluster, Again: j.seat.cluster != nil && j.seat.credential != nil, Warnings: j.warnings()}, nil
}

type joining struct {
	hub        client.Client
	member     kubernetes.Interface
	labels     map[string]string
	simulated  bool
	asHub      bool
	seat       seat
	credential Credential
}

// accountName differs from hub to hub, so that leaving one hub does not cut a member off from the next.
func (j *joining) accountName(ctx context.Context) (string, error) {
	if j.seat.credential != nil {
		if account := identityIn(j.seat.credential).Account; account != "" {
			return account, nil
		}
	}
	system := &corev1.Namespace{}
	if err := j.hub.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("identify the hub: %w", err)
	}
	return "atoll-hub-" + fleet.Hash(string(system.UID))[:8], nil
}

// rehearse has both servers judge the writes without making them.
func (j *joining) rehearse(ctx context.Context) error {
	if err := grant(ctx, j.member, j.credential.Account, []string{metav1.DryRunAll}); err != nil {
		return memberError{fmt.Errorf("joining needs an administrator of the member: %w", err)}
	}
	_, err := j.register(ctx, client.NewDryRunClient(j.hub), client.IgnoreNotFound) // a dry run makes no namespace
	return err
}

func (j *joining) makeCredential(ctx context.Context) error {
	account := j.credential.Account
	err := grant(ctx, j.member, account, nil)
	if err == nil {
		j.credential.Token, err = RequestToken(ctx, j.member.CoreV1(), account)
	}
	if err == nil {
		if err = j.credential.verify(ctx); err != nil {
			err = fmt.Errorf("%s does not accept a ServiceAccount token (%w); use a kubeconfig that names the API server itself, not a gateway with a login of its own", j.credential.Server, err)
		}
	}
	if err != nil && j.seat.credential == nil && deleteAccount(context.WithoutCancel(ctx), j.member, account) != nil {
		return fmt.Errorf("%w; to undo the attempt, %s", err, deleteAccountByHand(account))
	}
	return err
}

// register writes the hub's objects, the ManagedCluster last so that it is never seen without its credential.
func (j *joining) register(ctx context.Context, hub client.Client, filter func(error) error) (*clustersapi.ManagedCluster, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: j.seat.namespace}}
	secret := emptyCredentialSecret(namespace.Name)
	cluster := &clustersapi.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: j.credential.ClusterName}}
	for _, step := range []struct {
		kind   string
		object client.Object
		change controllerutil.MutateFn
	}{
		{"namespace", namespace, func() error {
			if namespace.DeletionTimestamp != nil {
				return errBeingDeleted
			}
			return nil
		}},
		{"Secret", secret, func() error {
			if id := identityIn(secret).ClusterID; id != "" && id != j.credential.ClusterID {
				return errTakenMeanwhile
			}
			j.credential.Store(secret)
			return nil
		}},
		{clustersapi.KindManagedCluster, cluster, func() error { return j.complete(cluster) }},
	} {
		err := retry.OnError(retry.DefaultBackoff, lostRace, func() error {
			_, err := controllerutil.CreateOrUpdate(ctx, hub, step.object, step.change)
			return err
		})
		if filter(err) != nil {
			return nil, fmt.Errorf("write %s %s on the hub: %w", step.kind, step.object.GetName(), err)
		}
	}
	return cluster, nil
}

func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func (j *joining) complete(cluster *clustersapi.ManagedCluster) error {
	if cluster.DeletionTimestamp != nil {
		return errBeingDeleted
	}
	cluster.Spec.Hub = cluster.Spec.Hub || j.asHub
	describe(cluster, clustersapi.Push, j.credential.ClusterID, j.labels, j.simulated)
	return nil
}

// describe writes what joining decides into a ManagedCluster, and keeps the rest.
func describe(cluster *clustersapi.ManagedCluster, mode clustersapi.SyncMode, id string, labels map[string]string, simulated bool) {
	cluster.Spec.SyncMode, cluster.Spec.ClusterID = mode, id
	cluster.Labels = fleet.NewCluster(cluster).Labels
	maps.Copy(cluster.Labels, labels)
	delete(cluster.Labels, clustersapi.LabelSimulated)
	if simulated {
		cluster.Labels[clustersapi.LabelSimulated] = "true"
	}
	delete(cluster.Annotations, clustersapi.AnnotationEvacuate)
}

func (j *joining) warnings() []string {
	var warnings []string
	if j.credential.Insecure {
		warnings = append(warnings, "the kubeconfig says insecure-skip-tls-verify, so the hub will send its token to whoever answers at "+j.credential.Server+"; join again with a certificate authority")
	}
	if j.seat.agent != nil {
		warnings = append(warnings, "the cluster's agent is no longer admitted; remove it from the member with 'atoll uninstall --agent'")
	}
	before := j.seat.cluster
	if before == nil {
		return warnings
	}
	if before.Spec.SyncMode != clustersapi.Push {
		warnings = append(warnings, fmt.Sprintf("spec.syncMode was %s and is now Push", before.Spec.SyncMode))
	}
	if id := before.Spec.ClusterID; id != "" && id != j.credential.ClusterID {
		warnings = append(warnings, fmt.Sprintf("spec.clusterId was %s and is now %s, the UID of the member's kube-system namespace", id, j.credential.ClusterID))
	}
	if fleet.NewCluster(before).Evacuating {
		warnings = append(warnings, "the cluster was being evacuated; that is called off, and its workloads will be delivered again")
	}
	return warnings
}
