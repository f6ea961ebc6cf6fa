package place

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

var everywhere = []appsapi.Subscriber{{ClusterAffinity: &metav1.LabelSelector{}}}

func TestJudge(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	noSchedule := corev1.Taint{Key: "k", Value: "v", Effect: corev1.TaintEffectNoSchedule}
	noExecute := corev1.Taint{Key: "k", Effect: corev1.TaintEffectNoExecute, TimeAdded: &metav1.Time{Time: now.Add(-time.Minute)}}
	for name, tc := range map[string]struct {
		taint      corev1.Taint
		toleration corev1.Toleration
		placed     bool
		want       Verdict
	}{
		"NoSchedule keeps away":    {noSchedule, corev1.Toleration{Key: "other"}, false, Verdict{Barred: "has taint k=v:NoSchedule"}},
		"NoSchedule removes not":   {noSchedule, corev1.Toleration{Key: "other"}, true, Verdict{Eligible: true, Closed: "has taint k=v:NoSchedule"}},
		"an equal value":           {noSchedule, corev1.Toleration{Key: "k", Value: "v"}, false, Verdict{Eligible: true}},
		"another value":            {noSchedule, corev1.Toleration{Key: "k", Value: "w"}, false, Verdict{Barred: "has taint k=v:NoSchedule"}},
		"another effect":           {noExecute, corev1.Toleration{Key: "k", Effect: "NoSchedule"}, true, Verdict{Barred: "has taint k:NoExecute"}},
		"Exists without a key":     {noExecute, corev1.Toleration{Operator: "Exists"}, true, Verdict{Eligible: true}},
		"within tolerationSeconds": {noExecute, corev1.Toleration{Key: "k", TolerationSeconds: new(int64(90))}, true, Verdict{Eligible: true, Until: now.Add(30 * time.Second)}},
		"past tolerationSeconds":   {noExecute, corev1.Toleration{Key: "k", TolerationSeconds: new(int64(60))}, true, Verdict{Barred: "has taint k:NoExecute"}},
	} {
		t.Run(name, func(t *testing.T) {
			selector, err := NewSelector(&appsapi.SubscriptionSpec{Subscribers: everywhere, ClusterTolerations: []corev1.Toleration{tc.toleration}})
			if err != nil {
				t.Fatal(err)
			}
			if got := selector.Judge(fleet.Cluster{Taints: []corev1.Taint{tc.taint}}, tc.placed, now); got != tc.want {
				t.Errorf("verdict = %+v, want %+v", got, tc.want)
			}
		})
	}
}

func TestAMistypedTolerationIsRefused(t *testing.T) {
	for says, toleration := range map[string]corev1.Toleration{
		`operator "exists"`:     {Key: "k", Operator: "exists"},
		`effect "noExecute"`:    {Key: "k", Effect: "noExecute"},
		"needs operator Exists": {Value: "v"},
	} {
		_, err := NewSelector(&appsapi.SubscriptionSpec{ClusterTolerations: []corev1.Toleration{toleration}})
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("error = %v, want it to say %s", err, says)
		}
	}
}
