package bench

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// BenchmarkChangeLatency changes one ConfigMap on an idle fleet, and times the way from the start of the change until
// watches on all three members have seen it. Each round does so in three ways, and the medians are reported:
//
//   - direct: a server-side apply to the three members at once, without Atoll
//   - hub: one write of the Manifest, as kubectl or a GitOps tool would make it
//   - cli: 'atoll apply', from the start of its process
//
// Run it with: ATOLL_TEST_FLEET=real go test ./test/bench -run '^$' -bench ChangeLatency -benchtime 30x
func BenchmarkChangeLatency(b *testing.B) {
	f := rig.Shared(b)
	const namespace = "latency"
	configMap := func(name, value string) string {
		return fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":%q,"name":%q},"data":{"value":%q}}`, namespace, name, value)
	}
	command := func(stdin string, args ...string) rig.Command {
		c := f.Command(append(args, "-n", namespace)...)
		c.Stdin = stdin
		return c
	}
	command(configMap("distributed", "start"), "subscribe", "latency", "-f", "-").Run(b)
	becomeIdle := func() { command("", "status", "latency", "--wait").Run(b); time.Sleep(200 * time.Millisecond) }

	manifest := &appsapi.Manifest{}
	manifest.Namespace = appsapi.TemplateNamespace
	manifest.Name = fleet.ManifestName(appsapi.ObjectRef{Kind: "ConfigMap", Namespace: namespace, Name: "distributed"})
	failures := make(chan error, len(f.Members))
	ways := map[string]func(value string){
		"direct": func(value string) {
			for _, member := range f.Members {
				go func() {
					target := &corev1.ConfigMap{}
					target.Namespace, target.Name = namespace, "direct"
					failures <- member.Client.Patch(b.Context(), target, client.RawPatch(types.ApplyPatchType, []byte(configMap("direct", value))), client.FieldOwner("direct"))
				}()
			}
			for range f.Members {
				if err := <-failures; err != nil {
					b.Fatal(err)
				}
			}
		},
		"hub": func(value string) {
			patch := `{"template":` + configMap("distributed", value) + `}`
			if err := f.Hub.Client.Patch(b.Context(), manifest, client.RawPatch(types.MergePatchType, []byte(patch))); err != nil {
				b.Fatal(err)
			}
		},
		"cli": func(value string) { command(configMap("distributed", value), "apply", "-f", "-").Run(b) },
	}

	arrivals := watchValues(b, f.Members, namespace)
	times := map[string][]time.Duration{}
	for b.Loop() {
		for name, change := range ways {
			becomeIdle()
			start := time.Now()
			value := start.Format(time.RFC3339Nano)
			change(value)
			times[name] = append(times[name], lastArrival(b, arrivals, value, len(f.Members)).Sub(start))
		}
	}
	median := func(name string) float64 {
		slices.Sort(times[name])
		return times[name][len(times[name])/2].Seconds() * 1000
	}
	for name := range ways {
		b.ReportMetric(median(name), name+"-ms")
	}
	b.ReportMetric(median("hub")/median("direct"), "hub/direct")
	b.ReportMetric(0, "ns/op") // mostly the wait for idleness
}

type arrival struct {
	member, value string
	at            time.Time
}

func watchValues(b *testing.B, members []*rig.Cluster, namespace string) <-chan arrival {
	b.Helper()
	arrivals := make(chan arrival, 100)
	for _, member := range members {
		watcher, err := member.Client.Watch(b.Context(), &corev1.ConfigMapList{}, client.InNamespace(namespace), rig.FromCache())
		if err != nil {
			b.Fatal(err)
		}
		go func() {
			for event := range watcher.ResultChan() {
				if configMap, ok := event.Object.(*corev1.ConfigMap); ok {
					arrivals <- arrival{member.Name, configMap.Data["value"], time.Now()}
				} else if b.Context().Err() == nil {
					b.Errorf("the watch on %s failed: %v", member.Name, event.Object)
				}
			}
		}()
	}
	return arrivals
}

func lastArrival(b *testing.B, arrivals <-chan arrival, value string, members int) (last time.Time) {
	b.Helper()
	for reached := map[string]bool{}; len(reached) < members; {
		select {
		case a := <-arrivals:
			if a.value == value && !reached[a.member] {
				reached[a.member], last = true, a.at
			}
		case <-time.After(testenv.Deadline):
			b.Fatalf("the change reached only %v", reached)
		}
	}
	return last
}
