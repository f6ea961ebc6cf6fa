package hub

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func TestStoppedSince(t *testing.T) {
	now := time.Now()
	for name, tc := range map[string]struct {
		lease, holder string
		age           time.Duration
		want          bool
	}{
		"held":      {LeaseName, "a", 5 * time.Second, false},
		"released":  {LeaseName, "", time.Second, true},
		"abandoned": {LeaseName, "a", time.Hour, true},
		"no Lease":  {"other", "", time.Hour, false},
	} {
		reader := fake.NewClientBuilder().WithObjects(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: appsapi.TemplateNamespace, Name: tc.lease},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &tc.holder, RenewTime: &metav1.MicroTime{Time: now.Add(-tc.age)}},
		}).Build()
		if _, got := StoppedSince(t.Context(), reader, now); got != tc.want {
			t.Errorf("%s: stopped = %v", name, got)
		}
	}
}
