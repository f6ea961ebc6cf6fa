package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/store"
)

// roster is who belongs to a hub.
type roster struct {
	clusters []*clustersapi.ManagedCluster
	// credentials are keyed by namespace. One can outlast its ManagedCluster, or precede it.
	credentials map[string]*corev1.Secret
	// agents are the accounts of the clusters that pull, keyed alike. They are read only where they matter.
	agents map[string]*corev1.ServiceAccount
}

func readRoster(ctx context.Context, hub client.Reader) (roster, error) {
	r, err := readClusters(ctx, hub)
	if err != nil {
		return r, err
	}
	return r.withCredentials(ctx, hub, metav1.NamespaceAll)
}

func readClusters(ctx context.Context, hub client.Reader) (roster, error) {
	clusters, err := store.List[*clustersapi.ManagedCluster](ctx, hub, &clustersapi.ManagedClusterList{})
	if err != nil {
		return roster{}, fmt.Errorf("list the hub's clusters: %w", err)
	}
	return roster{clusters: clusters}, nil
}

func (r roster) withCredentials(ctx context.Context, hub client.Reader, namespace string) (roster, error) {
	secrets, err := store.List[*corev1.Secret](ctx, hub, &corev1.SecretList{}, client.InNamespace(namespace), client.MatchingFields{metav1.ObjectNameField: CredentialName})
	if err != nil {
		return roster{}, fmt.Errorf("list the hub's credentials: %w", err)
	}
	r.credentials = map[string]*corev1.Secret{}
	for _, secret := range secrets {
		r.credentials[secret.Namespace] = secret
	}
	return r, nil
}

// readRosterWithAgents also reads the agents' accounts, for those who change who is a member.
func readRosterWithAgents(ctx context.Context, hub client.Reader) (roster, error) {
	r, err := readRoster(ctx, hub)
	if err != nil {
		return r, err
	}
	accounts, err := store.List[*corev1.ServiceAccount](ctx, hub, &corev1.ServiceAccountList{}, client.MatchingFields{metav1.ObjectNameField: clustersapi.AgentAccount})
	if err != nil {
		return r, fmt.Errorf("list the hub's agents: %w", err)
	}
	r.agents = map[string]*corev1.ServiceAccount{}
	for _, account := range accounts {
		if account.Annotations[annotationKey] != "" { // a hub that is also a member has an agent's own account too
			r.agents[account.Namespace] = account
		}
	}
	return r, nil
}

// seat is the place that a cluster has or gets on a hub.
type seat struct {
	namespace string
	// cluster, credential and agent are nil if they do not exist.
	agent      *corev1.ServiceAccount
	cluster    *clustersapi.ManagedCluster
	credential *corev1.Secret
	// borrowed is set when the namespace, and so the Descriptions in it, belong to another cluster.
	borrowed bool
	// twin is set when the same cluster has joined under another name too, and so shares the account.
	twin bool
}

// Validate checks all that can be checked without a connection.
func (r JoinRequest) Validate() error {
	var problems []error
	if len(r.Name) > validation.LabelValueMaxLength || len(validation.IsDNS1123Subdomain(r.Name)) > 0 {
		problems = append(problems, fmt.Errorf("cluster name %.80q must be at most 63 lower-case letters, digits, '-' and '.', starting and ending with a letter or digit", r.Name))
	}
	if r.Namespace != "" {
		problems = append(problems, checkNamespace(r.Namespace))
	}
	for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
		if key == clustersapi.LabelClusterName || key == clustersapi.LabelClusterID || key == clustersapi.LabelSimulated || key == clustersapi.LabelHub {
			problems = append(problems, fmt.Errorf("label %s is set by Atoll; leave it out", key))
		} else if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(r.Labels[key])...); len(faults) > 0 {
			problems = append(problems, fmt.Errorf("label %.400q: %s", key+"="+r.Labels[key], faults[0]))
		}
	}
	return errors.Join(problems...)
}

func checkNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("namespace %.80q must be at most 63 lower-case letters, digits and '-', starting and ending with a letter or digit; choose another with --cluster-namespace", name)
	}
	reserved := []string{metav1.NamespaceDefault, AccountNamespace, appsapi.TemplateNamespace, clustersapi.AgentsNamespace, clustersapi.NamespacePrefix + "system"}
	if slices.Contains(reserved, name) || strings.HasPrefix(name, "kube-") {
		return fmt.Errorf("namespace %s is reserved, and a cluster needs one of its own; choose another with --cluster-namespace", name)
	}
	return nil
}

// seatsOf returns the places where a name appears, sorted by namespace.
func (r roster) seatsOf(name string) []seat {
	byNamespace := map[string]seat{}
	for _, mc := range r.clusters {
		if mc.Name == name {
			byNamespace[mc.Namespace] = seat{namespace: mc.Namespace, cluster: mc}
		}
	}
	for namespace, secret := range r.credentials {
		s, named := byNamespace[namespace]
		owner := identityIn(secret).ClusterName
		if secret.Type == CredentialType && (owner == name || owner == "" && named) {
			s.namespace, s.credential = namespace, secret
			byNamespace[namespace] = s
		}
	}
	for namespace, account := range r.agents {
		if s := byNamespace[namespace]; account.Annotations[clustersapi.LabelClusterName] == name {
			s.namespace, s.agent = namespace, account
			byNamespace[namespace] = s
		}
	}
	var seats []seat
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		s := byNamespace[namespace]
		if slices.ContainsFunc(r.clusters, func(mc *clustersapi.ManagedCluster) bool { return mc.Namespace == namespace && mc.Name != name }) {
			members, _ := fleet.Members(r.clusters)
			s.borrowed = slices.ContainsFunc(members, func(c fleet.Cluster) bool { return c.Namespace == namespace && c.Name != name })
		}
		s.twin = s.credential != nil && r.hasTwin(s.credential)
		seats = append(seats, s)
	}
	return seats
}

func (r roster) hasTwin(secret *corev1.Secret) bool {
	own := identityIn(secret)
	for namespace, candidate := range r.credentials {
		if other := identityIn(candidate); namespace != secret.Namespace && other.ClusterID == own.ClusterID && other.Account == own.Account {
			return true
		}
	}
	return false
}

func ambiguous(name string, seats []seat) error {
	var namespaces []string
	for _, s := range seats {
		namespaces = append(namespaces, s.namespace)
	}
	return fmt.Errorf("cluster %s is in namespaces %s; remove one with 'atoll leave %[1]s -n NAMESPACE'", name, strings.Join(namespaces, " and "))
}

// claim finds the seat of a cluster that asks to join, or says why it has none. The namespace may be empty.
func (r roster) claim(name, namespace, id string) (seat, error) {
	s := seat{namespace: cmp.Or(namespace, fleet.DefaultClusterNamespace(name))}
	switch seats := r.seatsOf(name); {
	case len(seats) > 1:
		return seat{}, ambiguous(name, seats)
	case len(seats) == 1:
		s = seats[0]
	}
	if holder := s.holder(); holder != "" && !strings.EqualFold(holder, id) {
		return seat{}, fmt.Errorf("the name %s belongs to another cluster (ID %s; this one is %s); choose another name, or run 'atoll leave %[1]s' first", name, holder, id)
	}
	if namespace != "" && namespace != s.namespace {
		return seat{}, fmt.Errorf("cluster %s is in namespace %s, not %s; leave out --cluster-namespace, or run 'atoll leave %[1]s' first", name, s.namespace, namespace)
	}
	if err := checkNamespace(s.namespace); err != nil {
		if s.cluster != nil {
			return seat{}, fmt.Errorf("ManagedCluster %s is in namespace %s, which is reserved; run 'atoll leave %[1]s', then join again", name, s.namespace)
		}
		return seat{}, err
	}
	return s, r.checkOthers(s, name, id)
}

// holder is the ID of the cluster that has the seat, or empty if none has yet.
// An ID in a ManagedCluster that the hub never reached is a placeholder: Clusternet's schema demands one.
func (s seat) holder() string {
	if s.credential != nil {
		if id := identityIn(s.credential).ClusterID; id != "" {
			return id
		}
	}
	if s.agent != nil {
		return s.agent.Annotations[clustersapi.LabelClusterID]
	}
	if s.cluster != nil && s.cluster.Status.KubernetesVersion != "" {
		return s.cluster.Spec.ClusterID
	}
	return ""
}

func (r roster) checkOthers(s seat, name, id string) error {
	check := func(otherName, otherNamespace, otherID string) error {
		switch {
		case otherName == name:
			return nil
		case strings.EqualFold(otherID, id):
			return fmt.Errorf("this cluster has already joined as %s; use that name, or run 'atoll leave %[1]s' first", otherName)
		case otherNamespace == s.namespace:
			return fmt.Errorf("namespace %s belongs to cluster %s; choose another with --cluster-namespace, or run 'atoll leave %[2]s' first", s.namespace, otherName)
		}
		return nil
	}
	for _, mc := range r.clusters {
		if err := check(mc.Name, mc.Namespace, mc.Spec.ClusterID); err != nil {
			return err
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(r.agents)) {
		owner := r.agents[namespace].Annotations
		if err := check(owner[clustersapi.LabelClusterName], namespace, owner[clustersapi.LabelClusterID]); err != nil {
			return err
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(r.credentials)) {
		secret := r.credentials[namespace]
		if other := identityIn(secret); secret.Type == CredentialType && other.ClusterName != "" {
			if err := check(other.ClusterName, namespace, other.ClusterID); err != nil {
				return err
			}
		} else if namespace == s.namespace && s.credential == nil {
			return fmt.Errorf("the Secret %s/%s is not a credential of Atoll's; delete it, or choose another namespace with --cluster-namespace", namespace, CredentialName)
		}
	}
	return nil
}
