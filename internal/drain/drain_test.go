package drain

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

var noon = time.Date(2027, 1, 15, 12, 0, 0, 0, time.UTC)

func TestTaintsCanBeSetTwiceAndLeaveOthersAlone(t *testing.T) {
	others := []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	both := Drained(Cordoned(others), noon)
	if !IsCordoned(both) || !IsDrained(both) || IsCordoned(others) || IsDrained(Cordoned(others)) {
		t.Errorf("got %v", both)
	}
	if diff := cmp.Diff(both, Drained(Cordoned(both), noon.Add(time.Hour))) + cmp.Diff(others, Uncordoned(both)); diff != "" {
		t.Error(diff)
	}
}

func TestDrainingEast(t *testing.T) {
	tolerate := func(seconds *int64) func(*Fleet, *appsapi.SubscriptionSpec) {
		return func(_ *Fleet, spec *appsapi.SubscriptionSpec) {
			spec.ClusterTolerations = []corev1.Toleration{{Key: clustersapi.TaintDrained, Operator: corev1.TolerationOpExists, TolerationSeconds: seconds}}
		}
	}
	for name, test := range map[string]struct {
		edit     func(*Fleet, *appsapi.SubscriptionSpec)
		outlook  string
		stranded int32
	}{
		"west takes the replicas": {func(*Fleet, *appsapi.SubscriptionSpec) {}, "leaves, with 3 replicas", 0},
		"west is cordoned":        {func(f *Fleet, _ *appsapi.SubscriptionSpec) { f.Clusters[1].Taints = Cordoned(nil) }, "leaves", 3},
		"west is unreachable":     {func(f *Fleet, _ *appsapi.SubscriptionSpec) { f.Clusters[1].NotReady = "no answer" }, "leaves", 3},
		"west has no weight": {func(_ *Fleet, spec *appsapi.SubscriptionSpec) {
			east := &metav1.LabelSelector{MatchLabels: map[string]string{clustersapi.LabelClusterName: "east"}}
			spec.Subscribers = slices.Insert(spec.Subscribers, 0, appsapi.Subscriber{ClusterAffinity: east, Weight: new(int32(1))})
		}, "leaves", 3},
		"it is replicated": {func(f *Fleet, spec *appsapi.SubscriptionSpec) {
			f.Clusters, f.Descriptions[0].Spec.Shares, spec.SchedulingStrategy = f.Clusters[:1], nil, ""
		}, "leaves, and its objects there are deleted", 0},
		"it tolerates the drain": {tolerate(nil), "stays", 0},
		"it tolerates a minute":  {tolerate(new(int64(60))), "leaves when its toleration ends, at 2027-01-15T12:01:00Z", 0},
		"it is suspended":        {func(_ *Fleet, spec *appsapi.SubscriptionSpec) { spec.Suspend = true }, "cannot leave", 0},
		"it is being removed":    {func(f *Fleet, _ *appsapi.SubscriptionSpec) { f.Descriptions[0].Spec.Remove = true }, "is being removed", 0},
	} {
		t.Run(name, func(t *testing.T) {
			sub := &appsapi.Subscription{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop"}}
			sub.Spec.SchedulingStrategy, sub.Spec.Subscribers = appsapi.Dividing, []appsapi.Subscriber{{ClusterAffinity: &metav1.LabelSelector{}}}
			f := Fleet{Clusters: []fleet.Cluster{fleet.NamedCluster("east"), fleet.NamedCluster("west")}, Subscriptions: []*appsapi.Subscription{sub}, Now: noon}
			for _, cluster := range f.Clusters {
				f.Descriptions = append(f.Descriptions, &appsapi.Description{
					ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace},
					Spec:       appsapi.DescriptionSpec{Subscription: fleet.RefTo(sub), Shares: []appsapi.Share{{Replicas: 3}}},
				})
			}
			test.edit(&f, &sub.Spec)
			f = f.Draining([]string{"east"})
			tenants := f.Tenants([]string{"east"})
			if len(tenants) != 1 || !strings.HasPrefix(tenants[0].Outlook, test.outlook) || tenants[0].Leaves == (test.outlook == "stays") {
				t.Errorf("got %+v, want one that %s", tenants, test.outlook)
			}
			if got := f.Stranded(tenants)[fleet.RefTo(sub)]; got != test.stranded {
				t.Errorf("%d replicas are stranded, want %d", got, test.stranded)
			}
		})
	}
}
