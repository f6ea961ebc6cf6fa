package manifests_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/atoll-fleet/atoll/internal/manifests"
)

func TestCommandExpandsAsAKubeletDoes(t *testing.T) {
	hub, err := manifests.Hub(manifests.HubOptions{GatewayURL: "https://hub.example", Pod: manifests.Pod{ExtraArgs: []string{"--note=$$(POD_IP)"}}})
	if err != nil {
		t.Fatal(err)
	}
	got, err := manifests.Command(hub, map[string]string{manifests.EnvPodName: "hub-1", manifests.EnvPodIP: "fd00::1", manifests.EnvHealthPort: "9"})
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"hub", "--leader-elect", "--identity=hub-1", "--health-addr=:9", "--metrics-addr=:8080",
		"--gateway-addr=:8443", "--gateway-peer-addr=[fd00::1]:8443", "--gateway-url=https://hub.example", "--note=$(POD_IP)"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if _, err := manifests.Command(hub, nil); err == nil || !strings.Contains(err.Error(), "[$(POD_IP) $(POD_NAME)]") {
		t.Errorf("without the pod's fields: %v", err)
	}
}
