package cli_test

import (
	"fmt"
	"net/http"
	"testing"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

func sceneAlone(t *testing.T, flags ...string) *scene {
	server, _, _ := kube.Alone(t, testenv.Program(t, "etcd"), flags...)
	hub, err := store.Connect(server.Config)
	if err != nil {
		t.Fatal(err)
	}
	return &scene{T: t, server: server, hub: hub, ns: "alone", kubeconfig: server.Kubeconfig}
}

// levelOf returns the priority level in which the server queues a service account's request, allowed or not.
func (s *scene) levelOf(account, method, path string) string {
	config := rest.CopyConfig(s.server.Config)
	config.Impersonate.UserName = "system:serviceaccount:" + account
	httpClient, err := rest.HTTPClientFor(config)
	s.must(err)
	request, err := http.NewRequestWithContext(s.Context(), method, config.Host+path, nil)
	s.must(err)
	response, err := httpClient.Do(request)
	s.must(err)
	s.must(response.Body.Close())
	var levels flowcontrolv1.PriorityLevelConfigurationList
	s.must(s.hub.List(s.Context(), &levels))
	for _, level := range levels.Items {
		if string(level.UID) == response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID) {
			return level.Name
		}
	}
	return ""
}

func TestReportsDoNotQueueWithHeartbeatsOrTheHub(t *testing.T) {
	s := sceneAlone(t, "--enable-priority-and-fairness=true")
	s.ok("", "install --image atoll")
	s.ok("", "install").omits("created", "configured", "deleted")
	const (
		hub, agent = "atoll-system:atoll-hub", "clusternet-east:atoll-agent"
		apps       = "/apis/apps.clusternet.io/v1alpha1/namespaces/clusternet-east/"
		lease      = "/apis/coordination.k8s.io/v1/namespaces/clusternet-east/leases/atoll-agent"
	)
	for _, c := range []struct{ account, method, path, want string }{
		{agent, "GET", apps + "descriptions", "atoll-agents"},
		{agent, "PATCH", apps + "descriptions/shop/status", "atoll-agents"},
		{agent, "PATCH", "/apis/clusters.clusternet.io/v1beta1/namespaces/clusternet-east/fitqueries/atoll-agent/status", "atoll-agents"},
		{agent, "PUT", lease, "workload-low"},
		{hub, "PUT", apps + "descriptions/shop", "atoll-hub"},
		{hub, "PUT", lease, "atoll-hub"},
		{hub, "PUT", "/apis/coordination.k8s.io/v1/namespaces/clusternet-reserved/leases/atoll-hub", "leader-election"},
		{"flux-system:kustomize-controller", "PATCH", apps + "subscriptions/shop", "workload-low"},
		{"kube-system:namespace-controller", "GET", apps + "descriptions", "workload-high"},
	} {
		testenv.Eventually(t, func() error {
			if got := s.levelOf(c.account, c.method, c.path); got != c.want {
				return fmt.Errorf("%s %s by %s is queued in %q, want %s", c.method, c.path, c.account, got, c.want)
			}
			return nil
		})
	}
	s.ok("", "uninstall --keep-data").prints("flowschema.flowcontrol.apiserver.k8s.io/atoll-agents deleted", "prioritylevelconfiguration.flowcontrol.apiserver.k8s.io/atoll-hub deleted")
}

func TestAServerWithoutFlowSchemasStillTakesTheHub(t *testing.T) {
	s := sceneAlone(t, "--runtime-config=flowcontrol.apiserver.k8s.io/v1=false")
	s.ok("", "install --image atoll").prints("deployment.apps/atoll-hub created").omits("flowcontrol")
	s.ok("", "uninstall --keep-data").prints("deployment.apps/atoll-hub deleted")
}
