package wire

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/probe"
)

func TestAReportIsMadeFitToShow(t *testing.T) {
	for text, want := range map[string]string{
		`{"reason":"Ready","message":"a\u001b[2Jb\nc"}`:                         "Ready a [2Jb c",
		`{"reason":"Drained","message":"x"}`:                                    "Unreachable its agent's report cannot be read",
		`{"reason":"Ready"`:                                                     "Unreachable its agent's report cannot be read",
		`{"reason":"Ready","message":"` + strings.Repeat("x", maxReport) + `"}`: "Unreachable its agent's report cannot be read",
	} {
		if r := ParseReport(text); !strings.HasPrefix(r.Reason+" "+r.Message, want) {
			t.Errorf("%.60s gives %s %.60s, want %s", text, r.Reason, r.Message, want)
		}
	}
}

func TestAReportKeepsKubernetesOwnResources(t *testing.T) {
	allocatable := corev1.ResourceList{"memory": resource.MustParse("1Gi")}
	for i := range 2 * maxResources {
		allocatable[corev1.ResourceName(fmt.Sprint("a.example.com/device-", i))] = resource.MustParse("1")
	}
	text, err := Report{Finding: probe.Finding{Reason: "Ready"}, Capacity: &clustersapi.Capacity{Allocatable: allocatable, Time: metav1.Now()}}.Encode()
	if got := ParseReport(text).Capacity; err != nil || got == nil || got.Allocatable.Memory().String() != "1Gi" || len(allocatable) <= maxResources {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestLeaseDuration(t *testing.T) {
	for _, c := range []struct {
		agents        int
		present, want time.Duration
	}{
		{3, 0, 20 * time.Second}, {100, 20 * time.Second, 20 * time.Second}, {101, 20 * time.Second, time.Minute},
		{95, time.Minute, time.Minute}, {80, time.Minute, 20 * time.Second}, {10000, 0, 5 * time.Minute},
	} {
		if got := LeaseDuration(c.agents, c.present); got != c.want {
			t.Errorf("%d agents at %s get %s, want %s", c.agents, c.present, got, c.want)
		}
	}
}

func TestAScriptSurvivesPackingWithoutItsTime(t *testing.T) {
	want := []fit.Question{{Complete: true, Patience: time.Second}, {Ask: &fit.Ask{Want: 2, Shape: &fit.Shape{Namespace: "a\nb"}}}}
	var script Script
	for _, question := range want {
		question.Now = time.Now()
		line, err := EncodeQuestion(question)
		if err != nil {
			t.Fatal(err)
		}
		script = append(script, line)
	}
	packed, err := script.Pack()
	if err == nil {
		script, err = UnpackScript(packed)
	}
	got, decodeErr := script.Questions()
	if diff := cmp.Diff(want, got); diff != "" || err != nil || decodeErr != nil {
		t.Error(diff, err, decodeErr)
	}
}

func TestAnAgentCannotAnswerBeyondItsQuestion(t *testing.T) {
	key := func(name string) fit.Key { return fit.Key{Subscription: appsapi.SubscriptionRef{Name: name}} }
	claims := map[fit.Key]fit.Claim{
		key("low"): {Replicas: 1, Priority: 1, Preemptible: true}, key("high"): {Replicas: 1, Priority: 9, Preemptible: true}, key("fixed"): {Replicas: 1},
	}
	bid := fit.Question{Bid: &fit.Bid{Want: 1, Ceiling: new(int32(5))}}
	for victims, room := range map[string]int32{"low": 1, "low low": 0, "high": 0, "fixed": 0, "unknown": 0} {
		answer := fit.Answer{Room: 1, Seats: []string{"node"}}
		for _, name := range strings.Fields(victims) {
			answer.Victims = append(answer.Victims, fit.Victim{Key: key(name)})
		}
		if got := Vet(answer, bid, claims); got.Room != room || len(got.Victims) != int(room) {
			t.Errorf("victims %q give %+v, want room for %d", victims, got, room)
		}
	}
	got := Vet(fit.Answer{Room: -1, Stuck: []fit.Stuck{{Key: key("low"), Replicas: 7}, {Key: key("unknown"), Replicas: 1}}}, fit.Question{Complete: true}, claims)
	if diff := cmp.Diff(fit.Answer{Stuck: []fit.Stuck{{Key: key("low"), Replicas: 1}}}, got); diff != "" {
		t.Error(diff)
	}
}
