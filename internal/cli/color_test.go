package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestStatesAreColouredWithoutMovingAColumn(t *testing.T) {
	printed := func(color colorFlag) string {
		var out strings.Builder
		w := (&app{out: &out, color: color}).outWithStates()
		table := newTable(w, "CLUSTER", "STATE", "MESSAGE")
		table.row("zürich", "Ready", "Failed before")
		table.row("Failed", "Failed", "")
		table.row("c", "Progressing", "Ready soon")
		if err := table.flush(); err != nil {
			t.Fatal(err)
		}
		fmt.Fprintln(w, "... and 3 more clusters")
		return out.String()
	}
	want := `CLUSTER   STATE         MESSAGE
zürich    <32>Ready<0>         Failed before
Failed    <31>Failed<0>        
c         <33>Progressing<0>   Ready soon
... and 3 more clusters
`
	want = strings.NewReplacer("<", "\x1b[", ">", "m").Replace(want)
	if diff := cmp.Diff(want, printed("always")); diff != "" {
		t.Error(diff)
	}
	plain := uncolored(want)
	for _, color := range []colorFlag{"", "auto", "never"} {
		if diff := cmp.Diff(plain, printed(color)); diff != "" {
			t.Errorf("--color=%s: %s", color, diff)
		}
	}
}

func TestErrorsAreColouredOnlyWhenAsked(t *testing.T) {
	t.Setenv("TERM", "xterm")
	for line, want := range map[string]string{"atoll leave": "error: ", "atoll leave --color always": "\x1b[31merror:\x1b[0m "} {
		if _, errOut, _ := runLine(line); !strings.HasPrefix(errOut, want) {
			t.Errorf("%s says %q", line, errOut)
		}
	}
}

func TestColourAddsNothingButColourToAPlan(t *testing.T) {
	const plan = "atoll plan -f ../../docs/samples/plan/workloads.yaml --snapshot ../../docs/samples/plan/snapshot.yaml"
	plain, _, _ := runLine(plan + " -o wide")
	colored, _, _ := runLine(plan + " --all --color always")
	if diff := cmp.Diff(plain, uncolored(colored)); diff != "" || !strings.Contains(colored, inColor(ansiYellow, "preempts")) {
		t.Errorf("got:\n%s%s", colored, diff)
	}
}

var uncolored = strings.NewReplacer("\x1b[31m", "", "\x1b[32m", "", "\x1b[33m", "", "\x1b[0m", "").Replace
