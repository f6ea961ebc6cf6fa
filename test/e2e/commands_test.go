package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestTemplatesAreManagedByTheirOwnKindAndName(t *testing.T) {
	a := parallelApp(t)
	a.command(stream(deployment("web", 1), configMap("settings", "{mode: base}")), "subscribe", "app", "-f", "-", "--clusters", "region=eu").Run(t)
	a.await("app")
	a.in(a.two, "Deployment/web").isAbsent()
	a.in(a.Hub, "Deployment/web").isAbsent()
	mustMention(t, a.atoll("get", "deploy", "web", "-o", "yaml").Stdout, "kind: Deployment", "replicas: 1")

	a.atoll("scale", "deploy", "web", "--replicas", "4")
	a.in(a.one, "Deployment/web").gets(replicas, "4")
	a.atoll("patch", "cm", "settings", "-p", `{"data":{"mode":"patched"}}`)
	a.in(a.one, "ConfigMap/settings").gets(mode, "patched")

	editor := filepath.Join(t.TempDir(), "editor")
	must(t, os.WriteFile(editor, []byte(`sed s/patched/edited/ "$1" > "$1.new" && mv "$1.new" "$1"`), 0o600))
	edit := a.command("", "edit", "cm", "settings")
	edit.Env = []string{"KUBE_EDITOR=" + testenv.Program(t, "sh") + " " + editor}
	edit.Run(t)
	a.in(a.one, "ConfigMap/settings").gets(mode, "edited")

	a.atoll("delete", "subscription", "app")
	a.in(a.one, "Deployment/web").goes()
}

func TestDryRunOutputWorksWithPlainKubectl(t *testing.T) {
	kubectl := testenv.Program(t, "kubectl")
	a := parallelApp(t)
	a.create(a.Hub, namespace(a.ns))
	expectNone := a.watchWrites(a.ns, a.Hub)
	stored := a.command(stream(deployment("web", 2), secret("login", "value"), a.subscription("app", to(a.one))), "apply", "-f", "-", "--dry-run", "-o", "yaml").Run(t)
	expectNone()

	rig.Command{Program: kubectl, Args: []string{"apply", "-f", "-"}, Stdin: stored.Stdout, Kubeconfig: a.Hub.Kubeconfig}.Run(t)
	a.await("app")
	a.in(a.one, "Deployment/web").has(replicas, "2")
	a.in(a.one, "Secret/login").has("{.data.password}", "dmFsdWU=")
}

func TestKubectlPlugin(t *testing.T) {
	kubectl := testenv.Program(t, "kubectl")
	a := parallelApp(t)
	plugins := t.TempDir()
	for _, name := range []string{"atoll", "clusternet"} {
		must(t, os.Symlink(rig.Binary(t), filepath.Join(plugins, "kubectl-"+name)))
		run := func(stdin string, args ...string) string {
			command := a.command(stdin, append([]string{name}, args...)...)
			command.Program, command.Env = kubectl, []string{"PATH=" + plugins}
			return command.Run(t).Stdout
		}
		mustMention(t, run("", "apply", "--help"), "kubectl "+name+" apply")
		run(stream(configMap("settings", "{mode: "+name+"}"), a.subscription("app", to(a.one))), waiting("apply", "-f", "-")...)
		a.in(a.one, "ConfigMap/settings").has(mode, name)
	}
}

func TestBadInputWritesNothing(t *testing.T) {
	a := parallelApp(t)
	defer a.watchWrites(a.ns, a.Hub)()
	refuse := func(t *testing.T, path string, fragments ...string) {
		t.Helper()
		good := stream(configMap("good", "{}"), a.subscription("app"))
		mustFail(t, a.command(good, "apply", "-f", "-", "-f", path).Try(t), fragments...)
	}
	for name, bad := range map[string]struct {
		text    string
		mention []string
	}{
		"string for a number": {strings.Replace(deployment("web", 5), "replicas: 5", `replicas: "5"`, 1), []string{"bad.yaml:", "web", "replicas"}},
		"no name":             {document("ConfigMap", ""), []string{"bad.yaml:", "name"}},
		"priority too high":   {a.globalization("x", "*", "priority: 1001", setMode("x")), []string{"bad.yaml:", a.ns + "-x", "priority"}},
		"misspelt field":      {a.globalization("x", "*", "priorty: 1", setMode("x")), []string{"bad.yaml:", "priorty"}},
		"malformed patch":     {a.globalization("x", "*", overrides(entry("JSONPatch", `[{"op": "replace", `))), []string{"bad.yaml:", a.ns + "-x"}},
		"no fieldPath":        {a.globalization("x", "*", overrides(entry("FieldMergePatch", "a: b"))), []string{"bad.yaml:", "fieldPath"}},
		"no clusterAffinity":  {a.subscription("other", "subscribers: [{weight: 1}]"), []string{"bad.yaml:", "clusterAffinity"}},
		"unknown operator": {
			a.subscription("other", "subscribers: [{clusterAffinity: {matchExpressions: [{key: region, operator: Like}]}}]"),
			[]string{"bad.yaml:", "Like"},
		},
		"two faults": {stream(document("ConfigMap", ""), a.globalization("x", "*", "priorty: 1")), []string{"name", "priorty"}},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "bad.yaml")
			must(t, os.WriteFile(path, []byte(bad.text), 0o600))
			refuse(t, path, bad.mention...)
		})
	}
	t.Run("as an article prints it", func(t *testing.T) {
		refuse(t, testenv.Shared(t, "articles/examples/mistyped-pod.yaml"), "mistyped-pod.yaml:4", "tab")
		refuse(t, testenv.Shared(t, "articles/examples/mistyped-priorityclass.yaml"), "mistyped-priorityclass.yaml:1", "apiversion")
	})
}
