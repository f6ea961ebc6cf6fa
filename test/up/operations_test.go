package up

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// watched is a hub that pushes to cluster-01, a standby for it, and an agent in cluster-02.
type watched struct {
	*hub
	standby, agent               *hub
	atLeader, atStandby, atAgent endpoint
}

func (w *watched) apply(t *testing.T, input string, flags ...string) {
	t.Helper()
	rig.Command{Args: append([]string{"apply", "-f", "-"}, flags...), Stdin: input, Kubeconfig: w.kubeconfig()}.Run(t)
}

// application has pods of which a node takes one if cpu is 3.
func application(name, image string, replicas int, cpu, spec string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: default}, spec: {replicas: %[3]d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: %[2]q, resources: {requests: {cpu: %[4]q}}}]}}}}
---
{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: %[1]s}, spec: {subscribers: [{clusterAffinity: {}}],
  feeds: [{apiVersion: apps/v1, kind: Deployment, name: %[1]s, namespace: default}], %[5]s}}
`, name, image, replicas, cpu, spec)
}

// wantLog compares the messages of a log in JSON.
func wantLog(t *testing.T, process *hub, want ...string) {
	t.Helper()
	var got []string
	for line := range strings.Lines(process.Log()) {
		var record struct{ Level, Msg string }
		if json.Unmarshal([]byte(line), &record) == nil {
			got = append(got, record.Level+" "+record.Msg)
		} else if process.dir == "" { // 'atoll up' greets on standard output
			got = append(got, line)
		}
	}
	// The hub may see a new cluster a moment before its agent's Lease.
	if got = slices.DeleteFunc(got, func(record string) bool { return record == "INFO Cluster changed state" }); !slices.Equal(got, want) {
		t.Errorf("want the records %q in:\n%s", want, process.Log())
	}
}

func TestWhatOperatorsSee(t *testing.T) {
	t.Parallel()
	w := &watched{atLeader: endpoint(freeAddress(t)), atStandby: endpoint(freeAddress(t)), atAgent: endpoint(freeAddress(t))}
	w.hub = start(t, newDir(t), append(w.atLeader.flags(), "--sandbox", "2")...)
	w.atLeader.shows(t, "atoll_hub_leader = 1", `atoll_clusters{mode="Push",state="Ready"} = 2`, "atoll_ready = 1", "atoll_storage_used_bytes > 0",
		"atoll_credential_life_left_ratio > 0.9", "atoll_credential_life_left_ratio < 1")
	w.standby = launch(t, "", rig.Command{Args: append(w.atStandby.flags(), "hub"), Kubeconfig: w.kubeconfig()})
	w.atoll(t, "leave", "cluster-02")
	token := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(token, []byte(w.atoll(t, "token", "create")), 0o600))
	w.agent = launch(t, "", rig.Command{
		Args: append(w.atAgent.flags(), "agent", "--context", "cluster-02", "--name", "cluster-02", "--bootstrap-kubeconfig", token), Kubeconfig: w.kubeconfig(),
	})
	w.atAgent.answers(t, "/readyz", http.StatusOK, "ok")
	w.atStandby.answers(t, "/readyz", http.StatusOK, "ok")
	w.atLeader.shows(t, `atoll_clusters{mode="Push",state="Ready"} = 1`, `atoll_clusters{mode="Pull",state="Ready"} = 1`)

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{{"rollout", w.rollout}, {"drift", w.drift}, {"preemption", w.preemption}, {"series", w.allSeries}, {"trouble", w.trouble}} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
	w.standby.stop(t)
	wantLog(t, w.standby, "INFO Standing by, as another replica holds the Lease")
	w.stop(t)
	w.atAgent.answers(t, "/readyz", http.StatusOK, "ok") // it repairs drift without the hub
	w.agent.stop(t)
}

func (w *watched) rollout(t *testing.T) {
	const stages = "rollout: {stages: [{name: all, clusterAffinity: {}, approval: Manual}]}"
	w.apply(t, application("storefront", "app:1", 1, "10m", ""), "--wait")
	w.atLeader.shows(t, `atoll_descriptions{state="Ready"} = 2`, `atoll_subscriptions{state="Ready"} = 1`, "atoll_delivery_delay_seconds_count = 2",
		"atoll_delivery_delay_seconds_sum > 0", "atoll_delivery_oldest_pending_seconds = 0")
	for _, at := range []endpoint{w.atLeader, w.atAgent} {
		at.shows(t, `atoll_delivery_passes_total{result="success"} > 0`, "atoll_delivery_pass_duration_seconds_sum > 0", "atoll_delivery_queue_depth = 0")
	}
	wantDiagnosis(t, w.kubeconfig(), nil)

	w.apply(t, application("storefront", "app:2", 1, "10m", stages))
	w.atLeader.shows(t, `atoll_rollouts{phase="Progressing"} = 1`, `atoll_subscriptions{state="AwaitingApproval"} = 1`, `atoll_rollout_transitions_total{phase="Progressing"} > 0`)
	wantDiagnosis(t, w.kubeconfig(), nil, "warning AwaitingApproval")
	w.atoll(t, "promote", "storefront")
	w.atLeader.shows(t, `atoll_rollouts{phase="Progressing"} = 0`, `atoll_rollouts{phase="Completed"} = 1`, `atoll_rollout_transitions_total{phase="Completed"} > 0`)

	w.hangUpEarly(t)
	wantLog(t, w.hub, "INFO Answered a request to join")
	wantLog(t, w.agent, "INFO Joined the hub", "INFO The agent is running")
}

// hangUpEarly gives up requests at every stage of their way, as users who press Ctrl-C do.
func (w *watched) hangUpEarly(t *testing.T) {
	for patience := 100 * time.Microsecond; patience < 20*time.Millisecond; patience += patience / 10 {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		_, _ = w.CoreV1().Secrets("").List(ctx, metav1.ListOptions{}) // either outcome will do
		cancel()
	}
}

func (w *watched) drift(t *testing.T) {
	for _, member := range []string{"cluster-01", "cluster-02"} {
		_, err := kubernetes.NewForConfigOrDie(w.config(t, member)).AppsV1().Deployments("default").
			Patch(t.Context(), "storefront", types.MergePatchType, []byte(`{"spec":{"replicas":2}}`), metav1.PatchOptions{})
		must(t, err)
	}
	w.atLeader.shows(t, "atoll_drift_reports_total = 2", "atoll_drift_repairs_total = 1")
	w.atAgent.shows(t, "atoll_drift_repairs_total = 1")
}

func (w *watched) preemption(t *testing.T) {
	const dynamic = "schedulingStrategy: Dividing, dividingScheduling: {type: Dynamic}, priority: "
	low, high := application("batch", "app:1", 6, "3", dynamic+"10"), application("urgent", "app:1", 1, "3", dynamic+"1000")
	w.apply(t, low, "--wait")
	w.atLeader.shows(t, "atoll_preemptions_total = 0", "atoll_scheduling_round_duration_seconds_count > 0")
	w.apply(t, high)
	w.atLeader.shows(t, "atoll_preemptions_total = 1", "atoll_preempted_replicas_total = 1", "atoll_unplaced_replicas = 1")
	rig.Command{Args: []string{"delete", "-f", "-"}, Stdin: low + high, Kubeconfig: w.kubeconfig()}.Run(t)
	w.atLeader.shows(t, "atoll_unplaced_replicas = 0", `atoll_descriptions{state="Ready"} = 2`)
}

func (w *watched) allSeries(t *testing.T) {
	wantAlertsToMatch(t, slices.Collect(maps.Keys(w.atLeader.series(t))))
	for _, at := range []endpoint{w.atLeader, w.atStandby, w.atAgent} {
		wantDocumentedAndNameless(t, slices.Collect(maps.Keys(at.series(t))), "cluster-0", "storefront", "127.0.0.1")
	}
	for _, at := range []endpoint{w.atLeader, w.atAgent} {
		at.shows(t, `rest_client_requests_total{code="200",host="hub",method="GET"} > 0`, `rest_client_requests_total{code="200",host="member",method="GET"} > 0`)
	}
	for name, value := range w.atStandby.series(t) {
		if strings.HasPrefix(name, "atoll_") && value != 0 && name != "atoll_ready" && !strings.HasPrefix(name, "atoll_build_info") {
			t.Errorf("the standby has %s %v", name, value)
		}
	}
}

func (w *watched) trouble(t *testing.T) {
	w.atoll(t, "rollback", "storefront", "--cluster", "cluster-01")
	w.apply(t, `{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: refused}, spec: {subscribers: [{clusterAffinity: {}}], feeds: [{apiVersion: v1, kind: ConfigMap, name: c, namespace: default}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: default}, data: {key: value}}
---
{apiVersion: apps.clusternet.io/v1alpha1, kind: Globalization, metadata: {name: bad-key}, spec: {feed: {apiVersion: v1, kind: ConfigMap, name: c, namespace: default},
  overrides: [{name: key, type: MergePatch, value: '{"data":{"no spaces":"x"}}'}]}}`)
	w.atLeader.shows(t, `atoll_descriptions{state="DeliveryFailed"} = 2`, `atoll_subscriptions{state="Held"} = 1`)
	wantDiagnosis(t, w.kubeconfig(), nil, "failure DeliveryFailed", "warning Held")
	wantDiagnosis(t, w.kubeconfig(), []string{"-n", "other"})
	w.atoll(t, "sandbox", "disconnect", "cluster-01")
	w.atLeader.shows(t, `atoll_clusters{mode="Push",state="Unreachable"} = 1`, `atoll_clusters{mode="Push",state="Ready"} = 0`)
	wantDiagnosis(t, w.kubeconfig(), []string{"-n", "other"}, "failure Unreachable")
	must(t, wantText(w.Log(), `"msg":"Cluster changed state"`))
}

// The server never answers, so the signal comes in the middle of the start.
func TestAProcessThatIsStartingIsAliveAndStopsQuietly(t *testing.T) {
	t.Parallel()
	kubeconfig := silentServer(t)
	for args, reason := range map[string]string{
		"hub": "have not reached their Lease", "hub --gateway-addr 127.0.0.1:0": "have not reached their Lease", "agent --name edge": "has not joined yet",
	} {
		at := endpoint(freeAddress(t))
		process := launch(t, "", rig.Command{Args: append(strings.Fields(args), at.flags()...), Kubeconfig: kubeconfig})
		at.answers(t, "/healthz", http.StatusOK, "ok")
		at.answers(t, "/readyz", http.StatusServiceUnavailable, reason)
		at.shows(t, "atoll_ready = 0")
		must(t, process.Signal(syscall.SIGINT))
		if status := process.status(t); status != 0 || strings.Contains(process.Log(), "cancel") {
			t.Errorf("atoll %s ended with status %d:\n%s", args, status, process.Log())
		}
	}
}

func silentServer(t *testing.T) (kubeconfig string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	must(t, kube.WriteKubeconfig(kubeconfig, "silent", &rest.Config{Host: server.URL}))
	return kubeconfig
}
