package release

import (
	"fmt"
	"testing"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// BenchmarkPass makes a plan, its Descriptions and the status, for fleets in which every cluster has a Localization and moves.
func BenchmarkPass(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		w := newWorld()
		w.sub.Spec.Rollout = &appsapi.Rollout{}
		for i := range size {
			name := fmt.Sprintf("c%05d", i)
			w.join(name)
			w.set(local(name, "own"), appsapi.ApplyNow, name)
		}
		for range 3 {
			w.pass()
		}
		measure := func(name string) {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				for b.Loop() {
					in, plan := w.decide()
					for i := range plan.Steps {
						if _, _, err := in.Describe(&plan.Steps[i]); err != nil || plan.Steps[i].Action != Move {
							b.Fatalf("action %d, %v", plan.Steps[i].Action, err)
						}
					}
					Summarize(in, plan, nil)
				}
			})
		}
		w.templates["other"] = "x"
		w.pass()
		measure("rollout")
		w.pass()
		w.sub.Annotations[appsapi.AnnotationAbort] = w.sub.Status.Rollout.ID
		w.pass()
		measure("abort")
		w.sub.Annotations[appsapi.AnnotationHold] = `{"all":{"revision":1}}`
		measure("rollback")
	}
}
