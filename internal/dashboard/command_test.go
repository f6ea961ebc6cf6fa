package dashboard

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

func TestAShellGivesBackEachWord(t *testing.T) {
	words := []string{"shop", "", "two words", "it's", `"$HOME"`, "`echo a`", "$(echo b)", "a;b", "*", "~", "#", "{a,b}", "!x", "a\nb", `\`, "region in (eu,us)", "=x"}
	out, err := exec.Command(testenv.Program(t, "sh"), "-c", `printf '%s|' `+shellLine(words, false)).Output()
	if want := strings.Join(words, "|") + "|"; string(out) != want {
		t.Errorf("want %q, got %q (%v)", want, out, err)
	}
	if got := shellLine([]string{"-n", `C:\it's`, "a’b", "a,b", "@x"}, true); got != `-n 'C:\it''s' 'a’’b' 'a,b' '@x'` {
		t.Errorf("PowerShell would get %s", got)
	}
}

func TestOnlyCommandsThatApplyAreOffered(t *testing.T) {
	stages := []appsapi.StageStatus{{Name: "canary", State: appsapi.StagePassed}, {Name: "eu", State: appsapi.StageAwaitingApproval}}
	pending := func(state appsapi.ClusterState) []appsapi.ClusterStatus {
		return []appsapi.ClusterStatus{{State: state, Pending: []string{"Localization a added"}}}
	}
	for want, status := range map[string]appsapi.SubscriptionStatus{
		"":              {Rollout: &appsapi.RolloutStatus{Phase: appsapi.RolloutCompleted}},
		"promote abort": {Rollout: &appsapi.RolloutStatus{Phase: appsapi.RolloutProgressing, Stages: stages}, Clusters: pending(appsapi.StateWaiting)},
		"resume abort":  {Rollout: &appsapi.RolloutStatus{Phase: appsapi.RolloutPaused, Stages: stages}},
		"resume":        {HeldClusters: 1, Rollout: &appsapi.RolloutStatus{Phase: appsapi.RolloutRolledBack}},
		"promote":       {AwaitingRemoval: &appsapi.AwaitingRemoval{}},
		"sync":          {Clusters: pending(appsapi.StateReady)},
		"rebalance":     {Priority: new(int32(0))},
	} {
		var verbs []string
		for _, c := range hubFlags(nil).forApplication(&Application{Status: status}) {
			if c.Changes {
				verbs = append(verbs, strings.Fields(c.Line)[1])
			}
		}
		if !slices.Equal(verbs, strings.Fields(want)) {
			t.Errorf("want %q, got %v", want, verbs)
		}
	}
}
