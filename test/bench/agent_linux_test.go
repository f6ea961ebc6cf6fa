package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// BenchmarkAgent gives one agent 100 applications, each a Deployment, a Service, a ConfigMap and a Secret. It changes all
// of them in each round, and then measures the agent's memory and CPU.
//
// Run it with: ATOLL_TEST_FLEET=real go test ./test/bench -run '^$' -bench 'Agent$' -benchtime 3x
func BenchmarkAgent(b *testing.B) {
	const applications, resting = 100, 20 * time.Second
	const application = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"NAME"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"NAME"}},
  "template":{"metadata":{"labels":{"app":"NAME"}},"spec":{"containers":[{"name":"main","image":"nginx:1.ROUND","envFrom":[{"configMapRef":{"name":"NAME"}}]}]}}}}
---
{"apiVersion":"v1","kind":"Service","metadata":{"name":"NAME"},"spec":{"selector":{"app":"NAME"},"ports":[{"port":80}]}}
---
{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"NAME"},"data":{"round":"ROUND"}}
---
{"apiVersion":"v1","kind":"Secret","metadata":{"name":"NAME"},"stringData":{"password":"ROUND"}}
---
{"apiVersion":"apps.clusternet.io/v1alpha1","kind":"Subscription","metadata":{"name":"NAME"},"spec":{
  "subscribers":[{"clusterAffinity":{"matchLabels":{"clusters.clusternet.io/cluster-name":"cluster-03"}}}],
  "feeds":[{"apiVersion":"apps/v1","kind":"Deployment","namespace":"agent","name":"NAME"},{"apiVersion":"v1","kind":"Service","namespace":"agent","name":"NAME"},
    {"apiVersion":"v1","kind":"ConfigMap","namespace":"agent","name":"NAME"},{"apiVersion":"v1","kind":"Secret","namespace":"agent","name":"NAME"}]}}
---
`
	f := rig.Shared(b)
	agent := f.Pull(b, f.Members[2])
	b.ReportMetric(0, "ns/op")
	idle, round := testenv.MemoryMiB(b, agent.Pid(), "VmRSS"), 0
	for b.Loop() {
		round++
		apply := f.Command("apply", "-n", "agent", "-f", "-", "--wait")
		for i := range applications {
			apply.Stdin += strings.NewReplacer("NAME", fmt.Sprint("app-", i), "ROUND", fmt.Sprint(round)).Replace(application)
		}
		apply.Run(b)
	}
	before := testenv.CPUSeconds(b, agent.Pid())
	time.Sleep(resting)
	b.ReportMetric(100*(testenv.CPUSeconds(b, agent.Pid())-before)/resting.Seconds(), "rest-%core")
	b.ReportMetric(idle, "idle-MiB")
	b.ReportMetric(testenv.MemoryMiB(b, agent.Pid(), "RssAnon"), "rest-anon-MiB")
	b.ReportMetric(testenv.MemoryMiB(b, agent.Pid(), "VmHWM"), "peak-MiB")
}
