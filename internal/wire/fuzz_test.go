package wire

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/probe"
)

func checkPlain(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if len(text) > 4<<10 || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Fatalf("%q is not fit to be shown", text)
		}
	}
}

func FuzzAnyReportIsFitToShow(f *testing.F) {
	f.Add(`{"reason":"Ready","message":"a\u001b[2J","version":"v1.34.3","tunnel":true,"capacity":{"time":"2025-03-01T10:00:00Z","nodes":2,"allocatable":{"cpu":"1500m","memory":"1e9"}}}`)
	f.Add(`{"reason":"Ready","capacity":{"time":"2025-03-01T10:00:00Z","allocatable":{"cpu\u001b":"1"}}}`)
	f.Add(`{"reason":"Ready","Capacity":{"LIMITS":{"cpu":"1e-999999999","cpu":"1"}}}`)
	f.Add(`{"reason":"Other"}`)
	f.Fuzz(func(t *testing.T, text string) {
		r := ParseReport(text)
		checkPlain(t, r.Reason, r.Message, r.Version, r.Platform, r.TunnelTrouble)
		if r.Capacity != nil {
			for _, list := range resourceLists(r.Capacity) {
				for name, quantity := range list {
					checkPlain(t, string(name), quantity.String())
				}
			}
		}
		if again, err := r.Encode(); err != nil || ParseReport(again).Reason != r.Reason {
			t.Fatalf("%s is read otherwise (error %v)", again, err)
		}
	})
}

func FuzzTheHubReadsWhatAnAgentReports(f *testing.F) {
	f.Add("no answer", "v1.34.3", "example.com/gpu", uint8(3))
	f.Add(strings.Repeat("<", 2000), strings.Repeat("v", maxReport), strings.Repeat("a", 250)+"/gpu", uint8(40))
	f.Fuzz(func(t *testing.T, message, version, name string, resources uint8) {
		list := corev1.ResourceList{}
		for i := range resources {
			list[corev1.ResourceName(fmt.Sprint(name, i))] = resource.MustParse("1")
		}
		text, err := Report{
			Finding: probe.Finding{Reason: appsapi.ReasonReady, Message: message, Version: version, Platform: version}, TunnelTrouble: message,
			Capacity: &clustersapi.Capacity{Time: metav1.Now(), Allocatable: list, Requested: list, Limits: list, LargestFree: list},
		}.Encode()
		if got := ParseReport(text); err != nil || !got.Ready() {
			t.Fatalf("a report of %d bytes gives %q and error %v", len(text), got.Message, err)
		}
	})
}

func FuzzScriptRoundTrips(f *testing.F) {
	packed, _ := Script{[]byte(`{"complete":true}`), []byte(`{"claims":[{"replicas":1}]}`)}.Pack()
	f.Add(packed)
	f.Add([]byte("{}\n{}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		scripts := []Script{bytes.Split(data, []byte("\n"))}
		if script, err := UnpackScript(data); err == nil {
			scripts = append(scripts, script)
		} else if script != nil {
			t.Fatalf("a part of a script comes with %v", err)
		}
		for _, want := range scripts {
			packed, err := want.Pack()
			if err != nil {
				continue
			}
			if got, err := UnpackScript(packed); err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
				t.Fatalf("got %q and error %v", got, err)
			}
		}
	})
}

func FuzzVettedAnswersStayWithinTheQuestion(f *testing.F) {
	const low, high = `{"subscription":{"name":"low"}}`, `{"subscription":{"name":"high"}}`
	f.Add(`[{"room":2,"why":"a\n","seats":["n1","n2"],"victims":[{"key":` + low + `,"pod":"p"}],"arriving":[` + high + `]}]`)
	f.Add(`[{"room":1,"seats":["n\u001b"],"victims":[{"key":` + low + `}]},{"room":-1,"victims":[{"key":` + high + `}]}]`)
	f.Add(`[{"stuck":[{"key":` + low + `,"replicas":2},{"key":` + low + `,"replicas":9}]}]`)
	lowKey, highKey := fit.Key{Subscription: appsapi.SubscriptionRef{Name: "low"}}, fit.Key{Subscription: appsapi.SubscriptionRef{Name: "high"}}
	claims := map[fit.Key]fit.Claim{lowKey: {Replicas: 2, Priority: 1, Preemptible: true}, highKey: {Replicas: 2, Priority: 9, Preemptible: true}}
	f.Fuzz(func(t *testing.T, text string) {
		answers, _ := ParseAnswers(text)
		for _, answer := range answers {
			got := Vet(answer, fit.Question{Bid: &fit.Bid{Want: 2, Ceiling: new(int32(5))}}, claims)
			checkPlain(t, append(slices.Clone(got.Seats), got.Why)...)
			if got.Room < 0 || len(got.Seats) != int(min(got.Room, 2)) || len(got.Victims) > 2 {
				t.Fatalf("got %+v", got)
			}
			for _, victim := range got.Victims {
				if checkPlain(t, victim.Pod, victim.Node); victim.Key != lowKey {
					t.Fatalf("%v may not give way", victim.Key)
				}
			}
			stuck := map[fit.Key]int32{}
			for _, s := range got.Stuck {
				if stuck[s.Key] += s.Replicas; s.Replicas <= 0 || stuck[s.Key] > claims[s.Key].Replicas {
					t.Fatalf("%d replicas of %v are stuck", stuck[s.Key], s.Key)
				}
			}
		}
	})
}

func TestAScriptIsNeverCutShort(t *testing.T) {
	if _, err := (Script{make([]byte, maxUnpacked+1)}).Pack(); err == nil {
		t.Error("a script is packed that no agent would read whole")
	}
}
