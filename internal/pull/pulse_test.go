package pull

import (
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

func TestOnlyTheHubsClockJudgesAnAgent(t *testing.T) {
	start := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	at := func(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }
	lease := func(beat int, duration int32) *coordinationv1.Lease {
		return &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{clustersapi.AnnotationReport: `{"reason":"Ready","message":"well","tunnel":true}`}},
			Spec:       coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: time.Unix(int64(beat), 0)}, LeaseDurationSeconds: &duration},
		}
	}
	p := &pulse{}
	want := func(when, reason string) {
		t.Helper()
		got := ""
		if found, _ := p.finding(&clustersapi.ManagedCluster{}); found != nil {
			got = found.Reason
		}
		if got != reason {
			t.Errorf("%s: the finding is %q, want %q", when, got, reason)
		}
	}

	p.observe(lease(1, 60), true, at(0))
	want("after a restart of the hub", "")
	if !p.observe(lease(2, 60), false, at(10)) || p.observe(lease(3, 60), false, at(20)) {
		t.Error("the first heartbeat is news, and the second is not")
	}
	want("with a clock that is decades behind", "Ready")
	if found, _ := p.finding(&clustersapi.ManagedCluster{}); !strings.Contains(found.Message, "offers a tunnel") {
		t.Errorf("the message is %q", found.Message)
	}
	p.observe(lease(3, 20), false, at(25))
	if p.lapses(start, at(79)) {
		t.Error("the agent is held to a duration that it has not seen")
	}
	if p.lapses(at(70), at(100)) {
		t.Error("the agent is blamed for an outage of the hub")
	}
	if !p.lapses(start, at(80)) || p.lapses(start, at(81)) {
		t.Error("silence is not reported exactly once; the hub's own write may have counted as a heartbeat")
	}
	want("after silence", "Unreachable")
	p.observe(lease(4, 1<<30), false, at(100))
	want("after its return", "Ready")
	if !p.lapses(start, at(400)) {
		t.Error("an agent can choose never to lapse")
	}
}
