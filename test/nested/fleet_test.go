package nested

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/charts"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
	"github.com/atoll-fleet/atoll/internal/testenv/swarm"
)

func TestAParentWithThreeChildHubs(t *testing.T) {
	t.Parallel()
	hubs := rig.StartHubs(t, []string{"parent", "eu", "us", "asia"})
	parent, eu, us, asia := hubs[0], hubs[1], hubs[2], hubs[3]
	members := map[*rig.Hub]*swarm.Swarm{eu: populate(t, eu, 4), us: populate(t, us, 3), asia: populate(t, asia, 2)}
	parent.Push(t, eu)
	parent.Push(t, us)
	parent.Pull(t, asia)
	everywhere := func(t *testing.T, resource, name string, texts ...string) {
		t.Helper()
		for _, below := range members {
			must(t, hold(below, resource, name, texts...))
		}
	}
	step := func(name string, do func(*testing.T)) {
		if !t.Run(name, do) {
			t.FailNow()
		}
	}
	regions := func(fields ...string) string {
		return own("Subscription", "regions", append(fields, everyHub, feeds(shopFeed, ownFeed("Subscription", "shop"), ownFeed("Globalization", "colour")))...)
	}

	step("what would go wrong is refused when joining", func(t *testing.T) {
		refuses(t, parent, "its own child", "join self --hub --member-kubeconfig "+parent.Kubeconfig)
		refuses(t, eu, "in a circle", "join up --hub --member-kubeconfig "+parent.Kubeconfig)
		refuses(t, parent, "is set by Atoll", "token create --label clusters.clusternet.io/hub=true")
		refuses(t, parent, "spec.hub cannot be changed", `patch managedcluster eu -n clusternet-eu -p {"spec":{"hub":false}}`)
		shows(t, parent, "clusters", "eu clusternet-eu Ready 4/4", "asia clusternet-asia Ready 2/2", "9 of 9 clusters ready through 3 hubs")
	})

	step("templates are passed on, and none runs in a child", func(t *testing.T) {
		noise := make([]byte, 400<<10) // too large for a Description, even compressed
		_, _ = rand.Read(noise)
		run(t, parent, "apply --as-template -f -", configMap("web", "one"), configMap("large", "x"+base64.RawURLEncoding.EncodeToString(noise)),
			"{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: shop}, stringData: {password: hunter2}}",
			colour("colour", "red", "ApplyLater"), own("Subscription", "shop", everyCluster, feeds(shopFeed)))
		run(t, parent, "apply --wait -f -", regions())
		everywhere(t, "configmaps", "web", `"version":"one"`, `"colour":"red"`)
		everywhere(t, "configmaps", "large", base64.RawURLEncoding.EncodeToString(noise[:30]))
		everywhere(t, "secrets", "db", base64.StdEncoding.EncodeToString([]byte("hunter2")))
		must(t, mentions(run(t, parent, "status"), "9 of 9 clusters ready through 3 hubs", "us Ready 1 - 3/3"))
		for child := range members {
			if err := child.Client.Get(t.Context(), client.ObjectKey{Namespace: "shop", Name: "web"}, &corev1.ConfigMap{}); !apierrors.IsNotFound(err) {
				t.Errorf("looking for the ConfigMap in hub %s itself: %v", child.Name, err)
			}
			var manifests appsapi.ManifestList
			must(t, child.Client.List(t.Context(), &manifests))
			if text, _ := json.Marshal(manifests); len(manifests.Items) != 3 || len(text) > 20<<10 || strings.Contains(string(text), "password") {
				t.Errorf("hub %s has %d Manifests in %d bytes, want 3 that hold neither the Secret nor the large template", child.Name, len(manifests.Items), len(text))
			}
		}
	})

	step("a rollout goes from hub to hub, and drops a template in the same change", func(t *testing.T) {
		run(t, parent, "apply --wait -f -", regions("rollout: {stages: [{name: first, clusterAffinity: {matchLabels: {region: asia}}}, {name: others, clusterAffinity: {}, approval: Manual}]}"))
		run(t, parent, "apply -f -", configMap("web", "two"))
		run(t, parent, "delete configmap large -n shop")
		testenv.Eventually(t, func() error { return hold(members[asia], "configmaps", "large") })
		shows(t, parent, "status", "AwaitingApproval", "2 of 9 clusters ready")
		must(t, hold(members[asia], "configmaps", "web", `"version":"two"`))
		must(t, hold(members[eu], "configmaps", "web", `"version":"one"`))
		before := subscription(t, eu, "shop").Status.Revision
		run(t, parent, "promote regions --wait")
		everywhere(t, "configmaps", "web", `"version":"two"`)
		everywhere(t, "configmaps", "large")
		if after := subscription(t, eu, "shop").Status.Revision; after != before+1 {
			t.Errorf("the child went from revision %d to %d, want one step", before, after)
		}
		run(t, parent, "apply --wait -f -", regions())
	})

	step("an override stays pending below until the parent syncs", func(t *testing.T) {
		run(t, parent, "apply --as-template --wait -f -", colour("colour", "blue", "ApplyLater"))
		must(t, mentions(run(t, parent, "status"), "9 with overrides pending"))
		everywhere(t, "configmaps", "web", `"colour":"red"`)
		run(t, parent, "sync regions --wait")
		everywhere(t, "configmaps", "web", `"colour":"blue"`)
	})

	step("a child's users may override and suspend, but not edit", func(t *testing.T) {
		const why = "comes from Subscription default/regions of the parent hub"
		refuses(t, eu, why, "apply -f -", configMap("web", "mine"))
		refuses(t, eu, why, "delete subscription shop")
		run(t, eu, "apply --wait -f -", colour("local", "green", "ApplyNow"))
		run(t, eu, `patch subscription shop -p {"spec":{"suspend":true}}`)
		run(t, parent, "apply -f -", configMap("web", "three"))
		shows(t, eu, "get configmap web -n shop -o yaml", "three")
		shows(t, parent, "status", "in the child hub, nothing is delivered")
		must(t, hold(members[eu], "configmaps", "web", `"version":"two"`))
		run(t, eu, `patch subscription shop -p {"spec":{"suspend":false}}`)
		run(t, parent, "status --wait")
		must(t, hold(members[eu], "configmaps", "web", `"version":"three"`, `"local":"green"`))
	})

	step("what kubectl changes in a child is undone", func(t *testing.T) {
		given := &appsapi.Globalization{}
		given.Name = "colour"
		must(t, us.Client.Patch(t.Context(), given, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"overrides":[{"type":"MergePatch","value":"data: {colour: pink}"}]}}`))))
		shows(t, us, "get globalization colour -o yaml", "colour: blue")
	})

	step("one object that is the child's own keeps the whole change from it", func(t *testing.T) {
		run(t, us, "apply -f -", configMap("extra", "theirs"))
		run(t, parent, "apply -f -", configMap("web", "four"), configMap("extra", "four"))
		shows(t, parent, "status", "us Failed", "the child hub has its own")
		must(t, mentions(run(t, us, "get configmap web -n shop -o yaml"), "three"))
		run(t, parent, "apply --wait -f -", regions("adopt: true"))
		everywhere(t, "configmaps", "extra", `"version":"four"`)
	})

	step("a removal is confirmed only when the clusters are empty", func(t *testing.T) {
		run(t, parent, "delete subscription regions")
		everywhere(t, "configmaps", "web")
		everywhere(t, "secrets", "db")
		if left := run(t, eu, "get manifests,subscriptions,globalizations -A -o name"); strings.Count(left, "\n") != 1 || !strings.Contains(left, "/local") {
			t.Errorf("the child should keep only its own Globalization, and has:\n%s", left)
		}
	})
}

func TestThreeLevelsWithAChartAndASecret(t *testing.T) {
	t.Parallel()
	hubs := rig.StartHubs(t, []string{"top", "middle"})
	top, middle, bottom := hubs[0], hubs[1], rig.StartHubs(t, []string{"bottom"}, "--sandbox", "1")[0] // Helm needs more than a member in memory
	member, settings, secret := bottom.Member(t, "cluster-01").Client, &corev1.ConfigMap{}, &corev1.Secret{}
	installed := func() error {
		return member.Get(t.Context(), client.ObjectKey{Namespace: "shop", Name: "store"}, settings)
	}
	populate(t, middle, 1)
	middle.Push(t, bottom)
	top.Pull(t, middle)
	shows(t, top, "clusters", "2 of 2 clusters ready through 2 hubs")

	const toHubs = " --as-template --clusters clusters.clusternet.io/hub=true -f -"
	chart := charts.Folder(t, charts.ShopFiles(t, "1.0.0"))
	forMiddle := run(t, top, "subscribe zones --dry-run -o yaml -f "+chart+toHubs,
		"{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: shop}, stringData: {password: hunter2}}",
		own("HelmChart", "store", "repo: 'local://', chart: shop, targetNamespace: shop"),
		own("Subscription", "shop", everyCluster, feeds(shopFeed, ownFeed("HelmChart", "store"))))
	run(t, top, "subscribe regions --wait"+toHubs, forMiddle)
	must(t, errors.Join(installed(), member.Get(t.Context(), client.ObjectKey{Namespace: "shop", Name: "db"}, secret)))
	if settings.Data["mode"] != "plain" || string(secret.Data["password"]) != "hunter2" {
		t.Errorf("the cluster has the settings %v and the Secret %q", settings.Data, secret.Data)
	}
	if got, want := subscription(t, top, "regions").Status.Fleet, (appsapi.Tally{Hubs: 2, Clusters: 1, Ready: 1}); got == nil || *got != want {
		t.Errorf("status.fleet is %+v, want %+v", got, want)
	}

	run(t, top, "apply --wait -f -", own("Globalization", "values", "overridePolicy: ApplyNow", "feed: "+ownFeed("HelmChart", "store"),
		fmt.Sprintf("overrides: [{type: Helm, value: %q}]", "settings: {mode: fancy}")))
	if must(t, installed()); settings.Data["mode"] != "fancy" {
		t.Errorf("the top hub's values have not arrived: %v", settings.Data)
	}

	run(t, top, "delete subscription regions")
	if err := installed(); !apierrors.IsNotFound(err) {
		t.Errorf("looking for the release's ConfigMap after the removal: %v", err)
	}
}
