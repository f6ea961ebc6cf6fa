package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

// Cluster is a member. Its JSON form, the facts that rendering can use, is stored in Descriptions.
type Cluster struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	ID        string `json:"id"`
	// Labels always holds the cluster's name and ID.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`

	Taints []corev1.Taint `json:"-"`
	// Evacuating is set when every Subscription is to be removed from the cluster.
	Evacuating bool `json:"-"`
	// NotReady says why nothing can be delivered now. It is empty for a cluster that is Ready or not probed yet.
	NotReady string `json:"-"`
	// Since is when it last became Ready, or stopped being so.
	Since time.Time `json:"-"`
}

// NewCluster fills in what a ManagedCluster may leave out, in the same way for files and for a hub.
func NewCluster(mc *clustersapi.ManagedCluster) Cluster {
	c := Cluster{
		Name:        mc.Name,
		Namespace:   cmp.Or(mc.Namespace, DefaultClusterNamespace(mc.Name)),
		Labels:      make(map[string]string, len(mc.Labels)+2),
		Annotations: maps.Clone(mc.Annotations),
		Taints:      mc.Spec.Taints,
		Evacuating:  mc.Annotations[clustersapi.AnnotationEvacuate] == "true",
	}
	delete(c.Annotations, corev1.LastAppliedConfigAnnotation)
	if c.ID = cmp.Or(mc.Spec.ClusterID, mc.Labels[clustersapi.LabelClusterID]); c.ID == "" {
		c.ID = uuid.NewSHA1(uuid.NameSpaceURL, []byte(c.Namespace+"/"+c.Name)).String()
	}
	maps.Copy(c.Labels, mc.Labels)
	c.Labels[clustersapi.LabelClusterName] = cmp.Or(c.Labels[clustersapi.LabelClusterName], c.Name)
	c.Labels[clustersapi.LabelClusterID] = c.ID
	delete(c.Labels, clustersapi.LabelHub)
	if mc.Spec.Hub {
		c.Labels[clustersapi.LabelHub] = "true"
	}
	if ready := meta.FindStatusCondition(mc.Status.Conditions, clustersapi.ConditionReady); ready != nil {
		c.Since = ready.LastTransitionTime.Time
		if ready.Status != metav1.ConditionTrue {
			c.NotReady = cmp.Or(ready.Message, ready.Reason)
		}
	}
	return c
}

// Simulated tells whether the cluster is one in which no container runs.
func (c Cluster) Simulated() bool { return c.Labels[clustersapi.LabelSimulated] == "true" }

// Hub tells whether the cluster is a child hub.
func (c Cluster) Hub() bool { return c.Labels[clustersapi.LabelHub] == "true" }

// NamedCluster stands for a cluster of which only the name is known.
func NamedCluster(name string) Cluster {
	return NewCluster(&clustersapi.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

// DefaultClusterNamespace is a cluster's namespace on the hub unless another was chosen.
func DefaultClusterNamespace(name string) string {
	return clustersapi.NamespacePrefix + strings.TrimPrefix(name, clustersapi.NamespacePrefix)
}

// Members returns the clusters sorted by name. A name and a namespace each belong to the oldest
// ManagedCluster that has it; the others are rejected, with the reason under their NAMESPACE/NAME.
func Members(managed []*clustersapi.ManagedCluster) (members []Cluster, rejected map[string]string) {
	managed = slices.Clone(managed)
	slices.SortFunc(managed, func(a, b *clustersapi.ManagedCluster) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	rejected = map[string]string{}
	namespaceOf, nameIn := make(map[string]string, len(managed)), make(map[string]string, len(managed))
	for _, mc := range managed {
		c := NewCluster(mc)
		key := c.Namespace + "/" + c.Name
		if other, taken := nameIn[c.Namespace]; taken {
			rejected[key] = fmt.Sprintf("namespace %s belongs to cluster %s; give each cluster a namespace of its own", c.Namespace, other)
		} else if other, taken := namespaceOf[c.Name]; taken {
			rejected[key] = fmt.Sprintf("a cluster named %s is already in namespace %s; choose another name", c.Name, other)
		} else {
			namespaceOf[c.Name], nameIn[c.Namespace] = c.Namespace, c.Name
			members = append(members, c)
		}
	}
	slices.SortFunc(members, func(a, b Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return members, rejected
}
