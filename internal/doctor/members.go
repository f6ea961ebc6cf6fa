package doctor

import (
	"context"
	"encoding/json"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/doctor/judge"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/membership"
)

func (e *examination) readMembers(ctx context.Context) {
	visit(ctx, e, judge.CheckMembers, "ManagedClusters", &clustersapi.ManagedClusterList{}, func(cluster *clustersapi.ManagedCluster) {
		e.facts.Members = append(e.facts.Members, judge.Member{
			Name: cluster.Name, Namespace: cluster.Namespace, Mode: cluster.Spec.SyncMode, Hub: cluster.Spec.Hub, Simulated: fleet.NewCluster(cluster).Simulated(),
			Created: cluster.CreationTimestamp.Time, Kubernetes: cluster.Status.KubernetesVersion,
			Ready: meta.FindStatusCondition(cluster.Status.Conditions, clustersapi.ConditionReady),
		})
	})
	pushed, pulling := map[string]*judge.Member{}, map[string]*judge.Member{}
	for i := range e.facts.Members {
		if member := &e.facts.Members[i]; member.Mode == clustersapi.Push {
			pushed[member.Namespace] = member
		} else {
			pulling[member.Namespace] = member
		}
	}
	if len(pushed) > 0 {
		visit(ctx, e, judge.CheckMembers, "Secrets "+membership.CredentialName, &corev1.SecretList{}, func(secret *corev1.Secret) {
			if member := pushed[secret.Namespace]; member != nil {
				readCredential(member, secret)
			}
		}, client.MatchingFields{metav1.ObjectNameField: membership.CredentialName})
	}
	if len(pulling) > 0 {
		visit(ctx, e, judge.CheckMembers, "Leases "+clustersapi.AgentAccount, &coordinationv1.LeaseList{}, func(lease *coordinationv1.Lease) {
			if member := pulling[lease.Namespace]; member != nil {
				readHeartbeat(member, lease)
			}
		}, client.MatchingFields{metav1.ObjectNameField: clustersapi.AgentAccount})
	}
}

// readCredential keeps the token's times, and not the token.
func readCredential(member *judge.Member, secret *corev1.Secret) {
	credential, err := membership.ParseCredential(secret)
	if err != nil {
		member.BadCredential = err.Error()
	}
	member.TokenIssued, member.TokenExpires = credential.Token.Issued, credential.Token.Expires
}

// readHeartbeat takes what an agent says of itself even from a report that the hub cannot read, since a version explains that.
func readHeartbeat(member *judge.Member, lease *coordinationv1.Lease) {
	var report struct {
		Atoll        string    `json:"atoll"`
		TokenIssued  time.Time `json:"tokenIssued"`
		TokenExpires time.Time `json:"tokenExpires"`
	}
	_ = json.Unmarshal([]byte(lease.Annotations[clustersapi.AnnotationReport]), &report) // what cannot be read stays unknown
	member.Agent, member.TokenIssued, member.TokenExpires = report.Atoll, report.TokenIssued, report.TokenExpires
}
