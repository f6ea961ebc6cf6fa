package deliver

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"slices"
	"testing"

	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/load"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

func (w *world) load(name, namespace string) [][]byte {
	w.t.Helper()
	set, err := load.Load(load.Options{Paths: []string{testenv.Shared(w.t, "manifests/"+name)}, Recursive: true, Namespace: namespace})
	w.check(err)
	var objects [][]byte
	for _, object := range set.Objects {
		objects = append(objects, object.Template.JSON)
	}
	return objects
}

func TestRealApplications(t *testing.T) {
	for name, kept := range map[string]int32{"podinfo": 0, "online-boutique": 0, "ingress-nginx": 1, "kube-prometheus": 4} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			objects := w.load(name, w.namespace)
			w.set("app", w.payload(objects))
			// With no controllers, workloads are all that never becomes healthy.
			testenv.Eventually(t, func() error {
				status := w.await("app", "")
				for _, object := range status.Unready {
					if !plan.IsWorkload(object.ObjectRef) || object.Reason != plan.ReasonInProgress {
						return fmt.Errorf("%s: %s", object.ObjectRef, object.Message)
					}
				}
				if int(status.Objects) != len(objects) {
					return fmt.Errorf("%d objects, want %d", status.Objects, len(objects))
				}
				return nil
			})
			w.wantSettled("app")
			if status := w.deliver("app", removed, remove); status.KeptObjects != kept {
				t.Errorf("kept %v, want %d objects", status.Kept, kept)
			}
		})
	}
}

// BenchmarkMemory delivers 100 copies of Online Boutique's workloads at once. Its figures are of the whole
// test process, which also holds the hub's payloads.
func BenchmarkMemory(b *testing.B) {
	const applications = 100
	for b.Loop() {
		w := newWorld(b)
		var payloads []edit
		for i := range applications {
			objects := w.load("online-boutique", fmt.Sprint(w.namespace, "-", i))
			// The test server has too few addresses for so many Services.
			payloads = append(payloads, w.payload(slices.DeleteFunc(objects, func(object []byte) bool {
				return w.parse(string(object)).GetKind() == "Service"
			})))
		}
		for i, payload := range payloads {
			w.set(fmt.Sprint("app-", i), payload)
		}
		for i := range applications {
			w.await(fmt.Sprint("app-", i), progressing)
		}
		runtime.GC()
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"}}
		metrics.Read(samples)
		b.ReportMetric(float64(samples[0].Value.Uint64())/(1<<20), "MiB-live")
		b.ReportMetric(float64(samples[1].Value.Uint64())/(1<<20), "MiB-mapped")
		w.stop()
	}
}
