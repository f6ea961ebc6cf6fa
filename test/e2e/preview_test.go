package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestExplainTellsWhatRunsFromWhatIsPending(t *testing.T) {
	a := parallelApp(t)
	const settings = "ConfigMap/settings"
	type field struct {
		Path, Value string
		Pending     bool
	}
	type pending struct {
		Causes []string
		Fields []field
	}
	type report struct {
		Fields  []field
		Pending pending
	}
	expect := func(want report) {
		t.Helper()
		var got report
		must(t, json.Unmarshal([]byte(a.atoll("explain", "cm/settings", "--cluster", a.one.Name, "-o", "json").Stdout), &got))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("explain (-want +got):\n%s", diff)
		}
	}
	a.deliver(configMap("settings", "{mode: base}"), a.subscription("app", to(a.one)),
		a.globalization("all", settings, setMode("global")), a.localization(a.one, "own", settings, setMode("first")))
	expect(report{Fields: []field{{Path: "/data/mode", Value: "first"}}})

	a.apply(a.localization(a.one, "own", settings, setMode("second")))
	expect(report{
		Fields:  []field{{Path: "/data/mode", Value: "first", Pending: true}},
		Pending: pending{[]string{"Localization " + a.ns + "-own changed"}, []field{{Path: "/data/mode", Value: "second"}}},
	})
	mustMention(t, a.atoll("explain", "cm/settings", "--cluster", a.one.Name).Stdout, "a change is pending", `"global"`, `"second"`)

	// Other tests' Subscriptions share the hub and may be broken on purpose, so the exit status says nothing.
	mustMention(t, a.try("render", "--cluster", a.one.Name).Stdout, "mode: second\nkind: ConfigMap\nmetadata:\n  name: settings\n  namespace: "+a.ns)
	if other := a.try("render", "--cluster", a.two.Name).Stdout; strings.Contains(other, a.ns) {
		t.Errorf("a cluster that is not selected gets:\n%s", other)
	}
	mustFail(t, a.try("explain", "cm/settings", "--cluster", a.two.Name), "does not run")
	mustFail(t, a.try("render", "--cluster", "nowhere"), "no cluster nowhere")

	a.atoll("sync", "app")
	a.await("app")
	expect(report{Fields: []field{{Path: "/data/mode", Value: "second"}}})
}
