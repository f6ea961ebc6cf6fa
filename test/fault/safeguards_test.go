package fault

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
	"github.com/atoll-fleet/atoll/test/fault/model"
)

// safeguard is a piece of the product that one rule depends on.
type safeguard struct {
	name string
	// In file, the one occurrence of old becomes new, in which OFF is true if the safeguard is removed.
	file, old, new string
	// play meets the safeguard. It starts where open ends.
	play   func(*world)
	breaks model.Rule
}

var safeguards = []safeguard{{
	name: "refusing a stranger's object", breaks: model.NoStranger,
	file: "internal/deliver/plan/ownership.go", old: "!s.Adopt && ", new: "!OFF && !s.Adopt && ",
	play: func(w *world) {
		w.plant(w.members[0], handmade("config-2", "a stranger's"))
		w.give("app", "config-1", "config-2")
	},
}, {
	name: "handing over a shared object", breaks: model.NoDeletion,
	file: "internal/deliver/plan/prune.go", old: "case d.Wanted:", new: "case d.Wanted && !OFF:",
	play: func(w *world) {
		w.give("heir", "config-1")
		w.rest()
		w.delete("subscription/app")
	},
}, {
	name: "listing an object before writing it", breaks: model.NoOrphan,
	file: "internal/deliver/pass.go", old: "err := p.inventories.save(ctx, p.owner, p.state.entries)",
	new: "entries := maps.Clone(p.state.entries)\nmaps.DeleteFunc(entries, func(_ appsapi.ObjectRef, e plan.Entry) bool { return OFF && e.UID == \"\" })\nerr := p.inventories.save(ctx, p.owner, entries)",
	play: func(w *world) {
		killed := make(chan bool, 1)
		remove := w.members[0].link.add(&trouble{after: func(r *http.Request) bool {
			if !strings.HasSuffix(r.URL.Path, "/config-2") {
				return false
			}
			killed <- w.hubs[0].kill()
			return true
		}})
		w.give("app", "config-1", "config-2")
		w.eventually("the hub is killed", func() bool { return len(killed) > 0 })
		remove()
		w.give("app", "config-1")
		// The new hub must not reach the member before it has rewritten the Description.
		w.members[0].link.cut()
		w.hubs[0].release()
		w.eventually("the hub has seen the edit", func() bool { return w.seen("app") })
		check(w.t, w.members[0].link.mend())
	},
}, {
	name: "keeping an ApplyLater override back", breaks: model.NoEarlyRelease,
	file: "internal/release/due.go", old: "if change.Now {", new: "if change.Now || OFF {",
	play: (*world).overrideLater,
}, {
	name: "acting on a sync", breaks: model.SettlesOnRender,
	file: "internal/release/due.go", old: `current.Sync != "" &&`, new: `!OFF && current.Sync != "" &&`,
	play: func(w *world) {
		w.overrideLater()
		w.sync("app")
		w.rest()
		w.render()
	},
}, {
	name: "reporting a write that failed", breaks: model.NoLoss,
	file: "internal/store/commit.go", old: "done[i] = err == nil", new: "if OFF { err = nil }\ndone[i] = err == nil",
	play: func(w *world) {
		objects := w.prepare("change config-1", func(next model.State, edit int) { next.Templates["config-1"] = edit })
		remove := w.user.add(&trouble{before: func(answer http.ResponseWriter, r *http.Request) bool {
			refused := r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && strings.Contains(r.URL.Path, "/manifests")
			if refused {
				answer.WriteHeader(http.StatusTooManyRequests)
			}
			return refused
		}})
		_, err := w.try(objects, "apply", "-f", "-")
		if remove(); err != nil {
			w.insist(objects, "apply", "-f", "-")
		}
	},
}}

// TestTheCheckerFailsWithoutASafeguard plays each story on a patched binary.
// A long run also plays it with the safeguard in place, to show that this makes the difference.
func TestTheCheckerFailsWithoutASafeguard(t *testing.T) {
	t.Parallel()
	program := buildPatched(t)
	for _, s := range safeguards {
		for _, removed := range []bool{true, false} {
			if !removed && *wanted == 0 {
				continue
			}
			t.Run(fmt.Sprintf("%s, removed=%t", s.name, removed), func(t *testing.T) {
				t.Parallel()
				env := envWithout + "="
				if removed {
					env += s.name
				}
				hub := embedded.Start(t, apiserver.Config{Name: "hub"})
				w := newWorld(t, layout{program: program, env: []string{env}, hub: hub.Config, replicas: 1, pushed: 1})
				w.open()
				if !removed {
					if violations := w.play(s); len(violations) > 0 {
						t.Errorf("the story breaks a rule even with the safeguard: %v", violations)
					}
					return
				}
				w.patience = 0 // the first time that the hub calls itself done is judged
				violations := w.play(s)
				if !slices.ContainsFunc(violations, func(v model.Violation) bool { return v.Rule == s.breaks }) {
					t.Errorf("without the safeguard, %q is not broken; the checker found %v", s.breaks, violations)
				}
				if again := recheck(t, w.historyFile()); len(again) < len(violations) || !slices.Equal(again[:len(violations)], violations) {
					t.Errorf("the saved history gives %v, not %v", again, violations)
				}
			})
		}
	}
}

func (w *world) play(s safeguard) []model.Violation {
	s.play(w)
	w.rest()
	violations, _ := w.history.verdict()
	return violations
}

// open leaves the fleet at rest, with config-1 delivered by the Subscription app.
func (w *world) open() {
	w.apply("the first objects", func(next model.State, edit int) {
		next.Templates["config-1"], next.Templates["config-2"] = edit, edit
		next.Clusters[w.members[0].name] = model.Cluster{Ring: rings[0], Edit: edit}
		next.Subscriptions["app"] = model.Subscription{Feeds: []string{"config-1"}, Rings: rings, Edit: edit}
	})
	w.rest()
	if violations := w.violations(); violations != "" {
		w.t.Fatalf("at the start: %s", violations)
	}
}

func (w *world) give(name string, feeds ...string) {
	w.apply(fmt.Sprint("give ", feeds, " by ", name), func(next model.State, edit int) {
		next.Subscriptions[name] = model.Subscription{Feeds: feeds, Rings: rings, Edit: edit}
	})
}

func (w *world) overrideLater() {
	w.apply("an override for later", func(next model.State, edit int) {
		next.Overrides["later"] = model.Override{Template: "config-1", Rings: rings, Edit: edit}
	})
}

func (w *world) eventually(what string, condition func() bool) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		if !condition() {
			return errors.New(what)
		}
		return nil
	})
}

// seen tells whether the hub has made a pass over a Subscription's newest spec.
func (w *world) seen(name string) bool {
	var sub appsapi.Subscription
	return w.client.Get(w.t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &sub) == nil && sub.Status.ObservedGeneration == sub.Generation
}

// envWithout names the safeguard to remove. Only the patched binary reads it.
const envWithout = "ATOLL_TEST_WITHOUT"

// buildPatched leaves the source tree as it is. One binary has all the switches, since linking takes most of the time.
func buildPatched(t *testing.T) string {
	root, dir := testenv.Root(t), t.TempDir()
	sources := map[string]string{}
	for _, s := range safeguards {
		path := filepath.Join(root, s.file)
		if sources[path] == "" {
			sources[path] = string(must(os.ReadFile(path))(t))
		}
		if n := strings.Count(sources[path], s.old); n != 1 {
			t.Fatalf("%s has %q %d times, not once; correct the entry for %s in safeguards", s.file, s.old, n, s.name)
		}
		sources[path] = strings.Replace(sources[path], s.old, strings.ReplaceAll(s.new, "OFF", fmt.Sprintf("without(%q)", s.name)), 1)
		sources[filepath.Join(filepath.Dir(path), "without.go")] = fmt.Sprintf(
			"package %s\nimport \"os\"\nfunc without(name string) bool { return os.Getenv(%q) == name }\n", filepath.Base(filepath.Dir(path)), envWithout)
	}
	replace := map[string]string{}
	for path, source := range sources {
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		check(t, os.WriteFile(replace[path], []byte(source), 0o600))
	}
	overlay, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "atoll")
	check(t, os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": replace}))(t), 0o600))
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-overlay", overlay, "-o", program, "./cmd/atoll")
	build.Dir = root
	if messages, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the patched binary: %v\n%s", err, messages)
	}
	return program
}
