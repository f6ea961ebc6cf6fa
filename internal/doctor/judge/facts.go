package judge

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

// Facts are what was read from a hub.
type Facts struct {
	Now time.Time
	// Atoll is this binary's version, and Kubernetes that of the hub's API server.
	Atoll, Kubernetes string
	// Gaps are the reads that failed.
	Gaps []Gap

	Installation []Installed
	// Caller and HubAccount say what the user and the hub were found to lack. HubAccount is nil if it is not known who the hub is.
	Caller     Access
	HubAccount *Access
	// Leader is nil without a Lease, and Deployment unless the hub is installed in its cluster.
	Leader     *Leader
	Deployment *Deployment

	Members       []Member
	Subscriptions []*appsapi.Subscription
	// Deliveries are the Descriptions that are not Ready on their latest spec. Descriptions counts all.
	Deliveries   []Delivery
	Descriptions int
	// Objects are those, of any other kind or namespace, that are not Ready or are being deleted.
	Objects []Object
	// Unreadable holds the Subscriptions whose stored content this binary cannot decode, and why.
	Unreadable map[appsapi.SubscriptionRef]string
}

// Gap is something that a check needed and could not read.
type Gap struct {
	Check, What, Error string
	// Denied is set if the caller lacks the right.
	Denied bool
}

// Installed is an object that every hub needs. Live is nil if the hub lacks it.
type Installed struct {
	Wanted, Live *unstructured.Unstructured
}

// Access is what somebody may not do.
type Access struct {
	User   string
	Denied []Right
}

// Right is one kind of request. An empty Namespace stands for all.
type Right struct {
	Verb, Group, Resource, Subresource, Name, Namespace string
	// For names the commands that need it.
	For string
}

// Leader is the last holder of the hub's Lease.
type Leader struct {
	// Identity is empty once it has let go.
	Identity, Version string
	Renewed           time.Time
	Stopped           bool
}

// Deployment is the installed hub's.
type Deployment struct {
	Replicas, Available int32
}

// Member is a ManagedCluster, with what its credential or its agent says.
type Member struct {
	Name, Namespace string
	Mode            clustersapi.SyncMode
	Hub, Simulated  bool
	Created         time.Time
	// Ready is nil until the hub has reported.
	Ready      *metav1.Condition
	Kubernetes string
	// Agent is the version of its agent, if that has told it.
	Agent string
	// TokenIssued and TokenExpires are zero if they are not known.
	TokenIssued, TokenExpires time.Time
	// BadCredential says why this binary cannot read the credential.
	BadCredential string
}

// Delivery is a Description that is not Ready.
type Delivery struct {
	Subscription appsapi.SubscriptionRef
	// Namespace is the cluster's.
	Namespace string
	// Reason is empty while the member has not reported on the latest spec.
	Reason, Message string
	// Since is when it last changed or stopped being Ready.
	Since time.Time
}

// Object is anything else that may be stuck.
type Object struct {
	Kind, Namespace, Name string
	// Resource is the kind's name for kubectl.
	Resource string
	// Deleted is zero unless its deletion has begun.
	Deleted    time.Time
	Finalizers []string
	// Reason and Message are those of a Ready condition that is False.
	Reason, Message string
}
