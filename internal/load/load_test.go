package load

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

// inFolder writes files into a new working directory.
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func stdin(text string) Options { return Options{Paths: []string{"-"}, Stdin: strings.NewReader(text)} }

func mustLoad(t *testing.T, options Options) *Set {
	t.Helper()
	set, err := Load(options)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func parse(t *testing.T, text string) map[string]any {
	t.Helper()
	value, err := yamljson.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return mapAt(value)
}

func expectObjects(t *testing.T, set *Set, want ...string) {
	t.Helper()
	var got []string
	for _, object := range set.Objects {
		got = append(got, filepath.ToSlash(object.Source)+" "+object.Ref.String())
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("objects (-want +got):\n%s", diff)
	}
}

// expectMessages compares messages with patterns in which … stands for any text, as does the end.
func expectMessages(t *testing.T, got []string, want ...string) {
	t.Helper()
	matches := len(got) == len(want)
	for i := 0; matches && i < len(want); i++ {
		rest := got[i]
		for part := range strings.SplitSeq(want[i], "…") {
			_, after, found := strings.Cut(rest, part)
			rest, matches = after, matches && found
		}
	}
	if !matches {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func expectProblems(t *testing.T, options Options, want ...string) {
	t.Helper()
	_, err := Load(options)
	problems, _ := errors.AsType[Problems](err)
	expectMessages(t, problems, want...)
}

func TestWaysOfSavingGiveTheSameObjects(t *testing.T) {
	a, b := configMap("a")+"data:\n  text: |\n    é\n    x\n", configMap("b")
	const (
		jsonData = `"metadata":{"name":"a"},"data":{"text":"é\nx\n"}}`
		jsonA    = `{"apiVersion":"v1","kind":"ConfigMap",` + jsonData
		jsonB    = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"b"}}`
	)
	clean := a + "---\n" + b
	encode := func(as encoding.Encoding) string {
		text, _ := as.NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		return text
	}
	want := mustLoad(t, stdin(clean))
	expectObjects(t, want, "<stdin>:1 ConfigMap default/a", "<stdin>:10 ConfigMap default/b")
	for name, text := range map[string]string{
		"CRLF":                   encode(unicode.UTF8),
		"CR":                     strings.ReplaceAll(clean, "\n", "\r"),
		"byte order mark":        encode(unicode.UTF8BOM),
		"marks of joined files":  "\uFEFF---\n" + a + "\uFEFF---\n\uFEFF" + b,
		"UTF-16":                 encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16 without a mark":  encode(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)),
		"UTF-32":                 encode(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)),
		"empty documents":        "---\n---\n# note\n--- # a\n" + a + "...\n---\nnull\n---\n" + b + "---",
		"an object twice":        clean + "---\n" + a,
		"concatenated JSON":      jsonA + jsonB,
		"JSON between markers":   jsonA + "\n---\n" + jsonB,
		"JSON array":             "[" + jsonA + "," + jsonB + "]",
		"nested Lists":           `{"kind":"List","items":[` + jsonA + `,{"kind":"List","items":[` + jsonB + `]},{"kind":"List","items":null}]}`,
		"a server's typed lists": `{"apiVersion":"v1","kind":"ConfigMapList","metadata":{},"items":[{` + jsonData + "," + jsonB + "]}",
	} {
		t.Run(name, func(t *testing.T) {
			got := mustLoad(t, stdin(text))
			if diff := cmp.Diff(contents(want), contents(got)); diff != "" || got.Warnings != nil {
				t.Errorf("warnings %q (-want +got):\n%s", got.Warnings, diff)
			}
		})
	}
}

func contents(set *Set) (all []map[string]any) {
	for _, object := range set.Objects {
		all = append(all, object.Content)
	}
	return all
}

func TestNamespaces(t *testing.T) {
	crd := func(kind, scope string) string {
		return "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: " + scope + "}, spec: {group: a.io, scope: " + scope + ", names: {kind: " + kind + "}}}"
	}
	onHub, err := fleet.NewTemplate(parse(t, crd("Wide", "Cluster")), "")
	if err != nil {
		t.Fatal(err)
	}
	options := stdin(`kind: List
items:
- {apiVersion: v1, kind: Service, metadata: {name: a}}
- {apiVersion: v1, kind: Service, metadata: {name: a, namespace: own}}
- {apiVersion: v1, kind: Namespace, metadata: {name: a, namespace: own}}
- {apiVersion: a.io/v1, kind: Narrow, metadata: {name: a}}
- {apiVersion: a.io/v1, kind: Wide, metadata: {name: a, namespace: own}}
- {apiVersion: a.io/v1, kind: AllowList, metadata: {name: a}, items: [x]}
- {apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: east}}
- {apiVersion: apps.clusternet.io/v1alpha1, kind: Globalization, metadata: {name: a, namespace: own}, spec: {priority: 0}}
- ` + crd("Narrow", "Namespaced"))
	options.Namespace, options.CRDs = "flag", []*fleet.Template{onHub}
	set := mustLoad(t, options)
	expectObjects(t, set, "<stdin>:3 Service flag/a", "<stdin>:4 Service own/a", "<stdin>:5 Namespace a", "<stdin>:6 Narrow flag/a", "<stdin>:7 Wide a",
		"<stdin>:8 AllowList a", "<stdin>:9 ManagedCluster clusternet-east/east", "<stdin>:10 Globalization a", "<stdin>:11 CustomResourceDefinition Namespaced")
	for _, object := range set.Objects {
		if object.Template != nil && object.Template.Ref != object.Ref {
			t.Errorf("%s has the template of %s", object.Ref, object.Template.Ref)
		}
	}
	state := set.State()
	if len(state.Templates) != 7 || state.Clusters[0].Name != "east" || state.Overrides[0].Source != "<stdin>:10" || *state.Overrides[0].Spec.Priority != 0 {
		t.Errorf("got state %+v", state)
	}
}

func TestFolders(t *testing.T) {
	inFolder(t, map[string]string{
		"app/a.yaml": configMap("a"), "app/B.YML": configMap("b"), "app/empty.yaml": "", "app/README.md": "# Hello: [",
		"app/.#a.yaml": "[", "app/.git/c.json": "[", "app/kustomization.yaml": "resources: []",
		"app/sub/c.yaml": configMap("c"), "elsewhere/d.yaml": configMap("d"), "outer/inner/e.yaml": configMap("e"),
	})
	if err := errors.Join(os.Symlink("../elsewhere/d.yaml", "app/d.yaml"), os.Symlink("..", "app/sub/loop"), os.Symlink("gone", "elsewhere/x.yaml")); err != nil {
		t.Skip("no symbolic links:", err)
	}
	set := mustLoad(t, Options{Paths: at("app", "app/a.yaml", "elsewhere/d.yaml")})
	expectObjects(t, set, "app/B.YML:1 ConfigMap default/b", "app/a.yaml:1 ConfigMap default/a", "app/d.yaml:1 ConfigMap default/d")
	expectMessages(t, set.Warnings, "kustomization.yaml: the kustomization is passed over; to build it, use -k app", "app…add -R")
	if set := mustLoad(t, Options{Paths: at("app"), Recursive: true}); len(set.Objects) != 4 {
		t.Errorf("got %d objects with -R", len(set.Objects))
	}
	expectProblems(t, Options{Paths: at("outer", "missing.yaml", "elsewhere", "app/kustomization.yaml")},
		"outer: the folder has no …add -R", "missing.yaml: ", "x.yaml: ", "build it with -k app")
	expectProblems(t, Options{Paths: at("app/empty.yaml")}, "app/empty.yaml: the input holds no objects")
}

func TestLimits(t *testing.T) {
	inFolder(t, map[string]string{"huge.yaml": ""})
	if err := os.Truncate("huge.yaml", MaxInput+1); err != nil {
		t.Fatal(err)
	}
	expectProblems(t, Options{Paths: at("huge.yaml")}, "huge.yaml: the input is over the limit of 256 MiB")
	expectProblems(t, stdin(configMap("a")+"data: {k: "+strings.Repeat("x", MaxObject)+"}"), "<stdin>:1: ConfigMap default/a: …limit of 3 MiB")
}

func TestKustomize(t *testing.T) {
	inFolder(t, map[string]string{
		"base/kustomization.yaml":    "resources: [a.yaml]\ncommonAnnotations: {path: 'https://docs.invalid'}",
		"base/a.yaml":                configMap("a"),
		"overlay/kustomization.yaml": "resources: [../base]\nnamePrefix: x-\nnamespace: shop",
		"remote/kustomization.yaml":  "resources:\n- ../base\n- file:///no/such/repository.git",
		"tabs/kustomization.yaml":    "resources: [a.yaml]",
		"tabs/a.yaml":                "metadata:\n\tname: a",
		"plain/a.yaml":               configMap("a"),
	})
	expectObjects(t, mustLoad(t, Options{Kustomize: "overlay"}), "overlay/kustomization.yaml ConfigMap shop/x-a")
	expectProblems(t, Options{Kustomize: "remote"}, "kustomization.yaml:3: -k reads only local files")
	expectProblems(t, Options{Kustomize: "tabs"}, "a.yaml:2: a tab", "kustomization.yaml: kustomize: ")
	expectProblems(t, Options{Kustomize: "plain"}, "plain: the folder has no kustomization.yaml")
}

func TestRemoteReferencesAreFound(t *testing.T) {
	for text, want := range map[string]bool{
		"resources: ['https://host.invalid/a.yaml']":                                  true,
		"bases: [github.com/a/b]":                                                     true,
		"components: ['git@host.invalid:a/b']":                                        true,
		"patches: [{path: 'http://host.invalid/p'}]":                                  true,
		"configMapGenerator: [{files: ['k=https://host.invalid/f']}]":                 true,
		`transformers: ["{apiVersion: builtin, path: 'https://host.invalid/patch'}"]`: true,
		"configMapGenerator: [{literals: ['url=https://host.invalid']}]":              false,
		"resources: [../base, app@2.yaml]":                                            false,
	} {
		got := false
		if findRemotes(nil, "", parse(t, text), func([]string) { got = true }); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestOnlyUnreadManifestsInSubfoldersAreWarnedOf(t *testing.T) {
	inFolder(t, map[string]string{
		"app/a.yaml": configMap("a"), "app/named/b.yaml": configMap("b"), "app/forgotten/deep/c.yaml": configMap("c"),
		"app/other/values.yaml": "replicas: 1", "app/other/.hidden/d.yaml": configMap("d"),
	})
	expectMessages(t, mustLoad(t, Options{Paths: at("app", "app/named")}).Warnings, "forgotten: the subfolder holds manifests…add -R")
}
