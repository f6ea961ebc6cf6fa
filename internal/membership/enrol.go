package membership

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// agentTokenLifetime bounds the time that a cluster can be away: at least two thirds of it. A hub may grant less.
const agentTokenLifetime = 90 * 24 * time.Hour

// An agent's ServiceAccount on the hub says whose it is. These are stored, so they must never change.
const (
	annotationKey   = "clusters.clusternet.io/agent-key"
	annotationToken = "clusters.clusternet.io/bootstrap-token"
)

// Refusal is a reason not to admit a cluster. Unlike other errors, it does not pass.
type Refusal struct{ error }

// Refuse marks an error as a Refusal.
func Refuse(reason error) error { return Refusal{reason} }

// Applicant is a cluster whose agent has shown a valid bootstrap token.
type Applicant struct {
	Name, ClusterID string
	Mode            clustersapi.SyncMode
	Simulated       bool
	// Key is the hash of the agent's public key, and Token the ID of the bootstrap token.
	Key, Token string
	// Namespace, Labels and Hub come from the token. Invited says that the token names this cluster.
	Namespace string
	Labels    map[string]string
	Hub       bool
	Invited   bool
}

// Enrolment is an applicant that may join.
type Enrolment struct {
	applicant Applicant
	seat      seat
}

// Consider decides on an applicant and writes nothing. nearby holds the clusters that have its name, its ID or its namespace.
func Consider(ctx context.Context, hub client.Reader, nearby []*clustersapi.ManagedCluster, a Applicant) (*Enrolment, error) {
	if err := (JoinRequest{Name: a.Name, Namespace: a.Namespace, Labels: a.Labels}).Validate(); err != nil {
		return nil, Refuse(err)
	}
	namespace := a.WantedNamespace()
	for _, mc := range nearby {
		if mc.Name == a.Name {
			namespace = mc.Namespace
		}
	}
	if err := checkNamespace(namespace); err != nil {
		return nil, Refuse(fmt.Errorf("%w of 'atoll token create --cluster %s'", err, a.Name))
	}
	known := roster{clusters: nearby, credentials: map[string]*corev1.Secret{}, agents: map[string]*corev1.ServiceAccount{}}
	existing, inUse := &corev1.Namespace{}, false
	switch err := hub.Get(ctx, client.ObjectKey{Name: namespace}, existing); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return nil, err
	case existing.DeletionTimestamp != nil:
		return nil, Refuse(fmt.Errorf("the hub's namespace %s is being deleted; start the agent again when it is gone", namespace))
	default:
		if inUse, err = known.readNamespace(ctx, hub, namespace); err != nil {
			return nil, err
		}
	}
	s, err := known.admit(a, inUse)
	if err == nil {
		err = checkRole(s.cluster, a.Hub)
	}
	if err != nil {
		return nil, Refuse(err)
	}
	if a.Hub {
		if err := checkNotItself(ctx, hub, a.Name, a.ClusterID); err != nil {
			return nil, err
		}
	}
	return &Enrolment{applicant: a, seat: s}, nil
}

// WantedNamespace is where the cluster goes unless its name is known already.
func (a Applicant) WantedNamespace() string {
	if a.Namespace != "" {
		return a.Namespace
	}
	return fleet.DefaultClusterNamespace(a.Name)
}

// readNamespace adds a namespace's credential and agent, and tells whether it has Subscriptions, whose Secrets an agent there could read.
func (r roster) readNamespace(ctx context.Context, hub client.Reader, namespace string) (hasSubscriptions bool, _ error) {
	secret, account := emptyCredentialSecret(namespace), emptyAgentAccount(namespace)
	secretErr, accountErr := hub.Get(ctx, client.ObjectKeyFromObject(secret), secret), hub.Get(ctx, client.ObjectKeyFromObject(account), account)
	if secretErr == nil {
		r.credentials[namespace] = secret
	}
	if accountErr == nil {
		r.agents[namespace] = account
	}
	var subscriptions appsapi.SubscriptionList
	err := hub.List(ctx, &subscriptions, client.InNamespace(namespace), client.Limit(1))
	return len(subscriptions.Items) > 0, errors.Join(client.IgnoreNotFound(secretErr), client.IgnoreNotFound(accountErr), err)
}

// admit is claim for an applicant, who is no administrator.
func (r roster) admit(a Applicant, namespaceInUse bool) (seat, error) {
	s, err := r.claim(a.Name, a.Namespace, a.ClusterID)
	invite := fmt.Sprintf("choose another name, or have an administrator run 'atoll token create --cluster %s'", a.Name)
	switch {
	case err != nil:
		return seat{}, err
	case s.credential != nil:
		return seat{}, fmt.Errorf("the hub pushes to cluster %s; run 'atoll leave %[1]s' first, which leaves its workloads running", a.Name)
	case a.Invited || s.agent != nil && s.agent.Annotations[annotationKey] == a.Key:
	case s.cluster != nil || s.agent != nil:
		return seat{}, fmt.Errorf("the name %s is in use; %s", a.Name, invite)
	case namespaceInUse:
		return seat{}, fmt.Errorf("the hub's namespace %s has Subscriptions; %s", s.namespace, invite)
	}
	return s, nil
}

// Namespace is the cluster's on the hub.
func (e *Enrolment) Namespace() string { return e.seat.namespace }

// Repeats tells whether the same agent has been admitted with the same token before, and missed the answer.
func (e *Enrolment) Repeats() bool {
	return e.sameAgent() && e.seat.agent.Annotations[annotationToken] == e.applicant.Token
}

func (e *Enrolment) sameAgent() bool {
	return e.seat.agent != nil && e.seat.agent.Annotations[annotationKey] == e.applicant.Key
}

// Commit writes the hub's objects and returns the agent's token. It can be repeated after a failure.
func (e *Enrolment) Commit(ctx context.Context, hub client.Client, leaseDuration time.Duration) (Token, error) {
	a, namespace := e.applicant, e.seat.namespace
	if e.seat.agent != nil && !e.sameAgent() { // ends the tokens of the agent that is replaced
		if err := hub.Delete(ctx, e.seat.agent, client.Preconditions{UID: &e.seat.agent.UID}); client.IgnoreNotFound(err) != nil {
			return Token{}, fmt.Errorf("delete the account of the earlier agent: %w", err)
		}
	}
	account := emptyAgentAccount(namespace)
	account.AutomountServiceAccountToken = new(false)
	account.Annotations = map[string]string{clustersapi.LabelClusterName: a.Name, clustersapi.LabelClusterID: a.ClusterID, annotationKey: a.Key, annotationToken: a.Token}
	binding, lease := emptyAgentBinding(namespace), emptyAgentLease(namespace)
	binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clustersapi.RoleAgent}
	binding.Subjects = []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account.Name}}
	lease.Spec.LeaseDurationSeconds = new(int32(leaseDuration.Seconds()))
	for _, object := range []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, account, binding, lease} {
		var err error
		if object == account && e.sameAgent() {
			updated := e.seat.agent.DeepCopy()
			maps.Copy(updated.Annotations, account.Annotations)
			err = hub.Update(ctx, updated)
		} else if err = hub.Create(ctx, object); object != account { // an account that has appeared meanwhile is another's
			err = client.IgnoreAlreadyExists(err)
		}
		if err != nil {
			return Token{}, fmt.Errorf("write %T %s: %w", object, client.ObjectKeyFromObject(object), err)
		}
	}
	if err := e.writeCluster(ctx, hub); err != nil {
		return Token{}, fmt.Errorf("write ManagedCluster %s: %w", a.Name, err)
	}
	return RequestAgentToken(ctx, hub, namespace)
}

func (e *Enrolment) writeCluster(ctx context.Context, hub client.Client) error {
	a := e.applicant
	if e.seat.cluster == nil {
		cluster := &clustersapi.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: e.seat.namespace, Name: a.Name}}
		cluster.Spec.Hub = a.Hub
		describe(cluster, a.Mode, a.ClusterID, a.Labels, a.Simulated)
		return hub.Create(ctx, cluster)
	}
	if e.Repeats() && e.seat.cluster.Spec.SyncMode != clustersapi.Push && e.seat.cluster.Spec.ClusterID == a.ClusterID {
		return nil // an administrator may have changed the labels since
	}
	cluster := e.seat.cluster.DeepCopy()
	if cluster.DeletionTimestamp != nil {
		return errBeingDeleted
	}
	mode := cluster.Spec.SyncMode
	if mode == clustersapi.Push {
		mode = a.Mode
	}
	describe(cluster, mode, a.ClusterID, a.Labels, a.Simulated)
	return hub.Update(ctx, cluster)
}
