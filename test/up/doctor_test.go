package up

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/doctor/judge"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// wantDiagnosis waits until 'atoll doctor' finds exactly these kinds of thing, each given as its status and reason.
func wantDiagnosis(t *testing.T, kubeconfig string, flags []string, want ...string) {
	t.Helper()
	slices.Sort(want)
	testenv.Eventually(t, func() error {
		result := rig.Command{Args: append([]string{"doctor", "-o", "json"}, flags...), Kubeconfig: kubeconfig}.Try(t)
		var report judge.Report
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != min(report.Failures, 1) {
			t.Fatalf("%v: %+v", err, result)
		}
		var got []string
		for _, check := range report.Checks {
			for _, finding := range check.Findings {
				got = append(got, fmt.Sprint(finding.Status, " ", finding.Reason))
			}
		}
		if slices.Sort(got); !slices.Equal(slices.Compact(got), want) {
			return fmt.Errorf("want %q in:\n%s", want, result.Stdout)
		}
		return nil
	})
}

func TestDoctorOnARealServer(t *testing.T) {
	t.Parallel()
	program := testenv.Program(t, "kubectl")
	server, _, _ := kube.Alone(t, testenv.Program(t, "etcd"))
	atoll := func(args string) { rig.Command{Args: strings.Fields(args), Kubeconfig: server.Kubeconfig}.Run(t) }
	kubectl := func(args, input string) string {
		return rig.Command{Program: program, Args: strings.Fields(args), Stdin: input, Kubeconfig: server.Kubeconfig}.Run(t).Stdout
	}
	as := func(namespace, account string) string {
		config, path := rest.AnonymousClientConfig(server.Config), filepath.Join(t.TempDir(), "kubeconfig")
		config.BearerToken = strings.TrimSpace(kubectl("create token -n "+namespace+" "+account, ""))
		must(t, kube.WriteKubeconfig(path, account, config))
		return path
	}
	finds := func(want ...string) {
		t.Helper()
		wantDiagnosis(t, server.Kubeconfig, []string{"--stuck-after", "0s"}, want...)
	}
	const noPods = "warning ReplicasUnavailable" // no kubelet runs them

	finds("failure NotInstalled")
	atoll("install")
	finds("failure NotRunning", noPods)
	wantDiagnosis(t, as("atoll-agents", "bootstrap"), nil, "failure CallerDenied", "warning CallerDenied", "warning NotChecked")

	running := launch(t, "", rig.Command{Args: []string{"hub", "--log-format", "json"}, Kubeconfig: as("atoll-system", "atoll-hub")})
	finds(noPods)
	kubectl("create -f -", `---
{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: lost}, spec: {subscribers: [{clusterAffinity: {}}], feeds: [{apiVersion: v1, kind: ConfigMap, name: none, namespace: default}]}}
---
{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: half, annotations: {applying.apps.clusternet.io/x: '{"since":"2020-01-01T00:00:00Z"}'}},
  spec: {subscribers: [{clusterAffinity: {}}], feeds: [{apiVersion: v1, kind: ConfigMap, name: none, namespace: default}]}}
---
{apiVersion: apps.clusternet.io/v1alpha1, kind: Globalization, metadata: {name: kept, finalizers: [example.com/keep]}, spec: {feed: {apiVersion: v1, kind: ConfigMap, name: none, namespace: default}}}`)
	kubectl("delete globalization kept --wait=false", "")
	stuck := []string{"failure FeedNotFound", "failure ApplyUnfinished", "failure DeletionStuck", noPods}
	finds(stuck...)
	running.stop(t)
	wantLog(t, running, "INFO The hub is running")

	stuck = append(stuck, "failure NotRunning")
	kubectl("delete rolebinding/atoll:hub clusterrole/atoll:agent -n kube-system", "")
	kubectl(`patch crd revisions.apps.clusternet.io --type json -p [{"op":"remove","path":"/spec/versions/0/schema/openAPIV3Schema/properties/kind"}]`, "")
	finds(slices.Concat(stuck, []string{"failure HubDenied", "failure Missing", "failure Outdated"})...)
	atoll("install")
	finds(stuck...)

	// A hub that can never fill its cache still stops when it is told to.
	kubectl(`patch clusterrole atoll:hub --type json -p [{"op":"remove","path":"/rules/0"}]`, "")
	finds(append(stuck, "failure HubDenied")...)
	running = launch(t, "", rig.Command{Args: []string{"hub", "--leader-elect=false"}, Kubeconfig: as("atoll-system", "atoll-hub")})
	testenv.Eventually(t, func() error { return wantText(running.Log(), "is forbidden") })
	running.stop(t)

	kubectl(`patch crd subscriptions.apps.clusternet.io --type merge -p {"spec":{"names":{"categories":["clusternet"]}}}`, "")
	finds("failure Clusternet")
}
