package cli_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

func TestGet(t *testing.T) {
	s := newScene(t)
	s.apply(cluster, deployment("web:1"), configMap("a", "1"), secret("hush"), subscription("app", webFeed, ""), localization("scale", setReplicas, ""))
	// Ages vary, and so do the widths of columns.
	plain := func(r result) string {
		return regexp.MustCompile(` +`).ReplaceAllString(regexp.MustCompile(`\b(\d+[sm])+\b`).ReplaceAllString(r.out, "AGE"), " ")
	}
	for line, want := range map[string]string{
		"get deploy -n SCENE":                                               "NAME SUBSCRIPTIONS AGE\nweb SCENE/app AGE\n",
		"get cm/a deployments.apps/web -n SCENE":                            "NAME SUBSCRIPTIONS AGE\nconfigmap/a <none> AGE\ndeployment.apps/web SCENE/app AGE\n",
		"get all -n SCENE -l app=web -o name":                               "deployment.apps/web\n",
		"get secret,sub -n SCENE -o name":                                   "secret/login\nsubscription.apps.clusternet.io/app\n",
		"get loc -n clusternet-SCENE":                                       "NAME PRIORITY POLICY APPLIED PENDING FAILED READY REASON AGE\nscale 500 ApplyLater AGE\n",
		"get mcls -l scene=SCENE":                                           "NAMESPACE NAME SYNC-MODE KUBERNETES READY REASON AGE\nclusternet-SCENE SCENE Push AGE\n",
		"get cm a -n SCENE -o yaml":                                         "apiVersion: v1\ndata:\n key: \"1\"\nkind: ConfigMap\nmetadata:\n name: a\n namespace: SCENE\n",
		"get clusters -l scene=SCENE -o jsonpath={.items[*].metadata.name}": "SCENE",
		"get cm a -n SCENE -o jsonpath={.data.key}{.absent}":                "1",
		"get statefulsets -n SCENE -o yaml":                                 "apiVersion: v1\nitems: []\nkind: List\n",
	} {
		if diff := cmp.Diff(want, plain(s.ok("", line))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", line, diff)
		}
	}
	s.ok("", "get all -A -o wide").prints("NAMESPACE", "secret/login", "MANIFEST", "app=web").omits("hush")
	s.ok("", "get sub -n SCENE -o wide").prints("MESSAGE")
	s.run("", "get deplyo").exits(1).says(`did you mean "deploy"?`)
	s.run("", "get nonsense -o json").exits(1).omits("List")
	s.ok("", "get loc").says("-A looks in all namespaces")
	s.run("", "get mcls SCENE -n default").exits(1).says("try -n clusternet-SCENE")
	s.run("", "get cm a b -n SCENE").exits(1).prints("a ").says(`no cm template named "b"`)
	for _, line := range []string{"get", "get cm cm/a", "get cm/", "get cm, a", "get cm -l a=(", "get cm -o xml", "get cm -o jsonpath={.a", "get cm -o jsonpath=.a"} {
		s.run("", line).exits(2)
	}
	for _, kind := range []string{"all", "sub"} {
		s.ok(s.ok("", "get "+kind+" -n SCENE -o json").out, "apply -f -").omits("created", "configured")
	}
}

func TestDelete(t *testing.T) {
	s := newScene(t)
	app := []string{deployment("web:1"), subscription("app", webFeed, "")}
	s.apply(append(app, cluster, configMap("a", "1"), configMap("b", "1"))...)
	manifest := strings.Fields(s.ok("", "get deploy -n SCENE -o wide").out)[10]
	s.writesNothing(func() {
		s.run("", "delete deploy/web cm/a -n SCENE").exits(1).says("Subscription SCENE/app names it", "--force")
		s.run("", "delete manifest "+manifest).exits(1).says("Subscription SCENE/app names it")
		s.ok("", "delete cm --all -n SCENE --dry-run").prints("configmap/b deleted from SCENE (dry run)")
		for _, line := range []string{"delete", "delete cm", "delete cm a --all", "delete cm a -A", "delete cm a -f -", "delete cm -l="} {
			s.run("", line).exits(2)
		}
	})
	s.run("", "delete cm a c -n SCENE").exits(1).prints("configmap/a deleted").says(`named "c"`)
	s.ok("", "delete cm a -n SCENE --ignore-not-found")
	s.ok("", "delete deploy web -n SCENE --force").says("warning:")
	s.apply(app...)
	s.ok(join(app...), "delete -f - -n SCENE").prints("web deleted", "app deleted").omits("warning")
	s.run(join(app...), "delete -f - -n SCENE").exits(1).says("<stdin>:1", "not on the hub")
}

func TestDeleteRefusesToBreakAnotherOverride(t *testing.T) {
	s := newScene(t)
	s.apply(cluster, deployment("web:1"), subscription("app", webFeed, ""),
		localization("a", `{"op": "add", "path": "/metadata/annotations", "value": {}}`, ""),
		localization("b", `{"op": "add", "path": "/metadata/annotations/x", "value": "y"}`, ""))
	s.run("", "delete loc a -n clusternet-SCENE").exits(1).says("clusternet-SCENE/b", "--force")
	s.ok("", "delete loc a b -n clusternet-SCENE")
	s.wantHolds(0)
}

func TestDeleteWaitsForASubscription(t *testing.T) {
	s := newScene(t)
	s.apply(subscription("app", "", ""))
	sub := s.subscription("app")
	sub.Finalizers, sub.Annotations = []string{appsapi.Finalizer}, map[string]string{appsapi.AnnotationApplyingPrefix + "old": "{}"}
	s.must(s.hub.Update(t.Context(), sub))
	s.ok("", "delete sub app -n SCENE --wait=false")
	s.wantHolds(0)
	s.run(subscription("app", "", ""), "apply -f - -n SCENE").exits(1).says("being deleted")

	sub = s.subscription("app")
	sub.Status.ObservedGeneration = sub.Generation
	sub.Status.Conditions = []metav1.Condition{{
		Type: appsapi.ConditionReady, Status: metav1.ConditionFalse, Reason: appsapi.ReasonRemoving, Message: "awaiting cluster east", LastTransitionTime: metav1.Now(),
	}}
	s.must(s.hub.Status().Update(t.Context(), sub))
	s.run("", "delete sub app -n SCENE --timeout 3s").exits(1).says("not gone after 3s", "awaiting cluster east")

	s.ok("", "patch sub app -n SCENE -p", `{"metadata": {"finalizers": null}}`)
	if s.exists(sub) {
		t.Error("the Subscription outlived its finalizer")
	}
}

func TestPatchAndScale(t *testing.T) {
	s := newScene(t)
	s.apply(cluster, deployment("web:1"), configMap("a", "1"), subscription("app", webFeed, ""))
	s.ok("", "patch deploy web -n SCENE -p", `{"spec": {"template": {"spec": {"containers": [{"name": "web", "image": "web:2"}]}}}}`).prints("configured")
	s.ok(`[{op: replace, path: /spec/paused, value: true}]`, "patch deploy/web -n SCENE --type json --patch-file -")
	s.ok("", "scale deploy web -n SCENE --replicas 0").omits("warning")
	s.ok("", "get deploy web -n SCENE -o yaml").prints("image: web:2", "image: side", "paused: true", "replicas: 0")

	s.apply(localization("scale", setReplicas, ""))
	s.ok("", "scale deploy web -n SCENE --replicas 3").says("other replicas in cluster SCENE")
	s.writesNothing(func() {
		s.ok("", "scale deploy web -n SCENE --replicas 3").prints("unchanged")
		s.ok("", "scale deploy web -n SCENE --replicas 4 --dry-run").prints("configured in SCENE (dry run)")
		s.run("", "scale cm a -n SCENE --replicas 3").exits(1).says("no spec.replicas")
		s.run("", "scale deploy web -n SCENE --replicas -1").exits(2)
		s.run("", "scale deploy web -n SCENE").exits(2)
		s.run("", "patch deploy web -n SCENE -p", `{"spec": {"replicas": "many"}}`).exits(1).says("replicas").omits("<stdin>")
		s.run("", "patch deploy web -n SCENE -p", `{"metadata": {"name": "other"}}`).exits(1).says("cannot change")
		s.run("", "patch deploy web -n SCENE -p", `[]`).exits(1).says("--type json")
		s.run("", "patch sub app -n SCENE -p", `{"spec": {"adpot": true}}`).exits(1).says("adpot")
		s.run("", "patch sub app -n SCENE --type strategic -p {}").exits(1).says("--type merge")
		s.run("", "patch desc x -p {}").exits(2)
	})
}

func TestPatchStartsAfreshAfterAConflict(t *testing.T) {
	s := newScene(t)
	s.apply(configMap("a", "1"))
	var once sync.Once
	racing := s.through(s.proxy(&proxy{before: func(*http.Request) bool {
		once.Do(func() { s.run(configMap("a", "2"), "apply -f - -n SCENE") })
		return true
	}}))
	racing.ok("", "patch cm a -n SCENE -p", "data: {other: x}")
	s.ok("", "get cm a -n SCENE -o yaml").prints(`key: "2"`, "other: x")
}

// editor makes a shell script, which gets the file as $1, the editor. It returns the folder for temporary files.
func (s *scene) editor(script string) string {
	if runtime.GOOS == "windows" {
		s.Skip("the editor is a shell script")
	}
	path, temporary := filepath.Join(s.TempDir(), "editor.sh"), s.TempDir()
	s.must(os.WriteFile(path, []byte(`change() { sed "$2" "$1" > "$0.new" && cat "$0.new" > "$1"; }`+"\n"+script), 0o600))
	s.Setenv("KUBE_EDITOR", "sh '"+path+"'")
	s.Setenv("TMPDIR", temporary)
	return temporary
}

func TestEdit(t *testing.T) {
	tests := map[string]struct {
		script string
		status int
		says   string
		// stored is in the template afterwards, and kept in the file that is left, if any.
		stored, kept string
	}{
		"a valid edit":  {script: `change "$1" s/web:1/web:2/`, stored: "web:2"},
		"no change":     {script: `true`, says: "cancelled", stored: "web:1"},
		"an empty file": {script: `: > "$1"`, says: "cancelled", stored: "web:1"},
		"an invalid edit that is put right": {
			script: `if grep -q '^#| .*image' "$1"; then change "$1" 's/image: 2$/image: web:3/'; else change "$1" s/web:1/2/; fi`, stored: "web:3"},
		"an invalid edit that is not": {script: `change "$1" s/web:1/2/`, status: 1, says: "kept in", stored: "web:1", kept: "image: 2"},
		"another name":                {script: `change "$1" 's/^  name: web/  name: www/'`, status: 1, says: "cannot change", stored: "web:1", kept: "www"},
		"an editor that fails":        {script: `change "$1" s/web:1/web:2/; exit 3`, status: 1, says: "editor failed", stored: "web:1", kept: "web:2"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.apply(deployment("web:1"))
			folder := s.editor(test.script)
			s.run("", "edit deploy web -n SCENE").exits(test.status).says(test.says)
			s.ok("", "get deploy web -n SCENE -o yaml").prints(test.stored)
			s.wantKept(folder, test.kept)
		})
	}
}

func (s *scene) wantKept(folder, text string) {
	s.Helper()
	files, err := filepath.Glob(filepath.Join(folder, "atoll-edit-*"))
	s.must(err)
	if (len(files) == 1) != (text != "") {
		s.Fatalf("the files left are %v", files)
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		s.must(err)
		contains(s.T, string(content), []string{text})
		if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
			s.Errorf("others can read %s: %v", file, err)
		}
	}
}

func TestEditNoticesAChangeMadeMeanwhile(t *testing.T) {
	s := newScene(t)
	s.apply(subscription("app", "", "ignoreFields: [/a]"))
	kubectl := "'" + testenv.Program(t, "kubectl") + "' --kubeconfig '" + s.kubeconfig + "' --cache-dir '" + t.TempDir() + "' -n " + s.ns + " patch sub app --type merge "

	s.editor(`change "$1" 's,- /a,- /b,'; ` + kubectl + `--subresource status -p '{"status": {"revision": 3}}'`)
	s.ok("", "edit sub app -n SCENE").prints("app configured")

	folder := s.editor(`change "$1" 's,- /b,- /c,'; ` + kubectl + `-p '{"spec": {"adopt": true}}'`)
	s.run("", "edit sub app -n SCENE").exits(1).says("in the meantime")
	s.wantKept(folder, "- /c")
	s.ok("", "get sub app -n SCENE -o yaml").prints("- /b", "adopt: true", "revision: 3")
}
