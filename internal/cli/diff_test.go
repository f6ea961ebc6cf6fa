package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func runDiff(t *testing.T, from, to string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "from.yaml")
	if err := os.WriteFile(path, []byte(from), 0o600); err != nil {
		t.Fatal(err)
	}
	return runPreview(t, to, append([]string{"diff", "--from", path}, args...)...)
}

func diffConfig(name, data string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: " + data + "}\n"
}

func diffSubscription(name, feed, fields string) string {
	return "---\n{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: " + name +
		"}, spec: {subscribers: [{clusterAffinity: {}}], feeds: [" + feed + "], " + fields + "}}\n"
}

func TestDiffShowsASharedChangeOnce(t *testing.T) {
	clusters := previewClusters("a", "b", "c") + previewScale("a", "5")
	got, stderr, status := runDiff(t, previewApp+clusters+previewScale("b", "6"), strings.Replace(previewApp, "1.14.2", "1.27", 1)+clusters+previewScale("b", "7"))
	want := `3 of 3 clusters would change (3 now)

3 clusters: a, b, c
When: now
~ Deployment foo/my-nginx would change
     spec:
       template:
         spec:
           containers:
           - name: nginx
    -        image: nginx:1.14.2
    +        image: nginx:1.27

Cluster b
When: now
~ Deployment foo/my-nginx would change
     spec:
    -  replicas: 6
    +  replicas: 7
`
	if difference := cmp.Diff(want, got); difference != "" || status != 1 || stderr != "" {
		t.Errorf("status %d, %q (-want +got):\n%s", status, stderr, difference)
	}
}

func TestDiffJSON(t *testing.T) {
	files := previewApp + previewClusters("a", "b") + diffSubscription("app", "{kind: '*'}", "")
	got, _, _ := runDiff(t, files, files+previewScale("b", "7"), "-o", "json")
	checkSameData(t, `{total: 2, affected: 1, failures: [], warnings: [], groups: [{subscription: default/app, when: pending, clusters: [b], objects: [
  {group: apps, kind: Deployment, namespace: foo, name: my-nginx, action: update, diff: " spec:\n-  replicas: 1\n+  replicas: 7\n"}]}]}`, got)
}

func TestDiffCases(t *testing.T) {
	two := previewClusters("a", "b")
	base, extra, all := previewApp+two, diffConfig("extra", "{}"), "{kind: '*'}"
	onlyApp := diffSubscription("app", "{apiVersion: apps/v1, kind: Deployment}", "")
	broken := previewOverride("b", "bad", "my-nginx", "{type: JSONPatch, value: '[{op: remove, path: /no/such}]'}")
	staged := diffSubscription("app", all, "rollout: {stages: [{name: canary, clusterAffinity: {matchLabels: {clusters.clusternet.io/cluster-name: b}}}]}")
	text := func(value string) string { return two + diffConfig("c", `{text: "`+value+`"}`) }
	args := func(list string) string {
		return strings.Replace(base, "name: nginx,", "name: nginx, "+list+",", 1)
	}
	for name, c := range map[string]struct {
		from, to, flags string
		status          int
		want            string
	}{
		"none":            {base, base, "", 0, "0 of 2 clusters would change\n"},
		"deleted":         {base + extra, base, "", 1, "- ConfigMap default/extra would be deleted"},
		"namespace":       {base + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: foo}}", base, "", 1, "= Namespace foo leaves, but is kept"},
		"annotated":       {base + diffConfig("c, annotations: {apps.clusternet.io/prune: 'false'}", "{}"), base, "", 1, "is kept: it has the annotation"},
		"preserved":       {base + extra + diffSubscription("app", all, "preserveOnDeletion: true"), base + diffSubscription("app", all, "preserveOnDeletion: true"), "", 1, "is kept: the Subscription has preserveOnDeletion"},
		"handed over":     {base + diffSubscription("old", all, ""), base + onlyApp, "", 1, "(2 now)\n\n2 clusters: a, b (Subscription default/old)\nWhen: now\n= Deployment foo/my-nginx leaves, but is kept: Subscription default/app still gives it"},
		"both drop it":    {base + extra + diffSubscription("x", all, "") + diffSubscription("z", all, ""), base + onlyApp, "x", 1, "extra would be deleted"},
		"staged":          {base + staged, base + staged + extra, "", 1, "When: in stages: 1 cluster in canary, then 1 cluster in (rest)"},
		"suspended":       {base + onlyApp, base + extra + diffSubscription("app", all, "suspend: true"), "", 1, "(2 suspended)"},
		"one cluster":     {base, base + previewScale("b", "7"), "--cluster a", 0, "0 of 1 cluster"},
		"stand-in":        {previewApp, previewApp + extra, "--cluster z", 1, "Cluster z\n"},
		"new, not alike":  {two + extra, base + extra + previewScale("b", "7"), "", 1, "Cluster b\nWhen: now\n+ Deployment foo/my-nginx would be created: its further fields\n     spec:\n    +  replicas: 7\n"},
		"lines":           {text(`1\n2\n3\n4\n5\n6\n`), text(`1\n2\n3\n4\n5\nsix\n`), "", 1, "text: |\n         ...\n         3\n         4\n         5\n    -    6\n    +    six\n"},
		"controls":        {text(`a\nb\n`), text(`a\r\n\e[2Jb\u202e\n`), "", 1, "+    a\\r\n    +    \\x1b[2Jb\\u202e\n"},
		"last line break": {text(`a\nb\n`), text(`a\nb`), "", 1, "(no line break at the end)"},
		"plain list":      {args("args: [p, q]"), args("args: [p, r]"), "", 1, "    -        - q\n    +        - r\n"},
		"order":           {args("env: [{name: P}, {name: Q}]"), args("env: [{name: Q}, {name: P}]"), "", 1, "+        - name:"},
		"colour":          {base + extra, base, "--color always", 1, "\x1b[31m- ConfigMap"},
		"yaml":            {base + extra, base, "-o yaml", 1, "action: delete"},
		"broken":          {base, base + broken, "", 2, "; 1 would fail\n\nCluster b would fail\n"},
		"repaired":        {base + extra + broken, base + extra, "", 1, "does not render from the earlier files"},
		"missing feed":    {base + onlyApp, two + extra + onlyApp, "", 2, "2 would fail"},
		"bad file":        {"a: [", base, "", 2, "in the earlier files"},
		"no cluster":      {previewApp, previewApp, "", 2, "no cluster to compare"},
		"no such one":     {base + onlyApp, base + onlyApp, "ap", 2, "no Subscription default/ap;"},
		"bad colour":      {base, base, "--color red", 2, "use one of auto, always, never"},
		"input twice":     {base, base, "--from -", 2, "only one of"},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, status := runDiff(t, c.from, c.to, strings.Fields(c.flags)...)
			if status != c.status || !strings.Contains(stdout+stderr, c.want) {
				t.Errorf("want status %d and %q, got %d and:\n%s%s", c.status, c.want, status, stdout, stderr)
			}
		})
	}
	if _, _, status := runPreview(t, base, "diff"); status != 2 {
		t.Errorf("without a hub the status is %d, want 2", status)
	}
}

func TestDiffMasksSecrets(t *testing.T) {
	secret := func(name, value string) string {
		return fmt.Sprintf(`---
{apiVersion: v1, kind: Secret, metadata: {name: %s, annotations: {example.com/original: '{"a": "%[2]s"}', kubectl.kubernetes.io/last-applied-configuration: '{"a": "%[2]s"}'}},
  data: {encoded: %[2]s}, stringData: {lines: "x\n%[2]s\n", steady: hunter00}}
`, name, value)
	}
	from := previewClusters("a", "b") + secret("changed", "hunter11") + secret("gone", "hunter22")
	to := previewClusters("a", "b") + secret("changed", "hunter33") + secret("new", "hunter44") +
		previewOverride("b", "own", "new", "{type: MergePatch, value: 'stringData: {own: hunter55}'}")
	for _, flag := range []string{"--color=always", "-ojson", "-omarkdown"} {
		stdout, stderr, status := runDiff(t, from, to, flag)
		if status != 1 || strings.Contains(stdout+stderr, "hunter") || strings.Count(stdout, "*** (after)") < 3 || strings.Count(stdout, "steady") != 1 || !strings.Contains(stdout, "own:") {
			t.Errorf("%s: status %d:\n%s%s", flag, status, stdout, stderr)
		}
	}
}

func TestDiffMarkdownIsFencedAndBounded(t *testing.T) {
	to := previewClusters("a") + diffConfig("a", `{text: "x\n`+"`````"+`\n</details> @all\n", long: `+strings.Repeat("é", 5000)+"}")
	lines, _ := json.Marshal(strings.Repeat("a line of some length\n", 1000))
	for i := range 20 {
		to += diffConfig(fmt.Sprint("b", i), "{text: "+string(lines)+"}")
	}
	got, _, _ := runDiff(t, previewClusters("a")+diffConfig("z", "{}"), to, "-o", "markdown")
	parts := strings.Split(got, "\n``````")
	if len(got) > 65_000 || len(parts) != 3 || !strings.Contains(parts[0], "ConfigMap default/z, in 1 cluster") ||
		!strings.Contains(parts[1], "@all") || !strings.Contains(parts[1], "more bytes]") || !strings.Contains(parts[2], "Not shown, for length") {
		t.Errorf("%d bytes in %d parts:\n%.3000s", len(got), len(parts), got)
	}
}

func TestDiffOfALargeObjectIsShort(t *testing.T) {
	var lines strings.Builder
	for i := range 70_000 {
		fmt.Fprintf(&lines, `setting %d\n`, i)
	}
	from := previewClusters("a") + diffConfig("big", `{text: "`+lines.String()+`"}`)
	got, stderr, _ := runDiff(t, from, strings.Replace(from, `setting 35000\n`, `changed\n`, 1))
	if len(got) > 1000 || !strings.Contains(got, "-    setting 35000\n    +    changed\n") {
		t.Errorf("got %.2000s%s", got, stderr)
	}
}
