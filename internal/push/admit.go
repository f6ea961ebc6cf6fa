package push

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/probe"
)

// candidate is a ManagedCluster with either the credential to reach it or the reason not to try.
type candidate struct {
	cluster    *clustersapi.ManagedCluster
	secret     *corev1.Secret
	credential membership.Credential
	refusal    *probe.Finding
}

func (c candidate) pulls() bool { return c.cluster.Spec.SyncMode != clustersapi.Push }

// admit decides which clusters to serve, given the credential Secrets by namespace, and which namespaces have an agent.
// The result is oldest first.
func admit(managed []clustersapi.ManagedCluster, secrets map[string]*corev1.Secret, hasAgent func(namespace string) bool) []candidate {
	clusters := make([]*clustersapi.ManagedCluster, len(managed))
	for i := range managed {
		clusters[i] = &managed[i]
	}
	slices.SortFunc(clusters, func(a, b *clustersapi.ManagedCluster) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	_, rejected := fleet.Members(clusters)
	nameOfID := map[string]string{}
	candidates := make([]candidate, len(clusters))
	for i, mc := range clusters {
		c := candidate{cluster: mc, secret: secrets[mc.Namespace]}
		if why, duplicate := rejected[mc.Namespace+"/"+mc.Name]; duplicate {
			c.refusal = &probe.Finding{Reason: appsapi.ReasonDuplicate, Message: why}
		} else if !c.pulls() {
			c.credential, c.refusal = credentialOf(mc, c.secret)
		} else if c.credential.ClusterID = mc.Spec.ClusterID; !hasAgent(mc.Namespace) {
			c.credential.ClusterID, c.refusal = "", &probe.Finding{Reason: clustersapi.ReasonNoCredential, Message: fmt.Sprintf(
				"no agent has joined as this cluster; run 'atoll token create --cluster %s', then 'atoll install --agent' in the member", mc.Name)}
		}
		// Two joins at the same moment can each miss the other.
		if other, taken := nameOfID[c.credential.ClusterID]; taken {
			c.refusal = &probe.Finding{Reason: appsapi.ReasonDuplicate, Message: fmt.Sprintf("this is the same cluster as %s; run 'atoll leave %s'", other, mc.Name)}
		} else if c.refusal == nil && c.credential.ClusterID != "" {
			nameOfID[c.credential.ClusterID] = mc.Name
		}
		candidates[i] = c
	}
	return candidates
}

func credentialOf(mc *clustersapi.ManagedCluster, secret *corev1.Secret) (membership.Credential, *probe.Finding) {
	refuse := func(reason, format string, args ...any) (membership.Credential, *probe.Finding) {
		return membership.Credential{}, &probe.Finding{Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
	if secret == nil {
		return refuse(clustersapi.ReasonNoCredential, "the hub has no credential for the cluster; %s", joinAgain(mc.Name))
	}
	credential, err := membership.ParseCredential(secret)
	if err != nil {
		return refuse(clustersapi.ReasonNoCredential, "the Secret %s/%s cannot be used: %v; %s", secret.Namespace, secret.Name, err, joinAgain(mc.Name))
	}
	if credential.ClusterName != mc.Name {
		return refuse(clustersapi.ReasonNoCredential, "the credential in namespace %s is that of cluster %s; run 'atoll leave %[2]s', then %s", mc.Namespace, credential.ClusterName, joinAgain(mc.Name))
	}
	return credential, nil
}

func joinAgain(name string) string {
	return fmt.Sprintf("run 'atoll join %s --member-kubeconfig FILE'", name)
}
