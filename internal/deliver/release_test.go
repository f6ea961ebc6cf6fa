package deliver

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/charts"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

func inRelease(apiVersion, kind, name string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: NS}}", apiVersion, kind, name)
}

var (
	shopSettings = inRelease("v1", "ConfigMap", "shop")
	shopSecret   = inRelease("v1", "Secret", "shop")
	shopWorkload = inRelease("apps/v1", "Deployment", "shop")
	shopVolume   = inRelease("v1", "PersistentVolumeClaim", "shop")
)

// shop feeds the chart of that name, with values and a spec as YAML, and plain objects.
func (w *world) shop(values, spec string, plain ...string) edit {
	archive := charts.Shop(w.t, "1.0.0")
	release := &fleet.Release{
		Chart:  appsapi.ObjectRef{Group: appsapi.GroupVersion.Group, Kind: appsapi.KindHelmChart, Namespace: "default", Name: "shop"},
		Spec:   appsapi.HelmChartSpec{Chart: "shop", Version: "1.0.0", TargetNamespace: w.namespace, SkipCRDs: true},
		Digest: fleet.Digest(archive), Values: w.parse(values).Object,
	}
	options, err := json.Marshal(w.parse(spec).Object)
	w.check(errors.Join(err, json.Unmarshal(options, &release.Spec)))
	fleet.DefaultChart(&release.Spec)
	var objects [][]byte
	for _, text := range plain {
		encoded, err := json.Marshal(w.parse(text).Object)
		w.check(err)
		objects = append(objects, encoded)
	}
	text, err := content.EncodeDelivery(objects, []*fleet.Release{release})
	w.check(err)
	return func(spec *appsapi.DescriptionSpec) {
		spec.Payload.Digest = fleet.Digest(text)
		w.hub.payloads[spec.Payload.Digest], w.hub.payloads[release.Digest] = text, archive
	}
}

// wantHistory waits for the statuses of the release's revisions.
func (w *world) wantHistory(want ...string) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		list, err := w.admin.client.core.Secrets(w.namespace).List(w.t.Context(), metav1.ListOptions{LabelSelector: "owner=helm,name=shop"})
		w.check(err)
		var got []string
		for _, secret := range list.Items {
			got = append(got, secret.Labels["status"])
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the history is %q, want %q", got, want)
		}
		return nil
	})
}

// helm runs the real program against the member.
func (w *world) helm(args ...string) {
	w.t.Helper()
	charts.Helm(w.t, kube.Server(w.t, "member").Kubeconfig, append(args, "-n", w.namespace)...)
}

func TestAReleaseIsUpgradedOnceForEachChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	status := w.deliver("a", appsapi.ReasonReady, w.shop("{hooks: true, settings: {old: x}}", "{}"))
	if status.Objects != 2 || status.ReadyObjects != 2 {
		t.Errorf("%d of %d objects are ready, want the release and its ConfigMap", status.ReadyObjects, status.Objects)
	}
	w.want(inRelease("v1", "ConfigMap", "shop-pre-install"), "data.revision", 1)
	w.want(shopSettings, ownerField, w.subscription("a"))
	w.wantSettled("a")

	w.deliver("a", appsapi.ReasonReady, w.shop("{hooks: true, settings: {mode: fancy}}", "{}"))
	w.want(shopSettings, "data.mode", "fancy")
	w.want(shopSettings, "data.old", nil)
	w.want(inRelease("v1", "ConfigMap", "shop-post-upgrade"), "data.revision", 2)
	if applies := slices.DeleteFunc(w.takeWrites(), func(write string) bool { return write != "PATCH configmaps/shop" }); len(applies) != 1 {
		t.Errorf("the upgrade wrote its ConfigMap %d times", len(applies))
	}
	w.deliver("a", appsapi.ReasonReady, w.shop("{hooks: true, settings: {mode: fancy}}", "{timeoutSeconds: 100, wait: true}"))
	w.wantSettled("a")
	w.wantHistory("superseded", "deployed")

	w.deliver("a", appsapi.ReasonReady, w.shop("{}", "{}"))
	w.want(shopSettings, "data.mode", "plain")
}

func TestDriftInAReleaseIsUndoneWithoutAnUpgrade(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.deliver("a", appsapi.ReasonProgressing, w.shop("{replicas: 2, password: random}", "{}"))
	w.await("a", appsapi.ReasonProgressing, `"kind":"Deployment"`)
	w.wantHistory("deployed")
	password := w.field(shopSecret, "data.password")
	w.patch(shopWorkload, `{"spec": {"replicas": 9}}`)
	w.delete(shopSecret)
	w.wantSoon(shopWorkload, "spec.replicas", 2)
	w.wantSoon(shopSecret, "data.password", password)
	w.wantHistory("deployed")
}

func TestAGeneratedPasswordOutlastsUpgrades(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"random", "lookup"} {
		w := newWorld(t)
		w.deliver("a", appsapi.ReasonReady, w.shop("{password: "+how+"}", "{}"))
		password, err := base64.StdEncoding.DecodeString(w.field(shopSecret, "data.password"))
		w.check(err)
		w.deliver("a", appsapi.ReasonReady, w.shop("{settings: {mode: other}, password: "+how+"}", "{}"))
		w.want(shopSecret, "data.password", base64.StdEncoding.EncodeToString(password))
		w.want(shopSecret, "data.url", base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "db://shop:%s@other", password)))
		w.wantHistory("superseded", "deployed")
	}
}

func TestUninstallingSparesWhatDeliverySpares(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const extra = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}}`
	values := fmt.Sprintf("{hooks: true, volume: true, extra: ["+extra+", "+extra+"]}", "policy", "helm.sh/resource-policy: keep", "dropped", "")
	w.deliver("a", "", w.shop(values, "{}"))
	w.wantHistory("deployed")
	w.deliver("a", "", w.shop("{hooks: true}", "{}"))
	w.wantHistory("superseded", "deployed")
	w.want(inRelease("v1", "ConfigMap", "dropped"), uidField, "absent")

	status := w.deliver("a", appsapi.ReasonRemoved, remove)
	w.wantHistory()
	w.want(shopSettings, uidField, "absent")
	w.want(inRelease("v1", "ConfigMap", "shop-pre-delete"), "data.revision", 2)
	w.want(shopVolume, "metadata.deletionTimestamp", nil)
	if got, want := fmt.Sprint(status.Kept), fmt.Sprintf("[ConfigMap %s/policy PersistentVolumeClaim %[1]s/shop]", w.namespace); got != want {
		t.Errorf("kept %s, want %s", got, want)
	}
}

func TestAPreservedReleaseStaysAndIsTakenUpAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.deliver("a", appsapi.ReasonReady, w.shop("{}", "{}"), func(spec *appsapi.DescriptionSpec) { spec.PreserveOnDeletion = true })
	uid := w.field(shopSettings, uidField)
	w.set("a", remove)
	w.await("a", appsapi.ReasonRemoved, "kept Release")
	w.deliver("b", appsapi.ReasonReady, w.shop("{}", "{}"))
	w.want(shopSettings, uidField, uid)
	w.wantHistory("deployed")
	w.deliver("b", appsapi.ReasonRemoved, remove)
	w.want(shopSettings, uidField, "absent")
}

func TestAReleaseIsRemovedWithoutItsInventory(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.deliver("a", appsapi.ReasonReady, w.shop("{}", "{}"))
	w.stop()
	w.check(w.admin.client.core.Secrets(plan.SystemNamespace).Delete(t.Context(), inventoryName(w.subscription("a").String()), metav1.DeleteOptions{}))
	w.set("a", remove)
	w.start()
	w.await("a", appsapi.ReasonRemoved)
	w.wantHistory()
	w.want(shopSettings, uidField, "absent")
}

func TestACrashAtAnyWriteIsRecoveredFrom(t *testing.T) {
	t.Parallel()
	for crashAt, crashed := 1, true; crashed; crashAt++ {
		w := newWorld(t)
		steps := []struct {
			reason string
			edit   edit
		}{
			{appsapi.ReasonReady, w.shop("{password: random}", "{}")},
			{appsapi.ReasonReady, w.shop("{settings: {mode: b}}", "{}")},
			{appsapi.ReasonRemoved, remove},
		}
		writes, crash := 0, make(chan struct{})
		w.setInterceptor(func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			w.mu.Lock()
			writes++
			n := writes
			w.mu.Unlock()
			if n == crashAt {
				close(crash)
			}
			if n >= crashAt {
				return nil, errors.New("the process is gone")
			}
			return send()
		})
		crashed = false
		for i, step := range steps {
			w.set("a", step.edit)
			testenv.Eventually(t, func() error {
				select {
				case <-crash:
					crash, crashed = nil, true
					w.stop()
					w.setInterceptor(nil)
					w.start()
				default:
				}
				_, err := w.reported("a", step.reason)
				return err
			})
			w.want(shopSettings, "data.mode", []string{"plain", "b", "absent"}[i])
		}
		w.want(shopSecret, uidField, "absent")
		w.wantHistory()
		w.stop()
	}
}

func TestAFailedUpgrade(t *testing.T) {
	t.Parallel()
	const invalid = "{settings: {mode: new}, extra: [{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {ports: [{port: 0}]}}]}"
	for name, c := range map[string]struct {
		values, spec, words, mode string
		history                   []string
	}{
		"in a template":           {"{fail: no way}", "{}", "no way", "plain", []string{"deployed"}},
		"in the schema":           {"{replicas: -1}", "{}", "minimum", "plain", []string{"deployed"}},
		"for an unknown kind":     {"{extra: [{apiVersion: x.io/v1, kind: X, metadata: {name: x}}]}", "{}", "no matches for kind", "plain", []string{"deployed"}},
		"for a stranger's object": {"{extra: [{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}}]}", "{}", "theirs already exists", "plain", []string{"deployed"}},
		"in the member":           {invalid, "{}", "attempt 1 of 3", "new", []string{"deployed", "failed"}},
		"atomically":              {invalid, "{upgradeAtomic: true}", "rolled back", "plain", []string{"superseded", "failed", "deployed"}},
		"waiting":                 {"{replicas: 1}", "{upgradeAtomic: true, timeoutSeconds: 3}", "not ready", "plain", []string{"superseded", "failed", "deployed"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.create(inRelease("v1", "ConfigMap", "theirs"))
			w.deliver("a", appsapi.ReasonReady, w.shop("{}", "{}"))
			w.set("a", w.shop(c.values, c.spec))
			w.await("a", appsapi.ReasonDeliveryFailed, c.words)
			w.wantHistory(c.history...)
			w.want(shopSettings, "data.mode", c.mode)
			w.want(shopWorkload, uidField, "absent")
			if c.mode == "plain" {
				w.wantSettled("a")
				w.patch(shopSettings, `{"data": {"mode": "drifted"}}`)
				w.wantSoon(shopSettings, "data.mode", "plain")
			}
			w.deliver("a", appsapi.ReasonReady, w.shop("{settings: {mode: cured}}", c.spec))
			w.want(shopSettings, "data.mode", "cured")
		})
	}
}

func TestAnAtomicInstallationIsUndone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.set("a", w.shop("{replicas: 1}", "{atomic: true, timeoutSeconds: 3}"))
	w.await("a", appsapi.ReasonDeliveryFailed, "has been uninstalled", "attempt 1 of 3")
	w.wantHistory()
	w.want(shopWorkload, uidField, "absent")
}

func TestAFixDoesNotWaitForTheTimeout(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.set("a", w.shop("{replicas: 1, hooks: true}", "{wait: true, timeoutSeconds: 3600}"))
	w.await("a", appsapi.ReasonProgressing, "waits for its objects to be ready")
	w.deliver("a", appsapi.ReasonReady, w.shop("{hooks: true}", "{wait: true, timeoutSeconds: 3600}"))
	w.wantHistory("failed", "deployed")
	w.want(shopWorkload, uidField, "absent")
	w.want(inRelease("v1", "ConfigMap", "shop-post-upgrade"), uidField, "absent") // it was never installed

	w.set("a", w.shop("{replicas: 1}", "{wait: true, timeoutSeconds: 3600}"))
	w.await("a", appsapi.ReasonProgressing, "waits for its objects to be ready")
	w.deliver("a", appsapi.ReasonRemoved, remove)
	w.want(shopWorkload, uidField, "absent")
}

func TestSubscriptionsShareARelease(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.deliver("a", appsapi.ReasonReady, w.shop("{password: random}", "{}"))
	uid := w.field(shopSettings, uidField)
	w.deliver("b", appsapi.ReasonReady, w.shop("{password: random}", "{}"))
	w.set("c", w.shop("{settings: {mode: c}}", "{}"))
	w.await("c", appsapi.ReasonDeliveryFailed, plan.ReasonClash, w.subscription("a").String())
	w.wantSettled("a", "b", "c")

	w.deliver("a", appsapi.ReasonRemoved, remove)
	w.wantSoon(shopSettings, ownerField, w.subscription("b"))
	w.wantHistory("deployed")
	w.deliver("b", appsapi.ReasonRemoved, remove)
	w.await("c", appsapi.ReasonReady)
	w.wantHistory("superseded", "deployed")
	w.want(shopSettings, uidField, uid)
	w.want(shopSecret, uidField, "absent")
	w.deliver("c", appsapi.ReasonRemoved, remove)
	w.wantHistory()
}

func TestAnObjectMovesIntoAChartAndOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.deliver("a", appsapi.ReasonReady, w.feed(shopSettings))
	uid := w.field(shopSettings, uidField)
	w.deliver("a", appsapi.ReasonReady, w.shop("{}", "{}"))
	w.want(shopSettings, "data.mode", "plain")
	w.deliver("a", appsapi.ReasonReady, w.feed(shopSettings))
	w.wantHistory()
	w.want(shopSettings, uidField, uid)
	w.want(shopSettings, "data.mode", nil)
}

func TestReleasesAndTheHelmProgram(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	folder := charts.Folder(t, charts.ShopFiles(t, "0.9.0"))
	w.helm("install", "shop", folder, "--skip-crds", "--set", "password=random,settings.theirs=x")
	password := w.field(shopSecret, "data.password")
	w.set("a", w.shop("{password: random}", "{}"))
	w.await("a", appsapi.ReasonDeliveryFailed, plan.ReasonNotOwned, "adopt: true")
	w.deliver("a", appsapi.ReasonRemoved, remove)
	w.want(shopSettings, ownerField, nil)
	w.wantHistory("deployed")

	w.deliver("b", appsapi.ReasonReady, w.shop("{password: random}", "{}"), func(spec *appsapi.DescriptionSpec) { spec.Adopt = true })
	w.wantHistory("superseded", "deployed")
	w.want(shopSettings, "data.theirs", nil)
	w.want(shopSecret, "data.password", password)

	w.helm("upgrade", "shop", folder, "--force-conflicts", "--set", "password=lookup,settings.byHand=x")
	w.wantHistory("superseded", "superseded", "superseded", "deployed")
	w.await("b", appsapi.ReasonReady, `"lastDrift"`)
	w.want(shopSettings, "data.byHand", nil)
	w.want(shopSettings, "data.version", "1.0.0")

	w.helm("uninstall", "shop")
	w.wantHistory("deployed")
	w.await("b", appsapi.ReasonReady)
	w.want(shopSettings, "data.version", "1.0.0")
}

func TestAKeptHistoryNeedsReplace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.helm("install", "shop", charts.Folder(t, charts.ShopFiles(t, "0.9.0")), "--skip-crds")
	w.helm("uninstall", "shop", "--keep-history")
	w.set("a", w.shop("{}", "{}"))
	w.await("a", appsapi.ReasonDeliveryFailed, "replace: true")
	w.deliver("a", appsapi.ReasonReady, w.shop("{}", "{replace: true}"))
	w.wantHistory("superseded", "deployed")
}

func TestReleaseOptions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.set("a", w.shop("{}", "{targetNamespace: NS-absent, createNamespace: false}"))
	w.await("a", appsapi.ReasonDeliveryFailed, "createNamespace: true")
	w.deliver("a", appsapi.ReasonReady, w.shop("{}", "{targetNamespace: NS-absent}"))

	w.deliver("a", appsapi.ReasonReady, w.shop("{hooks: true}", "{disableHooks: true}"))
	w.want(strings.Replace(shopSettings, "NS", "NS-absent", 1), uidField, "absent")
	w.want(inRelease("v1", "ConfigMap", "shop-pre-install"), uidField, "absent")

	w.patch(shopSettings, `{"data": {"theirs": "x"}}`)
	w.deliver("a", appsapi.ReasonReady, w.shop("{settings: {mode: a}}", "{}"))
	w.want(shopSettings, "data.theirs", "x")
	w.deliver("a", appsapi.ReasonReady, w.shop("{settings: {mode: b}}", "{force: true}"))
	w.want(shopSettings, "data.theirs", nil)
	w.wantSettled("a")
}

func TestAChartsDefinitions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const definition = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: baskets.shop.example.com}}"
	basket := inRelease("shop.example.com/v1", "Basket", "mine")
	w.set("a", w.shop("{}", "{}", basket))
	w.await("a", appsapi.ReasonDeliveryFailed, plan.ReasonUnknownKind)
	w.deliver("a", appsapi.ReasonReady, w.shop("{settings: {mode: a}}", "{skipCRDs: false}", basket))

	const path = "spec.names.plural"
	w.patch(definition, `[{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/description", "value": "old"}]`)
	w.deliver("a", appsapi.ReasonReady, w.shop("{settings: {mode: b}}", "{skipCRDs: false}", basket))
	if versions := w.field(definition, "spec.versions"); !strings.Contains(versions, "old") {
		t.Errorf("the definition was replaced unasked: %s", versions)
	}
	w.deliver("a", appsapi.ReasonReady, w.shop("{settings: {mode: c}}", "{skipCRDs: false, replaceCRDs: true}", basket))
	if versions := w.field(definition, "spec.versions"); strings.Contains(versions, "old") {
		t.Errorf("the definition was not replaced: %s", versions)
	}
	w.deliver("a", appsapi.ReasonRemoved, remove)
	w.want(definition, path, "baskets")

	// A release whose kind is gone can still be upgraded and removed.
	w.deliver("b", appsapi.ReasonReady, w.shop("{extra: ["+basket+"]}", "{}"))
	w.delete(definition)
	w.wantSoon(definition, path, "absent")
	w.deliver("b", appsapi.ReasonReady, w.shop("{}", "{}"))
	w.deliver("b", appsapi.ReasonRemoved, remove)
}
