package e2e

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// holds looks for text in every string of a value, also under layers of base64 and compression.
func holds(unpack *zstd.Decoder, value any, text string) bool {
	switch v := value.(type) {
	case map[string]any:
		for _, field := range v {
			if holds(unpack, field, text) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return holds(unpack, item, text) })
	case string:
		if strings.Contains(v, text) || strings.Contains(v, base64.StdEncoding.EncodeToString([]byte(text))) {
			return true
		}
		if decoded, err := base64.StdEncoding.DecodeString(v); err == nil && len(decoded) > 0 {
			unpacked, _ := unpack.DecodeAll(decoded, nil) // empty unless it was compressed
			return holds(unpack, string(decoded), text) || holds(unpack, string(unpacked), text)
		}
	}
	return false
}

// kindsHolding searches every object of a cluster.
func kindsHolding(t *testing.T, unpack *zstd.Decoder, cluster *rig.Cluster, text string) []string {
	t.Helper()
	served, err := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config).ServerPreferredResources()
	must(t, err)
	var kinds []string
	for _, group := range served {
		for _, resource := range group.APIResources {
			// Listing ComponentStatuses makes the server probe the ports of other components.
			if !slices.Contains(resource.Verbs, "list") || resource.Kind == "ComponentStatus" {
				continue
			}
			list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": group.GroupVersion, "kind": resource.Kind + "List"}}
			must(t, cluster.Client.List(ctx, list))
			if holds(unpack, list.UnstructuredContent(), text) {
				kinds = append(kinds, resource.Kind)
			}
		}
	}
	return kinds
}

func TestSecretDataIsOnlyEverInSecrets(t *testing.T) {
	a := parallelApp(t)
	unpack, err := zstd.NewReader(nil)
	must(t, err)
	defer unpack.Close()
	const password = "correct-horse-battery"
	encoded := base64.StdEncoding.EncodeToString([]byte(password))

	applied := a.apply(secret("login", password), document("Secret", "name: encoded", "data: {password: "+encoded+"}"), a.subscription("app", to(a.one, a.two)),
		a.localization(a.one, "user", "Secret/login", overrides(entry("MergePatch", "stringData: {user: eu, password: another}"))))
	a.await("app")
	a.in(a.two, "Secret/login").has("{.data.password}", encoded)
	a.in(a.two, "Secret/encoded").patch("data: {password: ''}")
	a.in(a.two, "Secret/encoded").gets("{.data.password}", encoded)
	explained := a.atoll("explain", "secret/login", "--cluster", a.one.Name)
	mustMention(t, explained.Stdout, "password")

	// A failed test operation is the likeliest message to quote a value.
	a.create(a.Hub, a.localization(a.two, "guess", "Secret/login", now, overrides(entry("JSONPatch", "[{op: test, path: /stringData/password, value: guess}]"))))
	a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonRenderFailed)

	for _, cluster := range []*rig.Cluster{a.Hub, a.two} {
		if kinds := kindsHolding(t, unpack, cluster, password); !slices.Equal(kinds, []string{"Secret"}) {
			t.Errorf("in %s the password is in objects of the kinds %v, want Secret alone", cluster.Name, kinds)
		}
	}
	for name, output := range map[string]rig.Result{
		"apply": applied, "explain": explained, "hub": {Stderr: a.Controllers.Log()},
		"status": a.try("status", "app"), "get": a.atoll("get", "secrets"),
		"explain -o json": a.atoll("explain", "secret/login", "--cluster", a.one.Name, "-o", "json"),
	} {
		if holds(unpack, output.Stdout+output.Stderr, password) {
			t.Errorf("atoll %s shows the password", name)
		}
	}
}
