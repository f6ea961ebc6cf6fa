package dashboard

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/diff"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/history"
	"github.com/atoll-fleet/atoll/internal/render"
)

// Source reads with the caller's rights, and computes what the commands of the same names do. An empty cluster means all.
type Source interface {
	Status(ctx context.Context) (*Fleet, error)
	Explain(ctx context.Context, sub appsapi.SubscriptionRef, cluster string) (*Delivery, error)
	Diff(ctx context.Context, sub appsapi.SubscriptionRef, cluster string) (*Pending, error)
	History(ctx context.Context, sub appsapi.SubscriptionRef, cluster string) (*history.Report, error)
	Pressure(ctx context.Context, cluster string) (*Pressure, error)
	Preemptions(ctx context.Context, cluster string) (*Preemptions, error)
	// Doubt says why all answers may be out of date, or returns nil.
	Doubt(ctx context.Context) error
	// Advise puts an error into words, with what to do about it.
	Advise(err error) string
}

// Fleet is every cluster and application, each sorted by name.
type Fleet struct {
	Clusters     []Cluster
	Applications []Application
	// Notices say what could not be read.
	Notices []string
}

// Cluster is a member.
type Cluster struct {
	fleet.Cluster
	// Status is the reason of its Ready condition.
	Status, Version, Mode string
}

// Application is a Subscription. Its status lists every cluster, unless some are counted as omitted.
type Application struct {
	Ref             appsapi.SubscriptionRef
	Ready           bool
	Reason, Message string
	Spec            appsapi.SubscriptionSpec
	Status          appsapi.SubscriptionStatus
}

// Delivery is what one Subscription last gave one cluster. Nothing in it is masked yet.
type Delivery struct {
	Revision int64
	Objects  []Object
	Report   appsapi.DescriptionStatus
	Notices  []string
}

// Object is a rendered object, or a HelmChart with the values that overrides set.
type Object struct {
	Ref appsapi.ObjectRef
	// Chart is set for a HelmChart that is installed, and for its objects.
	Chart   *appsapi.ObjectRef
	Content map[string]any
	Fields  []render.Field
	Skipped []render.Skip
	Notices []string
}

// Pending is a report of differences.
type Pending struct {
	*diff.Report
	// Words say what each sort of difference waits for, and Actions what happens to an object.
	Words   map[diff.When]string
	Actions map[diff.Action]string
	// Values returns the Helm values that a cluster has and would get, of which a difference may hold copies.
	Values func(ctx context.Context, cluster string) ([]map[string]any, error)
}

// Pressure is a cluster's nodes, the worst first.
type Pressure struct {
	Nodes   []Node
	Notices []string
}

// Node has CPU in thousandths of a core, and memory in bytes.
type Node struct {
	Name   string     `json:"name"`
	CPU    Commitment `json:"cpu"`
	Memory Commitment `json:"memory"`
	// Headroom is how much more memory may be used before the kubelet evicts.
	Headroom int64 `json:"headroom"`
	// Pods are in the order of eviction for memory, and then those that are never evicted.
	Pods []Pod `json:"pods"`
}

// Commitment is what a node has promised of one resource.
type Commitment struct {
	Allocatable int64 `json:"allocatable"`
	Requests    int64 `json:"requests"`
	Usage       int64 `json:"usage"`
	Limits      int64 `json:"limits"`
	// Ratio is Limits to Allocatable.
	Ratio         float64 `json:"ratio"`
	UnlimitedPods int     `json:"unlimitedPods"`
}

// Pod is one on a Node. CPU and Memory are its requests.
type Pod struct {
	Name        string             `json:"name"`
	Class       corev1.PodQOSClass `json:"qos"`
	Priority    int32              `json:"priority"`
	CPU         int64              `json:"cpu"`
	Memory      int64              `json:"memory"`
	MemoryUsage int64              `json:"memoryUsage"`
	// Critical pods are never evicted. Evicted ones would be, at the present usage.
	Critical bool `json:"critical"`
	Evicted  bool `json:"evicted"`
}

// Preemptions are those of one cluster, in any order.
type Preemptions struct {
	Recent  []Preemption `json:"recent"`
	Notices []string     `json:"notices"`
}

// Preemption is of a pod by the cluster's scheduler, or of a Subscription's replicas by the hub.
type Preemption struct {
	Time    time.Time `json:"time"`
	Victim  string    `json:"victim"`
	Message string    `json:"message"`
}
