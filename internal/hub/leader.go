package hub

import (
	"context"
	"encoding/json"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/version"
)

const (
	// annotationHolder holds a Holder on the Lease.
	annotationHolder = "apps.clusternet.io/holder"
	// staleAfter allows for a change of leader, and for clocks that differ.
	staleAfter = time.Minute
)

// Holder is what the last leader said of itself. It is stored, so fields may only be added.
type Holder struct {
	Version string `json:"version"`
	// User and Groups are who the API server takes it for. They are empty if the server would not say.
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

func describeSelf(ctx context.Context, clients kubernetes.Interface) string {
	self := Holder{Version: version.Get().Version}
	if review, err := clients.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{}); err == nil {
		self.User, self.Groups = review.Status.UserInfo.Username, review.Status.UserInfo.Groups
	}
	text, _ := json.Marshal(self) // strings always encode
	return string(text)
}

// Leader is what the Lease shows.
type Leader struct {
	Holder
	// Identity is empty once the Lease is released.
	Identity string
	Renewed  time.Time
	// Stopped is set when no hub can be taken to be running.
	Stopped bool
}

// LeaderOf reads a hub's Lease.
func LeaderOf(lease *coordinationv1.Lease, now time.Time) Leader {
	leader := Leader{Identity: holderOf(lease), Renewed: ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time}
	leader.Stopped = leader.Identity == "" || now.Sub(leader.Renewed) > staleAfter
	_ = json.Unmarshal([]byte(lease.Annotations[annotationHolder]), &leader.Holder) // what cannot be read stays unknown
	return leader
}

func holderOf(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

// StoppedSince tells whether the usual Lease shows that no hub is running. Without a Lease to read, it says no.
func StoppedSince(ctx context.Context, reader client.Reader, now time.Time) (since time.Time, stopped bool) {
	var lease coordinationv1.Lease
	if reader.Get(ctx, client.ObjectKey{Namespace: appsapi.TemplateNamespace, Name: LeaseName}, &lease) != nil || lease.Spec.RenewTime == nil {
		return time.Time{}, false
	}
	leader := LeaderOf(&lease, now)
	return leader.Renewed, leader.Stopped
}
