package render

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/patch"
	"github.com/atoll-fleet/atoll/internal/testenv/charts"
)

// shopChart is pinned at 1.0.0 and 2.0.0, and has failed to fetch 3.0.0.
func shopChart(t *testing.T) *fleet.Template {
	hc := &appsapi.HelmChart{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "shop"},
		Spec:       appsapi.HelmChartSpec{Repository: "https://charts.example.com", Chart: "shop", Version: "1.0.0", TargetNamespace: "live", ChartPullSecret: &appsapi.ChartPullSecret{Name: "key"}},
	}
	archives := map[string][]byte{}
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		archive := charts.Archive(t, map[string]string{
			"Chart.yaml":         "{apiVersion: v2, name: shop, version: " + version + "}",
			"values.yaml":        "{db: {host: h, port: 5432}, size: 1, secret: false}",
			"values.schema.json": `{"properties": {"size": {"type": "integer"}}}`,
			"templates/conf.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {version: "{{ .Chart.Version }}", ` +
				`db: {{ toJson .Values.db | quote }}, size: "{{ .Values.size }}"}}`,
			"templates/secret.yaml": `{{ if .Values.secret }}{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {user: u, password: {{ randAlpha 20 | quote }} }}{{ end }}`,
			"templates/test.yaml":   `{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}}`,
		})
		pin := appsapi.ChartPin{ChartSource: hc.Spec.Source(), Resolved: version, Digest: fleet.Digest(archive)}
		if pin.Version, archives[pin.Digest] = version, archive; version == "3.0.0" {
			pin.Digest, pin.Error = "", "401 Unauthorized"
		}
		hc.Status.Pins = append(hc.Status.Pins, pin)
	}
	chart, err := fleet.NewChart(hc, "", func(digest string) ([]byte, error) { return archives[digest], nil })
	if err != nil {
		t.Fatal(err)
	}
	return chart
}

func values(value string) spec { return spec{Type: appsapi.HelmType, Value: value} }
func ofChart(value string) spec {
	return spec{Type: appsapi.HelmType, OverrideChart: true, Value: value}
}

func feeding(o fleet.Override, kind string) fleet.Override {
	o.Spec.Feed = &appsapi.Feed{APIVersion: "v1", Kind: kind, Namespace: "live"}
	return o
}

func renderShop(t *testing.T, overrides ...fleet.Override) Result {
	return New([]*fleet.Template{shopChart(t)}, compile(overrides)).Render(east)
}

func TestValuesAndPatchesOnAChart(t *testing.T) {
	for name, tc := range map[string]struct {
		overrides []fleet.Override
		want      string
	}{
		"defaults": {nil, `{"db":"{\"host\":\"h\",\"port\":5432}","size":"1","version":"1.0.0"}`},
		"by priority": {
			[]fleet.Override{local("l", 1, values("size: 3")), global("high", 900, values("{size: 2, db: {host: x}}")), global("low", 1, values("db: {host: w, user: me}"))},
			`{"db":"{\"host\":\"x\",\"port\":5432,\"user\":\"me\"}","size":"3","version":"1.0.0"}`,
		},
		"null removes a default and an earlier value": {
			[]fleet.Override{global("g", 1, values("db: {user: me}"), values("db: {port: null, user: null}"))}, `{"db":"{\"host\":\"h\"}","size":"1","version":"1.0.0"}`,
		},
		"another version, a variable and a patch": {
			[]fleet.Override{local("l", 1, ofChart("spec: {version: 2.0.0}"), substituted(values(`db: {host: "${cluster.name}"}`)), substituted(merge(`data: {size: "${cluster.labels.size}"}`)))},
			`{"db":"{\"host\":\"east\",\"port\":5432}","size":"5","version":"2.0.0"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := renderShop(t, tc.overrides...)
			if len(result.Objects) != 1 || result.Objects[0].Ref.String() != "ConfigMap live/shop" {
				t.Fatalf("got %+v", result)
			}
			if got, _ := json.Marshal(result.Objects[0].Content["data"]); string(got) != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
			encoded, _ := content.EncodeDelivery(nil, result.Releases)
			stored, err := content.DecodeReleases(encoded)
			if err != nil || strings.Contains(string(encoded), "example.com") || stored[0].Key() != result.Releases[0].Key() {
				t.Fatalf("stored %s: %v", encoded, err)
			}
			if again, err := Expand(stored[0], shopChart(t).Chart.Open); err != nil || !patch.Equal(again[0].Content, result.Objects[0].Content) {
				t.Errorf("the stored release gives %v, %v", again, err)
			}
		})
	}
}

func TestWhatFailsAChart(t *testing.T) {
	for want, entry := range map[string]spec{
		"chart shop 3.0.0 cannot be fetched: 401 Unauthorized": ofChart("spec: {version: 3.0.0}"),
		"chart shop 4.0.0 has not been fetched yet":            ofChart("spec: {version: 4.0.0}"),
		"/spec/version must be":                                ofChart("spec: {version: 2.0}"),
		"/spec/versn":                                          ofChart("spec: {versn: 2.0.0}"),
		`a HelmChart has no field "version"`:                   ofChart("version: 2.0.0"),
		"spec.targetNamespace":                                 ofChart("spec: {targetNamespace: null}"),
		"spec.repo holds a user name or password":              ofChart("spec: {repo: 'https://me:secret@charts.example.com'}"),
		`spec.version "latest" is neither`:                     ofChart("spec: {version: latest}"),
		"spec.timeoutSeconds is negative":                      ofChart("spec: {timeoutSeconds: -1}"),
		"at '/size': got string, want integer":                 values("size: big"),
		"it must be a map":                                     values("[size]"),
		"on ConfigMap live/shop":                               op("remove", "/data/absent", ""),
	} {
		failures := renderShop(t, local("l", 1, entry)).Failures
		if len(failures) != 1 || !strings.Contains(failures[0].Message, want) || failures[0].Override.Name != "l" || failures[0].Fetching != strings.HasSuffix(want, "yet") {
			t.Errorf("%s gives %+v, want %q", entry.Value, failures, want)
		}
	}
	twin := template(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop, namespace: live}}")
	if failures := New([]*fleet.Template{twin, shopChart(t)}, nil).Render(east).Failures; len(failures) != 1 || !strings.Contains(failures[0].Message, "both a template and HelmChart team/shop") {
		t.Errorf("an object that is there twice gives %+v", failures)
	}
}

func TestOnlyDigestValuesAndPatchesCallForAnUpgrade(t *testing.T) {
	key := func(overrides ...fleet.Override) string { return renderShop(t, overrides...).Releases[0].Key() }
	label := merge("metadata: {labels: {a: b}}")
	keys := []string{key(), key(global("g", 1, values("size: 2"))), key(global("g", 1, label)), key(global("g", 1, ofChart("spec: {version: 2.0.0}")))}
	if len(slices.Compact(slices.Sorted(slices.Values(keys)))) != 4 {
		t.Errorf("different releases share a key: %v", keys)
	}
	for name, same := range map[string][2]string{
		"an option":             {keys[0], key(global("g", 1, ofChart("spec: {wait: true}")))},
		"a patch for no object": {keys[0], key(feeding(global("g", 1, label), "Secret"))},
		"another spelling":      {keys[2], key(local("other", 7, merge(`{"metadata": {"labels": {"a": "b"}}}`)))},
		"the stored form":       {"f3cfb02bebc181a1cd757fe567c7183c", (&fleet.Release{Digest: "d", Values: map[string]any{"a": nil}, Patches: []fleet.Override{global("g", 1, label)}}).Key()},
	} {
		if same[0] != same[1] {
			t.Errorf("%s changes the key to %s", name, same[1])
		}
	}
}

func TestGeneratedValuesMakeNoDifference(t *testing.T) {
	secret := func(size int) *Object {
		objects := renderShop(t, global("g", 1, values(fmt.Sprintf("{secret: true, size: %d}", size)))).Objects
		return objects[slices.IndexFunc(objects, func(o *Object) bool { return o.Ref.Kind == "Secret" })]
	}
	a, b := secret(1), secret(2)
	if patch.Equal(a.Content, b.Content) || !patch.Equal(a.Steady().Content, b.Steady().Content) || !strings.Contains(string(a.Steady().JSON()), `"user":"u"`) {
		t.Errorf("%s and %s are steady as %s and %s", a.JSON(), b.JSON(), a.Steady().JSON(), b.Steady().JSON())
	}
}

func TestExplainingAValue(t *testing.T) {
	e, err := Explain(shopChart(t), compile([]fleet.Override{global("g", 1, values("size: 2")), local("l", 1, values("size: 3"))}), east)
	if err != nil || len(e.Fields) != 1 || e.Fields[0].Path != "/values/size" {
		t.Fatalf("got %+v, %v", e, err)
	}
	var history []string
	for _, write := range e.Fields[0].History {
		history = append(history, write.Kind+" "+string(write.Value))
	}
	if want := []string{"Template 1", "Globalization 2", "Localization 3"}; !slices.Equal(history, want) {
		t.Errorf("history = %v, want %v", history, want)
	}
}

func TestCredentialsStayWithTheirRepository(t *testing.T) {
	for value, want := range map[string]string{
		"spec: {version: 2.0.0}":                                                "key",
		"spec: {repo: https://other.example.com}":                               "",
		"spec: {repo: https://other.example.com, chartPullSecret: {name: own}}": "own",
	} {
		requests := Requests(shopChart(t), compile([]fleet.Override{local("l", 1, ofChart(value))}), []fleet.Cluster{east, fleet.NamedCluster("west")})
		if len(requests) != 2 || requests[0].Localized || !requests[1].Localized {
			t.Fatalf("%s requests %+v", value, requests)
		}
		if secret := requests[1].Spec.ChartPullSecret; (secret == nil) != (want == "") || secret != nil && secret.Name != want {
			t.Errorf("%s is fetched with %v, want %q", value, secret, want)
		}
	}
}

func TestExplainMasksValuesByTheirNames(t *testing.T) {
	secret := values("{db: {password: hush}, credentials: {pin: hush}, env: [{name: API_TOKEN, value: hush}], existingSecret: shown}")
	e, err := Explain(shopChart(t), compile([]fleet.Override{global("g", 1, secret)}), east)
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(histories("", e.Fields), "\n"); strings.Contains(got, "hush") || !strings.Contains(got, "shown") {
		t.Errorf("got:\n%s", got)
	}
}
