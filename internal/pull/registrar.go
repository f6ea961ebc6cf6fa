package pull

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/bootstrap"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/workloop"
)

const (
	// answerLife is how long an agent has to fetch its answer. After that it asks again.
	answerLife = time.Minute
	// expiredLife is how long an expired token stays in the list.
	expiredLife = 24 * time.Hour
	// ClustersByName is an index of ManagedClusters that Add gives the manager's cache, and that the hub uses too.
	ClustersByName = "name"
	// clustersByID has its keys in lower case.
	clustersByID = "id"
)

// registrar answers ClusterRegistrationRequests.
type registrar struct {
	client       client.Client
	cached, live client.Reader
	agents       *Agents

	// spending makes the requests that share a token take turns at counting.
	spending sync.Mutex
	mu       sync.Mutex
	// reserved holds the names, IDs and namespaces of the clusters that the cache may not show yet.
	reserved sets.Set[string]
}

func addRegistrar(mgr manager.Manager, agents *Agents) error {
	r := &registrar{client: mgr.GetClient(), cached: mgr.GetCache(), live: mgr.GetAPIReader(), agents: agents, reserved: sets.New[string]()}
	index := func(name string, key func(*clustersapi.ManagedCluster) string) error {
		return mgr.GetFieldIndexer().IndexField(context.Background(), &clustersapi.ManagedCluster{}, name, func(object client.Object) []string {
			return []string{key(object.(*clustersapi.ManagedCluster))}
		})
	}
	return errors.Join(
		index(ClustersByName, (*clustersapi.ManagedCluster).GetName),
		index(clustersByID, func(cluster *clustersapi.ManagedCluster) string { return strings.ToLower(cluster.Spec.ClusterID) }),
		builder.ControllerManagedBy(mgr).Named("registrations").WithOptions(workloop.ControllerOptions(workers)).For(&clustersapi.ClusterRegistrationRequest{}).Complete(r),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			wait.UntilWithContext(ctx, r.sweepTokens, time.Hour)
			return nil
		})),
	)
}

// Reconcile answers a request once, and deletes it later.
func (r *registrar) Reconcile(ctx context.Context, key reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	request := &clustersapi.ClusterRegistrationRequest{}
	if err := r.cached.Get(ctx, key.NamespacedName, request); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if answered := request.Status.Time; answered != nil {
		if left := answerLife - time.Since(answered.Time); left > 0 {
			return reconcile.Result{RequeueAfter: min(left, answerLife)}, nil
		}
		return reconcile.Result{}, client.IgnoreNotFound(r.client.Delete(ctx, request, client.Preconditions{UID: &request.UID}))
	}
	status, err := r.answer(ctx, request)
	if _, refused := errors.AsType[membership.Refusal](err); refused {
		status = clustersapi.ClusterRegistrationRequestStatus{Result: clustersapi.Denied, ErrorMessage: condition.Clip(err.Error())}
	} else if errors.Is(err, errBusy) {
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	} else if err != nil {
		return reconcile.Result{}, fmt.Errorf("admit cluster %s: %w", request.Spec.ClusterName, err)
	}
	request.Status = status
	request.Status.Time = new(metav1.Now())
	if err := r.client.Status().Update(ctx, request); err != nil {
		if apierrors.IsConflict(err) { // the cache was behind, and its catching up brings another pass
			return reconcile.Result{}, nil
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	r.agents.log.Info("Answered a request to join", "cluster", request.Spec.ClusterName, "token", request.Spec.Token, "result", status.Result, "message", status.ErrorMessage)
	return reconcile.Result{}, nil
}

var errBusy = errors.New("a request for the same cluster is being answered")

func (r *registrar) answer(ctx context.Context, request *clustersapi.ClusterRegistrationRequest) (status clustersapi.ClusterRegistrationRequestStatus, _ error) {
	spec := &request.Spec
	_, token, err := r.token(ctx, spec)
	if err != nil {
		return status, err
	}
	if spec.SyncMode == clustersapi.Push || len(spec.PublicKey) != bootstrap.KeySize {
		return status, membership.Refuse(errors.New("the request is not an agent's"))
	}
	applicant := membership.Applicant{
		Name: spec.ClusterName, ClusterID: spec.ClusterID, Mode: spec.SyncMode, Simulated: spec.Simulated,
		Key: fleet.Digest(spec.PublicKey), Token: token.ID, Namespace: token.Namespace, Labels: token.Labels, Hub: token.Hub, Invited: token.Cluster != "",
	}
	release, err := r.reserve([]string{"name:" + applicant.Name, "id:" + strings.ToLower(applicant.ClusterID), "namespace:" + applicant.WantedNamespace()})
	if err != nil {
		return status, err
	}
	defer release()
	nearby, err := r.nearby(ctx, applicant)
	if err != nil {
		return status, err
	}
	enrolment, err := membership.Consider(ctx, r.live, nearby, applicant)
	if err == nil && !enrolment.Repeats() {
		err = r.spend(ctx, request)
	}
	if err != nil {
		return status, err
	}
	credential, err := enrolment.Commit(ctx, r.client, r.agents.leaseDuration())
	if err != nil {
		return status, err
	}
	status.Result, status.DedicatedNamespace = clustersapi.Approved, enrolment.Namespace()
	if status.Credential, err = bootstrap.Seal(credential, spec.PublicKey); err != nil {
		return status, err
	}
	return status, wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		cluster := &clustersapi.ManagedCluster{}
		err := r.cached.Get(ctx, client.ObjectKey{Namespace: enrolment.Namespace(), Name: applicant.Name}, cluster, client.UnsafeDisableDeepCopy)
		return err == nil && cluster.Spec.ClusterID == applicant.ClusterID, client.IgnoreNotFound(err)
	})
}

// token returns the token that a request was made with, if it covers the request.
func (r *registrar) token(ctx context.Context, spec *clustersapi.ClusterRegistrationRequestSpec) (*corev1.Secret, *bootstrap.Record, error) {
	secret := &corev1.Secret{}
	err := r.live.Get(ctx, client.ObjectKey{Namespace: clustersapi.AgentsNamespace, Name: bootstrap.SecretName(spec.Token)}, secret)
	if apierrors.IsNotFound(err) {
		return nil, nil, membership.Refuse(bootstrap.Revoked(spec.Token))
	} else if err != nil {
		return nil, nil, err
	}
	record, err := bootstrap.Parse(secret)
	if err == nil {
		err = record.Check(spec, time.Now())
	}
	if err != nil {
		return nil, nil, membership.Refuse(err)
	}
	return secret, record, nil
}

func (r *registrar) spend(ctx context.Context, request *clustersapi.ClusterRegistrationRequest) error {
	r.spending.Lock()
	defer r.spending.Unlock()
	secret, record, err := r.token(ctx, &request.Spec)
	if err != nil {
		return err
	}
	changed, err := record.Spend(request.UID)
	if err != nil {
		return membership.Refuse(err)
	}
	if err := record.Store(secret); err != nil || !changed {
		return err
	}
	return r.client.Update(ctx, secret)
}

func (r *registrar) reserve(keys []string) (release func(), _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reserved.HasAny(keys...) {
		return nil, errBusy
	}
	r.reserved.Insert(keys...)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.reserved.Delete(keys...)
	}, nil
}

// nearby reads no more of a large fleet than bears on an applicant.
func (r *registrar) nearby(ctx context.Context, a membership.Applicant) ([]*clustersapi.ManagedCluster, error) {
	filters := []client.ListOption{
		client.InNamespace(a.WantedNamespace()), client.MatchingFields{ClustersByName: a.Name}, client.MatchingFields{clustersByID: strings.ToLower(a.ClusterID)},
	}
	var found []*clustersapi.ManagedCluster
	seen := sets.New[client.ObjectKey]()
	for _, filter := range filters {
		var list clustersapi.ManagedClusterList
		if err := r.cached.List(ctx, &list, filter); err != nil {
			return nil, err
		}
		for i := range list.Items {
			if key := client.ObjectKeyFromObject(&list.Items[i]); !seen.Has(key) {
				seen.Insert(key)
				found = append(found, &list.Items[i])
			}
		}
	}
	return found, nil
}

func (r *registrar) sweepTokens(ctx context.Context) {
	tokens, err := bootstrap.List(ctx, r.live)
	for _, token := range tokens {
		if time.Since(token.Expires) > expiredLife {
			err = errors.Join(err, bootstrap.Revoke(ctx, r.client, token.ID))
		}
	}
	if err != nil && ctx.Err() == nil {
		r.agents.log.Error(err, "Cannot delete expired tokens")
	}
}
