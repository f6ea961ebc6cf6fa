package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func kubeconfigFor(t *testing.T, server string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: hub, clusters: [{name: c, cluster: {server: %q}}],
  contexts: [{name: hub, context: {cluster: c}}, {name: "me@east", context: {cluster: c}}, {name: "$(date)", context: {cluster: c}}]}`, server)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// wantCompletions takes what is offered and then cobra's directive: 0 for files, 4 for no files, 6 for no space either, and 16 for folders.
func wantCompletions(t *testing.T, line, want string) {
	t.Helper()
	out, errOut, status := runLine(line)
	if got := strings.Join(strings.Fields(out), " "); got != want || status != 0 || strings.Count(errOut, "\n") != 1 { // cobra logs the directive
		t.Errorf("%q offers %q, want %q; exit status %d\n%s", line, got, want, status, errOut)
	}
}

func TestCompletionWithoutAHub(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	kubeconfig := kubeconfigFor(t, gone.URL)
	t.Setenv("KUBECONFIG", kubeconfig)
	t.Setenv("ATOLL_COMPLETION_TIMEOUT", "2m")
	const files = "-f ../../examples/clusters.yaml -f ../../examples/app"
	for line, want := range map[string]string{
		"rollb":                    "rollback :4",
		"status -o ":               "json yaml :4",
		"get -o jsonp":             "jsonpath= :6",
		"diff --color a":           "always auto :4",
		"patch --type ":            "json merge strategic :4",
		"plan --fail-on preempts,": "preempts,unschedulable :4",
		"status --context ":        "hub me@east :4",
		"join a --member-kubeconfig " + kubeconfig + " --member-context m": "me@east :4",
		"completion ":          "bash zsh fish powershell :4",
		"status --kubeconfig ": ":0",
		"up --data-dir ":       ":16",
		"status --timeout ":    ":4",
		"get sub":              "subscription :4",
		"get sub,glob":         "sub,globalization :4",
		"status ":              ":4",
		"sync a --cluster ":    ":4",
		"get -n ":              ":4",

		"render " + files + " --cluster cluster-02,":      "cluster-02,cluster-01 cluster-02,cluster-03 :4",
		"render " + files + " -n ":                        "shop :4",
		"render -f - --cluster ":                          ":4",
		"explain " + files + " --cluster cluster-01 d":    "deployment/ :6",
		"explain " + files + " --cluster cluster-01 svc/": "svc/web :4",
	} {
		wantCompletions(t, "atoll __completeNoDesc "+line, want)
	}
	wantCompletions(t, "/bin/kubectl_complete-atoll status -o j", "json :4")
}

func TestCompletionGivesUpOnAHubThatNeverAnswers(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	t.Setenv("KUBECONFIG", kubeconfigFor(t, silent.URL))
	t.Setenv("ATOLL_COMPLETION_TIMEOUT", "50ms")
	wantCompletions(t, "atoll __complete leave ", ":4")

	cmd := &cobra.Command{}
	cmd.SetContext(t.Context())
	deaf := nameSource(func(context.Context, *cobra.Command, []string) []string {
		<-t.Context().Done()
		return []string{"late"}
	})
	if names := deaf.inTime(cmd, nil); names != nil {
		t.Errorf("got %v", names)
	}
}

func TestACutListKeepsItsCommonStart(t *testing.T) {
	var names []string
	for i := range 10_000 {
		names = append(names, fmt.Sprintf("edge-%04d", i))
	}
	if got, _ := offer(names, "e"); len(got) != maxCompletions || got[0] != "edge-0000" || got[len(got)-1] != "edge-9999" {
		t.Errorf("got %d names, from %s to %s", len(got), got[0], got[len(got)-1])
	}
	if got, _ := offer(names, "edge-987"); len(got) != 10 {
		t.Errorf("got %v", got)
	}
}

func TestEachShellGetsItsScript(t *testing.T) {
	for name, want := range map[string]string{
		"bash": "-F __start_atoll atoll", "zsh": "#compdef atoll", "fish": "complete -c atoll", "powershell": "Register-ArgumentCompleter -CommandName 'atoll'",
	} {
		if out, _, status := runLine("atoll completion " + name); status != 0 || !strings.Contains(out, want) {
			t.Errorf("the script for %s lacks %q; exit status %d", name, want, status)
		}
	}
}
