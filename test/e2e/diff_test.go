package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/diff"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

// settings has "CLUSTER OBJECT KEY: VALUE" for each key of the members' ConfigMaps that starts with "key".
func (a *app) settings() map[string]bool {
	facts := map[string]bool{}
	for _, member := range a.Members {
		for _, object := range a.list(member, "ConfigMap", client.InNamespace(a.ns)) {
			data, _, _ := unstructured.NestedStringMap(object.Object, "data")
			for key, value := range data {
				if strings.HasPrefix(key, "key") {
					facts[fmt.Sprintf("%s %s %s: %s", member.Name, object.GetName(), key, value)] = true
				}
			}
		}
	}
	return facts
}

func (a *app) foretell(documents ...string) (report diff.Report) {
	a.t.Helper()
	args := []string{"diff", "-o", "json"}
	if len(documents) > 0 {
		args = append(args, "-f", "-")
	}
	result := a.command(stream(documents...), args...).Try(a.t)
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != min(len(report.Groups), 1) {
		a.t.Fatalf("exit status %d, %v:\n%s%s", result.Code, err, result.Stdout, result.Stderr)
	}
	return report
}

// comesTrue runs a command, and expects the members to change by just the report's differences of the given sorts.
func (a *app) comesTrue(report diff.Report, command func(), whens ...diff.When) {
	a.t.Helper()
	want := a.settings()
	for _, group := range report.Groups {
		if !slices.Contains(whens, group.When) {
			continue
		}
		for _, object := range group.Objects {
			for line := range strings.Lines(object.Diff) {
				for _, cluster := range group.Clusters {
					fact := fmt.Sprint(cluster, " ", object.Name, " ", strings.TrimSpace(line[1:]))
					if strings.HasPrefix(line, "+  key") {
						want[fact] = true
					} else if strings.HasPrefix(line, "-  key") {
						delete(want, fact)
					}
				}
			}
		}
	}
	command()
	testenv.Eventually(a.t, func() error {
		if difference := cmp.Diff(want, a.settings()); difference != "" {
			return fmt.Errorf("(-foretold +received):\n%s\nreport: %+v", difference, report)
		}
		return nil
	})
}

func TestMembersReceiveWhatDiffForetold(t *testing.T) {
	for seed, name := range []string{"at once", "in stages"} {
		t.Run(name, func(t *testing.T) {
			a := parallelApp(t)
			random := rand.New(rand.NewPCG(uint64(seed), 5))
			var fields []string
			if name == "in stages" {
				fields = []string{fmt.Sprintf("rollout: {stages: [{name: canary, clusterAffinity: {matchLabels: {%s: %s}}}]}", clustersapi.LabelClusterName, a.one.Name)}
			}
			data := func() string { return fmt.Sprintf("{key%d: v%d}", random.IntN(2), random.IntN(1000)) }
			edit := func(name string) string {
				fields := []string{overrides(entry("MergePatch", "data: "+data())), []string{now, "overridePolicy: ApplyLater"}[random.IntN(2)]}
				switch random.IntN(4) {
				case 0:
					return configMap(name, data())
				case 1:
					return a.globalization(name, "ConfigMap/first", fields...)
				}
				return a.localization(a.Members[random.IntN(3)], name, "ConfigMap/first", fields...)
			}
			deliver := func(documents ...string) {
				t.Helper()
				a.comesTrue(a.foretell(documents...), func() { a.deliver(documents...) }, diff.Now, diff.Staged)
			}
			deliver(configMap("first", data()), secret("keys", "hunter2"), a.subscription("app", fields...))
			for range 4 {
				deliver(edit("first"), edit("second"))
			}
			deliver(a.localization(a.two, "later", "ConfigMap/first", overrides(entry("MergePatch", "data: {key9: later}"))))
			pending := a.foretell()
			a.comesTrue(pending, func() { a.atoll(waiting("sync", "app")...) }, diff.Pending)

			a.atoll(waiting("rollback", "app", "--cluster", a.two.Name)...)
			held := a.foretell()
			a.comesTrue(held, func() { a.atoll(waiting("resume", "app")...) }, diff.Held)
			if left := a.foretell(); pending.Reach(diff.Pending) == 0 || held.Reach(diff.Held) != 1 || left.Affected != 0 {
				t.Errorf("pending: %+v\nheld: %+v\nleft: %+v", pending, held, left)
			}

			masked := a.command(secret("keys", "hunter3"), "diff", "-f", "-").Try(t)
			mustMention(t, masked.Stdout, "3 of ", `password: "*** (after)"`)
			if strings.Contains(masked.Stdout+masked.Stderr, "hunter") || a.foretell().Affected != 0 {
				t.Errorf("diff showed a Secret's value, or stored it:\n%s%s", masked.Stdout, masked.Stderr)
			}
		})
	}
}
