package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// outcome is what one block of a guide's commands leaves in the three clusters, and words that it prints.
type outcome struct {
	want   [3]string
	prints []string
	// awaits is a stage for which the reader is told to wait afterwards.
	awaits string
}

const (
	stable, next = "nginx:1.27", "nginx:1.28"
	blue, green  = "blue", "green"
)

// guides has an outcome for each block but the last, which cleans up. test/docs runs the other guides.
var guides = map[string]struct {
	app, object, path string
	blocks            []outcome
}{
	"canary": {"catalog", "Deployment/web", images, []outcome{
		{want: same(stable)},
		{want: [3]string{stable, next, stable}, prints: []string{"1 of 3 clusters", "catalog-canary"}},
		{want: same(next), prints: []string{"2 of 3 clusters", "catalog-next"}},
		{want: same(stable)},
	}},
	"blue-green": {"payments", "Service/web", "{.spec.selector.track}", []outcome{
		{want: same(blue)},
		{want: [3]string{blue, green, blue}, prints: []string{"1 of 3 clusters"}},
		{want: [3]string{green, green, blue}},
		{want: [3]string{blue, green, blue}, prints: []string{"payments-green"}},
		{want: [3]string{green, green, blue}},
		{want: same(green), prints: []string{"1 of 3 clusters"}},
	}},
	"upgrade": {"search", "Deployment/web", images, []outcome{
		{want: same(stable)},
		{want: [3]string{stable, next, stable}, prints: []string{"3 of 3 clusters"}, awaits: "production"},
		{want: same(next)},
	}},
	"sale-day": {"tickets", "Deployment/web", replicas, []outcome{
		{want: same("2")},
		{want: same("2"), prints: []string{"tickets-sale"}},
		{want: [3]string{"2", "6", "10"}, prints: []string{"2 of 3 clusters would change (2 pending)"}},
		{want: same("2"), prints: []string{"tickets-sale"}},
		{want: same("2")},
	}},
}

func TestGuidesWorkAsPrinted(t *testing.T) {
	dir := filepath.Join(testenv.Root(t), "docs", "guides")
	for name, guide := range guides {
		t.Run(name, func(t *testing.T) {
			page, err := os.ReadFile(filepath.Join(dir, name+".md"))
			must(t, err)
			// Without files, diff would show what other tests are in the middle of.
			if !regexp.MustCompile(`(?m)^atoll diff\s*$`).Match(page) {
				t.Parallel()
			}
			a := appIn(t, guide.app)
			defer a.Atoll(t, "delete", "subscription", guide.app, "--ignore-not-found")
			blocks := regexp.MustCompile("(?s)```sh\r?\n(.*?)```").FindAllStringSubmatch(string(page), -1)
			if len(blocks) != len(guide.blocks)+1 {
				t.Fatalf("the page has %d blocks of commands, want %d", len(blocks), len(guide.blocks)+1)
			}
			for i, expected := range guide.blocks {
				mustMention(t, a.paste(blocks[i][1]), expected.prints...)
				if expected.awaits != "" {
					a.at(a.Hub, "default", "Subscription/"+guide.app).gets(ofStage(expected.awaits, "state"), string(appsapi.StageAwaitingApproval))
				}
				for j, member := range a.Members {
					a.in(member, guide.object).has(guide.path, expected.want[j])
				}
			}
			a.paste(blocks[len(guide.blocks)][1])
			for _, member := range a.Members {
				if left := a.list(member, "Deployment", client.InNamespace(a.ns)); len(left) > 0 {
					t.Errorf("Deployment %s is left in %s", left[0].GetName(), member.Name)
				}
			}
		})
	}
}

// paste gives each line to a shell, and returns what they print. A diff must find differences, and the rest succeed.
func (a *app) paste(lines string) (output string) {
	a.t.Helper()
	for line := range strings.Lines(lines) {
		result := rig.Command{
			Program: testenv.Program(a.t, "sh"), Args: []string{"-c", line},
			Kubeconfig: a.Hub.Kubeconfig, Env: []string{"PATH=" + filepath.Dir(rig.Binary(a.t))},
		}.Try(a.t)
		a.t.Logf("$ %s%s%s", line, result.Stdout, result.Stderr)
		want := 0
		if strings.HasPrefix(line, "atoll diff") {
			want = 1
		}
		if result.Code != want {
			a.t.Fatalf("exit status %d, want %d", result.Code, want)
		}
		output += result.Stdout
	}
	return output
}
