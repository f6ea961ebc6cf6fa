package release

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

const (
	now   = appsapi.ApplyNow
	later = appsapi.ApplyLater
)

func TestWhatMakesAClusterDue(t *testing.T) {
	both := []string{"move a", "move b"}
	for name, tc := range map[string]struct {
		before, change func(*world)
		want           []string
	}{
		"nothing":                   {change: func(*world) {}},
		"a template":                {change: func(w *world) { w.templates["conf"] = "new" }, want: both},
		"another feed's template":   {change: func(w *world) { w.templates["other"] = "x" }, want: both},
		"the spec":                  {change: func(w *world) { w.editSpec(func(s *appsapi.SubscriptionSpec) { s.Adopt = true }) }, want: both},
		"a recreated Subscription":  {change: func(w *world) { w.sub.UID = "again" }, want: both},
		"a cluster that joins":      {change: func(w *world) { w.join("c") }, want: []string{"move c"}},
		"a deleted Description":     {change: func(w *world) { delete(w.descriptions, "clusternet-b") }, want: []string{"move b"}},
		"a sync":                    {change: func(w *world) { w.sync() }, want: both},
		"a sync of one cluster":     {before: func(w *world) { w.sync("a") }, change: func(w *world) { w.sync("b") }, want: []string{"move b"}},
		"dropped sync annotations":  {before: func(w *world) { w.sync(); w.sync("a") }, change: func(w *world) { clear(w.sub.Annotations) }},
		"a label that nothing uses": {change: func(w *world) { w.cluster("a").Labels["x"] = "y" }},
		"an outage":                 {change: func(w *world) { w.cluster("a").NotReady = "down" }},

		"ApplyNow created":   {change: func(w *world) { w.set(local("a", "l"), now, "x") }, want: []string{"move a"}},
		"ApplyLater created": {change: func(w *world) { w.set(local("a", "l"), later, "x"); w.set(global("g"), later, "x") }},
		"ApplyLater edited": {
			before: func(w *world) { w.set(local("a", "l"), later, "x"); w.sync() },
			change: func(w *world) { w.set(local("a", "l"), later, "y") },
		},
		"ApplyLater deleted": {
			before: func(w *world) { w.set(local("a", "l"), later, "x"); w.sync() },
			change: func(w *world) { clear(w.overrides) },
		},
		"ApplyNow deleted": {
			before: func(w *world) { w.set(local("a", "l"), now, "x") },
			change: func(w *world) { clear(w.overrides) }, want: []string{"move a"},
		},
		"ApplyLater turned ApplyNow": {
			before: func(w *world) { w.set(local("a", "l"), later, "x") },
			change: func(w *world) { w.set(local("a", "l"), now, "x") }, want: []string{"move a"},
		},
		"ApplyNow widened to another cluster": {
			before: func(w *world) {
				w.cluster("a").Labels["region"], w.cluster("b").Labels["region"] = "east", "west"
				w.set(global("g"), now, "x", "east")
			},
			change: func(w *world) { w.set(global("g"), now, "x", "east", "west") }, want: []string{"move b"},
		},
		"a label that brings ApplyNow": {
			before: func(w *world) { w.set(global("g"), now, "x", "east") },
			change: func(w *world) { w.cluster("a").Labels["region"] = "east" }, want: []string{"move a"},
		},
		"a label that brings ApplyLater": {
			before: func(w *world) { w.set(global("g"), later, "x", "east") },
			change: func(w *world) { w.cluster("a").Labels["region"] = "east" },
		},
		"a label that ApplyNow substitutes": {
			before: func(w *world) { w.set(global("g"), now, "${cluster.labels.tier:-none}") },
			change: func(w *world) { w.cluster("b").Labels["tier"] = "gold" }, want: []string{"move b"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("a", "b")
			if tc.before != nil {
				tc.before(w)
				w.settle()
			}
			tc.change(w)
			w.expectWrites(t, tc.want...)
		})
	}
}

func TestABrokenOverrideStopsOnlyItsCluster(t *testing.T) {
	w := newWorld("a", "b")
	w.set(local("a", "bad"), later, "broken")
	w.expectWrites(t)
	w.expectReason(t, appsapi.ReasonReady)
	if message := w.sub.Status.Clusters[0].Message; !strings.Contains(message, "would fail") {
		t.Errorf("a pending override that cannot apply is not announced: %q", message)
	}

	w.templates["conf"] = "new"
	w.expectWrites(t, "move b")
	if ready := w.expectReason(t, appsapi.ReasonRenderFailed); !strings.Contains(ready.Message, "bad") || !strings.HasPrefix(ready.Message, "a: ") {
		t.Errorf("the message names no cluster and override: %q", ready.Message)
	}

	// The cluster is still due, so even an ApplyLater repair releases it.
	w.set(local("a", "bad"), later, "mended")
	w.expectWrites(t, "move a")
	if want := map[string]string{"a": "mended", "b": "new"}; !maps.Equal(w.running, want) {
		t.Errorf("running = %v, want %v", w.running, want)
	}
}

// The model knows only the rule: a cluster takes everything there is when, and only when, a change is for it.
func TestClustersMoveOnlyForTheirOwnChanges(t *testing.T) {
	testenv.SeedRapid()
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "b", "c"}
		w := newWorld(names...)
		want := maps.Clone(w.running)
		base, globalMode, localModes := "base", "", map[string]string{}
		for i := range rapid.IntRange(1, 20).Draw(t, "edits") {
			mode, cluster := fmt.Sprint("m", i), rapid.SampledFrom(names).Draw(t, "cluster")
			policy := rapid.SampledFrom([]appsapi.OverridePolicy{now, later}).Draw(t, "policy")
			var due []string
			switch rapid.IntRange(0, 4).Draw(t, "edit") {
			case 0:
				w.templates["conf"], base, due = mode, mode, names
			case 1:
				w.sync(cluster)
				due = []string{cluster}
			case 2:
				if policy == now || w.overrides[global("g")].Spec.OverridePolicy == now {
					due = names
				}
				w.set(global("g"), policy, mode)
				globalMode = mode
			case 3:
				if policy == now || w.overrides[local(cluster, "l")].Spec.OverridePolicy == now {
					due = []string{cluster}
				}
				w.set(local(cluster, "l"), policy, mode)
				localModes[cluster] = mode
			case 4:
				if w.overrides[local(cluster, "l")].Spec.OverridePolicy == now {
					due = []string{cluster}
				}
				delete(w.overrides, local(cluster, "l"))
				delete(localModes, cluster)
			}
			var moves []string
			for _, name := range due {
				modes := []string{localModes[name], globalMode, base}
				want[name], moves = modes[slices.IndexFunc(modes, func(m string) bool { return m != "" })], append(moves, "move "+name)
			}
			if writes := w.settle(); !slices.Equal(writes, moves) || !maps.Equal(w.running, want) {
				t.Fatalf("writes = %q, want %q; running = %v, want %v", writes, moves, w.running, want)
			}
		}
	})
}

func TestSameTriggerIgnoresOnlyWhatCannotBeTheReason(t *testing.T) {
	for name, tc := range map[string]struct {
		between func(*world)
		want    bool
	}{
		"an ApplyLater override turns up": {func(w *world) { w.set(global("g"), later, "x") }, true},
		"an ApplyNow override turns up":   {func(w *world) { w.set(global("g"), now, "x") }, false},
		"the template changes again":      {func(w *world) { w.templates["conf"] = "newer" }, false},
		"an apply begins":                 {func(w *world) { w.sub.Annotations[appsapi.AnnotationApplyingPrefix+"x"] = "{}" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("a")
			w.templates["conf"] = "new"
			_, first := w.decide()
			tc.between(w)
			_, second := w.decide()
			if got := SameTrigger(&first.Steps[0], &second.Steps[0]); got != tc.want {
				t.Errorf("SameTrigger = %v, want %v", got, tc.want)
			}
		})
	}
}
