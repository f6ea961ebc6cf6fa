package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

const (
	toAll     = "subscribers: [{clusterAffinity: {}}], "
	byWeight  = "schedulingStrategy: Dividing, subscribers: [{weight: 1, clusterAffinity: {matchLabels: {clusters.clusternet.io/cluster-name: east}}}, {weight: 2, clusterAffinity: {}}], "
	byRoom    = toAll + "schedulingStrategy: Dividing, dividingScheduling: {type: Dynamic}, "
	firstOnly = "schedulingBySubGroup: true, subscribers: [{clusterAffinity: {}, subGroupStrategy: {minClusters: 1}}], "
)

func dividedApp(replicas, spec string) string {
	return strings.Replace(previewApp, "replicas: 1", "replicas: "+replicas, 1) + previewClusters("east", "west") +
		"---\n{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: s}, spec: {" + spec + "feeds: [{apiVersion: apps/v1, kind: Deployment, namespace: foo, name: my-nginx}]}}\n"
}

func linesWith(text, part string) string {
	var found []string
	for line := range strings.Lines(text) {
		if strings.Contains(line, part) {
			found = append(found, strings.Join(strings.Fields(strings.Replace(line, part, "", 1)), ""))
		}
	}
	return strings.Join(found, " ")
}

func TestRenderShowsShares(t *testing.T) {
	label := previewOverride("east", "both", "my-nginx", "{type: MergePatch, value: '{spec: {replicas: 2, minReadySeconds: 5}}'}")
	for name, c := range map[string]struct {
		input, args, replicas, stderr string
		status                        int
	}{
		"by weight":                   {input: dividedApp("6", byWeight), replicas: "2 4"},
		"one cluster keeps its share": {input: dividedApp("6", byWeight), args: "--cluster west", replicas: "4"},
		"suspended":                   {input: dividedApp("6", byWeight+"suspend: true, "), replicas: "2 4"},
		"a subgroup":                  {input: dividedApp("6", firstOnly), replicas: "6"},
		"by room":                     {input: dividedApp("6", byRoom), args: "--strict", replicas: "6 6", stderr: "note: Subscription default/s: its replicas are divided by room"},
		"an override of the count":    {input: dividedApp("6", byWeight) + previewScale("east", "2"), replicas: "2 4", stderr: "is ineffective"},
		"an override of more":         {input: dividedApp("6", byWeight) + label, replicas: "2 4"},
		"a class that the files lack": {input: dividedApp("6", byRoom+"priorityClassName: gold, "), replicas: "6 6", stderr: `no PriorityClass "gold"`},
		"contradictory bounds":        {input: dividedApp("6", strings.Replace(byRoom, "Dynamic", "Dynamic, dynamicDividing: {minClusters: 3, maxClusters: 2}", 1)), status: 1, stderr: "minClusters"},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, status := runPreview(t, c.input, strings.Fields("render "+c.args)...)
			if got := linesWith(stdout, "replicas:"); got != c.replicas || status != c.status || !strings.Contains(stderr, c.stderr) || c.stderr == "" && stderr != "" {
				t.Errorf("got %q with status %d, want %q and %q: %s", got, status, c.replicas, c.stderr, stderr)
			}
		})
	}
}

func TestExplainEndsWithTheShare(t *testing.T) {
	stdout, stderr, _ := runPreview(t, dividedApp("6", byWeight)+previewScale("east", "7"), "explain", "deploy/my-nginx", "--cluster", "east")
	const want = "/spec/replicas: 2\n  set by     the cluster's share in Subscription default/s\n" +
		"  beats      Localization clusternet-east/scale (entry seven, priority 500): 7\n  beats      the template: 6\n"
	if !strings.HasSuffix(stdout, want) {
		t.Errorf("got:\n%s%s", stdout, stderr)
	}
}

func TestDiffShowsShares(t *testing.T) {
	const staged = "rollout: {stages: [{name: first, clusterAffinity: {matchLabels: {clusters.clusternet.io/cluster-name: east}}}]}, "
	for name, c := range map[string]struct{ from, to, replicas, also string }{
		"more replicas":        {dividedApp("6", byWeight), dividedApp("9", byWeight), "-2 +3 -4 +6", "(2 now)"},
		"one share changes":    {dividedApp("6", byWeight), dividedApp("7", byWeight), "-4 +5", "1 of 2 clusters"},
		"ahead of the stages":  {dividedApp("6", byWeight+staged), dividedApp("9", byWeight+staged), "-2 +3 -4 +6", "(2 now)"},
		"suspended":            {dividedApp("6", byWeight), dividedApp("9", byWeight+"suspend: true, "), "-2 +3 -4 +6", "(2 suspended)"},
		"dividing begins":      {dividedApp("6", toAll), dividedApp("6", byWeight), "-6 +2 -6 +4", "(2 now)"},
		"dividing ends":        {dividedApp("6", byWeight), dividedApp("6", toAll), "-2 +6 -4 +6", "(2 now)"},
		"a beaten override":    {dividedApp("6", byWeight), dividedApp("6", byWeight) + previewScale("east", "7"), "", "0 of 2 clusters"},
		"by room":              {dividedApp("6", byRoom), dividedApp("9", byRoom), "-(itsshareof6) +(itsshareof9)", "plan --fleet"},
		"by room, and no news": {dividedApp("6", byRoom), dividedApp("6", byRoom), "", "0 of 2 clusters"},
		"a subgroup":           {dividedApp("6", firstOnly), dividedApp("9", firstOnly), "-6 +9", "1 of 2 clusters"},
	} {
		t.Run(name, func(t *testing.T) {
			from := filepath.Join(t.TempDir(), "from.yaml")
			if err := os.WriteFile(from, []byte(c.from), 0o600); err != nil {
				t.Fatal(err)
			}
			stdout, stderr, _ := runPreview(t, c.to, "diff", "--from", from)
			if got := linesWith(stdout, "replicas:"); got != c.replicas || !strings.Contains(stdout+stderr, c.also) {
				t.Errorf("got %q, want %q and %q, in:\n%s%s", got, c.replicas, c.also, stdout, stderr)
			}
		})
	}
}

func TestFleetPlanRefusesIdleFlags(t *testing.T) {
	for _, args := range []string{"--fleet --cluster a", "--fleet --snapshot a", "--fleet --rollout never", "--fleet --timeout 0", "--timeout 1s"} {
		if _, stderr, status := runPreview(t, previewApp, strings.Fields("plan "+args)...); status != 2 || !strings.Contains(stderr, "--fleet") {
			t.Errorf("%s gives status %d: %s", args, status, stderr)
		}
	}
}

func TestStatusShowsPlacement(t *testing.T) {
	web := appsapi.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: "web"}
	s := standing{SubscriptionRef: appsapi.SubscriptionRef{Namespace: "shop", Name: "s"}, Reason: appsapi.ReasonProgressing, Message: "under way"}
	s.Priority, s.Workloads = new(int32(7)), []appsapi.WorkloadStatus{{ObjectRef: web, Replicas: 3, Unplaced: 2, Shortfall: "short of 2 cpu"}}
	s.Conditions = []metav1.Condition{{Type: appsapi.ConditionPreempting, Status: metav1.ConditionTrue, Message: "taking room"}}
	s.NominatedClusters = []appsapi.NominatedCluster{{Name: "west", Workload: web, Replicas: 2, Victims: []string{"batch/jobs"}}}
	s.Clusters = []appsapi.ClusterStatus{{Name: "east", State: appsapi.StateReady, Revision: 1, Share: new(int32(1)), Replicas: 1, ReadyReplicas: 1}}
	s.NotChosen = []appsapi.PassedCluster{{Name: "north", Message: "has no room"}, {Name: "south", Message: "has no room"}}
	var out strings.Builder
	if err := (&app{out: &out, errOut: &out}).printStandings([]standing{s}, false); err != nil {
		t.Fatal(err)
	}
	const want = "Subscription shop/s: Progressing under way priority 7 unplaced: 2 of 3 replicas of Deployment shop/web: short of 2 cpu " +
		"Preempting=True: taking room nominated: west, for 2 replicas of Deployment shop/web, in the room of Subscription batch/jobs " +
		"CLUSTER STATE REVISION SHARE REPLICAS PENDING MESSAGE east Ready 1 1 1/1 - not chosen: north, south: has no room"
	if got := strings.Join(strings.Fields(out.String()), " "); got != want {
		t.Errorf("got:\n%s", &out)
	}
}
