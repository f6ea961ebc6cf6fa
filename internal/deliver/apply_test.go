package deliver

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
)

const (
	ready       = appsapi.ReasonReady
	progressing = appsapi.ReasonProgressing
	failed      = appsapi.ReasonDeliveryFailed
	removed     = appsapi.ReasonRemoved
)

func TestOnlyWhatChangesIsWritten(t *testing.T) {
	w := newWorld(t)
	w.deliver("app", ready, w.feed(configMap("a", "1"), configMap("b", "1")))
	w.want(configMap("a", ""), ownerField, w.subscription("app"))
	w.want(configMap("a", ""), "metadata.labels."+plan.LabelManagedBy, "atoll")
	w.wantSettled("app")

	w.deliver("app", ready, w.feed(configMap("a", "1"), configMap("b", "2")))
	w.wantWrites("PUT inventory", "PATCH configmaps/b", "PUT inventory")
	w.deliver("app", ready, w.feed(configMap("b", "2")))
	w.wantWrites("DELETE configmaps/a", "PUT inventory")

	w.stop()
	before := w.hub.statusWrites
	w.start()
	w.deliver("app", removed, remove)
	w.wantWrites("DELETE configmaps/b", "DELETE inventory")
	w.wantSettled("app")
	if got := w.hub.statusWrites - before; got != 3 {
		t.Errorf("%d status writes for 3 generations", got)
	}
	if len(w.member.watchers) != 0 {
		t.Errorf("still watching %v", w.member.watchers)
	}
}

func TestOrder(t *testing.T) {
	w := newWorld(t)
	crd := annotated(definition("Namespaced"), appsapi.AnnotationPrune, "true")
	objectWrites := func() []string {
		return slices.DeleteFunc(w.takeWrites(), func(write string) bool {
			return strings.HasPrefix(write, "POST") || strings.HasSuffix(write, "inventory")
		})
	}
	w.set("app", w.feed(webhooks, widget, deployment("web", "web:1", 1), configMap("a", "1"), crd))
	w.await("app", progressing, `"readyObjects":4`)
	paths := []string{
		"customresourcedefinitions/widgets." + w.namespace + ".example.com", "configmaps/a", "deployments/web", "widgets/one",
		"validatingwebhookconfigurations/" + w.namespace,
	}
	var applies, deletes []string
	for i := range paths {
		applies, deletes = append(applies, "PATCH "+paths[i]), append(deletes, "DELETE "+paths[len(paths)-1-i])
	}
	if diff := cmp.Diff(applies, slices.Compact(objectWrites())); diff != "" {
		t.Errorf("applies (-want +got):\n%s", diff)
	}

	w.patch(widget, `{"metadata":{"finalizers":["example.com/cleanup"]}}`)
	w.set("app", remove)
	w.await("app", appsapi.ReasonRemoving, "finalizer example.com/cleanup", "stays until Widget")
	w.want(deployment("web", "", 0), "spec.replicas", 1)
	w.patch(widget, `{"metadata":{"finalizers":null}}`)
	w.await("app", removed)
	if diff := cmp.Diff(deletes, slices.Compact(objectWrites())); diff != "" {
		t.Errorf("deletes (-want +got):\n%s", diff)
	}
}

func TestCustomKindsGetTheirScope(t *testing.T) {
	for scope, test := range map[string]struct{ object, want string }{
		"Namespaced": {with(widget, ", namespace: NS", ""), "default"},
		"Cluster":    {widget, "<nil>"},
	} {
		t.Run(scope, func(t *testing.T) {
			w := newWorld(t)
			w.set("app", w.feed(test.object))
			w.await("app", failed, plan.ReasonUnknownKind)
			w.deliver("definition", ready, w.feed(definition(scope)))
			w.await("app", ready)
			w.want(test.object, "metadata.namespace", test.want)
			w.wantSettled("app")
			w.deliver("app", ready, w.feed())
			w.want(test.object, uidField, "absent")
		})
	}
}

func TestDefinitionDisappears(t *testing.T) {
	w := newWorld(t)
	w.create(definition("Namespaced"))
	w.deliver("app", ready, w.feed(widget))
	w.delete(definition("Namespaced"))
	w.await("app", failed, plan.ReasonUnknownKind)
	w.wantSoon(definition("Cluster"), uidField, "absent")
	w.create(definition("Namespaced"))
	w.await("app", ready)
	w.want(widget, "spec.colour", "red")
	w.delete(definition("Namespaced"))
	w.await("app", failed, plan.ReasonUnknownKind)
	w.deliver("app", removed, remove)
}

func TestOneFailureHoldsBackNothingElse(t *testing.T) {
	w := newWorld(t)
	stuck := make(chan struct{})
	w.setInterceptor(func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.HasSuffix(request.URL.Path, "/stuck") {
			close(stuck)
			<-request.Context().Done()
		}
		return send()
	})
	w.set("slow", w.feed(configMap("stuck", "1")))
	<-stuck
	elsewhere := with(configMap("a", "1"), "NS", "NS-missing")
	secret := `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: NS}, stringData: {pin: 987654321}}`
	status := w.deliver("app", failed, w.feed(configMap("Bad_Name", "1"), secret, elsewhere, deployment("web", "web:1", 2)))
	w.want(elsewhere, "data.key", 1)
	var got []string
	for _, object := range status.Unready {
		got = append(got, object.Name+" "+object.Reason)
	}
	if diff := cmp.Diff([]string{"Bad_Name Rejected", "s Rejected", "web InProgress"}, got); diff != "" {
		t.Errorf("unready (-want +got):\n%s", diff)
	}
	if encoded, _ := json.Marshal(status); strings.Contains(string(encoded), "987654321") {
		t.Errorf("the status quotes the Secret: %s", encoded)
	}
}

func TestHealthFollowsStatusWithoutWrites(t *testing.T) {
	w := newWorld(t)
	web := deployment("web", "web:1", 2)
	w.deliver("app", progressing, w.feed(web))
	w.takeWrites()
	w.patch(web, `{"status":{"observedGeneration":1,"conditions":[{"type":"Progressing","status":"False","reason":"ProgressDeadlineExceeded"}]}}`, "status")
	w.await("app", appsapi.ReasonUnhealthy)
	w.patch(web, `{"status":{"replicas":2,"updatedReplicas":2,"readyReplicas":2,"availableReplicas":2,
		"conditions":[{"type":"Available","status":"True"},{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}}`, "status")
	w.await("app", ready, `"replicas":2,"readyReplicas":2`)
	w.wantWrites()
	if status := w.deliver("app", "", w.feed(deployment("web", "web:2", 2))); status.ReadyObjects != 0 {
		t.Errorf("the new image was reported with the old one's health: %+v", status)
	}
}

func TestImmutableFields(t *testing.T) {
	for name, test := range map[string]struct{ before, after, invalid string }{
		"selector":    {deployment("web", "web:1", 1), with(deployment("web", "web:1", 1), "app: web", "app: other"), with(deployment("web", "web:1", 1), "matchLabels: {app: web}", "matchLabels: {app: typo}")},
		"custom rule": {widget, with(widget, "red", "blue"), with(widget, "shards: 1", "shards: 99")},
		"Job":         {expiringJob("job:1"), expiringJob("job:2"), with(expiringJob("job:2"), "Never", "Always")},
		"ConfigMap": {
			with(configMap("a", "1"), " data:", " immutable: true, data:"), with(configMap("a", "2"), " data:", " immutable: true, data:"),
			with(configMap("a", "2"), "data: {key", "immutable: true, data: {k/y"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if test.before == widget {
				w.create(definition("Namespaced"))
				w.resource(widget)
			}
			w.deliver("app", "", w.feed(test.before))
			uid := w.field(test.before, uidField)
			w.set("app", w.feed(test.after))
			w.await("app", failed, plan.ReasonImmutable, appsapi.AnnotationRecreate)
			w.set("app", w.feed(annotated(test.invalid, appsapi.AnnotationRecreate, "true")))
			w.await("app", failed, plan.ReasonRejected)
			w.want(test.before, uidField, uid)
			w.deliver("app", "", w.feed(annotated(test.after, appsapi.AnnotationRecreate, "true")))
			if got := w.field(test.before, uidField); got == uid || got == "absent" {
				t.Errorf("not recreated: UID %s, was %s", got, uid)
			}
			w.wantSettled("app")
		})
	}
}

func TestARefusedUpdateStillCountsWhatRuns(t *testing.T) {
	w := newWorld(t)
	w.deliver("app", "", w.feed(deployment("web", "web:1", 4)))
	w.set("app", w.feed(with(deployment("web", "web:1", 9), "app: web", "app: other")))
	if status := w.await("app", failed, plan.ReasonImmutable); status.Replicas != 4 {
		t.Errorf("%d replicas are reported, want the 4 that run", status.Replicas)
	}
}

func TestSuspensionStopsAllWrites(t *testing.T) {
	w := newWorld(t)
	w.deliver("app", ready, w.feed(configMap("a", "1"), configMap("b", "1")))
	w.takeWrites()
	w.deliver("app", appsapi.ReasonSuspended, w.feed(configMap("a", "2")), func(spec *appsapi.DescriptionSpec) { spec.Suspend = true })
	w.delete(configMap("a", ""))
	w.deliver("app", appsapi.ReasonSuspended, remove)
	w.wantWrites()
	w.deliver("app", ready, func(spec *appsapi.DescriptionSpec) { spec.Suspend, spec.Remove = false, false })
	w.want(configMap("a", ""), "data.key", 2)
	w.want(configMap("b", ""), uidField, "absent")
}

// before runs act once, just ahead of the first request with the given method to an object.
func (w *world) before(method, name string, act func()) {
	var once sync.Once
	w.setInterceptor(func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if request.Method == method && strings.HasSuffix(request.URL.Path, "/"+name) {
			once.Do(act)
		}
		return send()
	})
}
