package doctor

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/doctor/judge"
	"github.com/atoll-fleet/atoll/internal/hub"
	"github.com/atoll-fleet/atoll/internal/manifests"
)

func (e *examination) readHub(ctx context.Context) {
	var deployment appsv1.Deployment
	err := e.hub.Get(ctx, client.ObjectKey{Namespace: manifests.Namespace, Name: manifests.ComponentHub.Name()}, &deployment)
	// The Lease alone says whether a hub runs, so a caller need not be allowed this.
	if !absent(err) && !apierrors.IsForbidden(err) && e.read(judge.CheckHub, "Deployment atoll-hub", err) {
		e.facts.Deployment = &judge.Deployment{Replicas: ptr.Deref(deployment.Spec.Replicas, 1), Available: deployment.Status.AvailableReplicas}
	}
	leader := e.readLeader(ctx)
	if e.facts.Deployment != nil && (leader.Stopped || leader.User == "") { // perhaps it lacks the right to take the Lease
		leader.User = serviceaccount.MakeUsername(manifests.Namespace, manifests.ComponentHub.Name())
		leader.Groups = append(serviceaccount.MakeGroupNames(manifests.Namespace), user.AllAuthenticated)
	}
	if leader.User != "" {
		e.readHubsRights(ctx, leader.Holder)
	}
}

// readLeader takes the newest Lease of any namespace, since a flag can move it.
func (e *examination) readLeader(ctx context.Context) (leader hub.Leader) {
	var leases coordinationv1.LeaseList
	named := client.MatchingFields{metav1.ObjectNameField: hub.LeaseName}
	err := e.hub.List(ctx, &leases, named)
	if apierrors.IsForbidden(err) {
		err = e.hub.List(ctx, &leases, named, client.InNamespace(appsapi.TemplateNamespace))
	}
	e.facts.Now = time.Now()
	if !e.read(judge.CheckHub, "Lease "+hub.LeaseName, err) || len(leases.Items) == 0 {
		return leader
	}
	for i := range leases.Items {
		if found := hub.LeaderOf(&leases.Items[i], e.facts.Now); i == 0 || found.Renewed.After(leader.Renewed) {
			leader = found
		}
	}
	e.facts.Leader = &judge.Leader{Identity: leader.Identity, Version: leader.Version, Renewed: leader.Renewed, Stopped: leader.Stopped}
	return leader
}
