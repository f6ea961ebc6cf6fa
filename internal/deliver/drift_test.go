package deliver

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

func TestDriftIsUndone(t *testing.T) {
	config, web := configMap("a", "1"), deployment("web", "web:1", 2)
	secret := `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: NS}, stringData: {pin: "1"}}`
	for name, test := range map[string]struct{ object, patch, field string }{
		"changed value":      {config, `{"data":{"key":"2"}}`, "data.key"},
		"removed field":      {config, `{"data":null}`, "data.key"},
		"removed label":      {config, `{"metadata":{"labels":null}}`, "metadata.labels"},
		"removed annotation": {config, `{"metadata":{"annotations":null}}`, ownerField},
		"wiped field record": {config, `{"metadata":{"managedFields":[{}]},"data":{"key":"2"}}`, "data.key"},
		"stringData":         {secret, `{"data":{"pin":"Mg=="}}`, "data.pin"},
		"image":              {web, `[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"other"}]`, "spec.template"},
		"replicas":           {web, `{"spec":{"replicas":9}}`, "spec.replicas"},
		"deletion":           {config, "", "data.key"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deliver("app", "", w.feed(test.object))
			want := w.field(test.object, test.field)
			if test.patch == "" {
				w.delete(test.object)
			} else {
				w.patch(test.object, test.patch)
			}
			w.await("app", "", "lastDrift")
			w.want(test.object, test.field, want)
			w.wantSettled("app")
		})
	}
}

func TestOthersFieldsAreLeftAlone(t *testing.T) {
	role := `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}, rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}}`
	for name, test := range map[string]struct{ object, patch string }{
		"another key":      {configMap("a", "1"), `{"data":{"extra":"2"},"metadata":{"labels":{"extra":"2"}}}`},
		"aggregated rules": {role, `{"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["get"]}]}`},
		"injected bundle":  {webhooks, `[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":"Y2E="}]`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deliver("app", ready, w.feed(test.object))
			w.stop()
			w.patch(test.object, test.patch)
			w.start()
			w.wantSettled("app")
		})
	}
}

func TestAutoscaledReplicas(t *testing.T) {
	for name, test := range map[string]struct {
		support               []string
		object, scaler, field string
	}{
		"Deployment":  {nil, deployment("web", "web:1", 1), autoscaler("apps/v1", "Deployment", "web"), "spec.replicas"},
		"custom kind": {[]string{definition("Namespaced")}, widget, autoscaler("NS.example.com/v1", "Widget", "one"), "spec.shards"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deliver("support", ready, w.feed(test.support...))
			w.set("app", w.feed(test.object))
			w.await("app", "", `"replicas":1`)
			w.create(test.scaler)
			w.takeWrites()
			w.patch(test.object, `{"spec":{"replicas":7}}`, "scale")
			w.await("app", "", `"replicas":7`)
			w.wantWrites()
			w.wantSettled("app")
			for _, version := range []string{annotated(test.object, "version", "2"), with(test.object, "replicas: 1,", "", "shards: 1,", ""), test.object} {
				w.deliver("app", "", w.feed(version))
				w.want(test.object, test.field, 7)
			}
			w.delete(test.scaler)
			w.wantSoon(test.object, test.field, 1)
		})
	}
}

func TestIgnoredFields(t *testing.T) {
	w := newWorld(t)
	web := deployment("web", "web:1", 2)
	w.deliver("app", progressing, w.feed(web), func(spec *appsapi.DescriptionSpec) {
		spec.IgnoreFields = []string{"/spec/replicas", "/spec/template/spec/containers/0/image", "/no/such/field"}
	})
	w.want(web, "spec.replicas", 2)
	w.takeWrites()
	w.patch(web, `[{"op":"replace","path":"/spec/replicas","value":5},
		{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"web:pinned"},
		{"op":"add","path":"/spec/template/spec/containers/0","value":{"name":"proxy","image":"proxy:1"}}]`)
	w.await("app", progressing, `"replicas":5`)
	w.wantWrites()
	w.wantSettled("app")

	pods := w.field(web, "spec.template")
	w.deliver("app", progressing, w.feed(annotated(deployment("web", "web:2", 3), "version", "2")))
	w.want(web, "metadata.annotations.version", 2)
	w.want(web, "spec.template", pods)
	w.want(web, "spec.replicas", 5)

	w.deliver("app", progressing, func(spec *appsapi.DescriptionSpec) { spec.IgnoreFields = nil })
	w.want(web, "spec.template", with(pods, "web:pinned", "web:2"))
	w.want(web, "spec.replicas", 3)
}

func TestExpiredJobDoesNotRunAgain(t *testing.T) {
	w := newWorld(t)
	job := expiringJob("job:1")
	w.deliver("app", progressing, w.feed(job))
	w.deliver("sharer", progressing, w.feed(job))
	w.delete(job)
	w.await("app", ready)
	w.await("sharer", ready)
	w.wantSettled("app", "sharer")
	w.deliver("app", removed, remove)
	w.deliver("sharer", ready)
	w.want(job, uidField, "absent")

	w.deliver("sharer", progressing, w.feed(expiringJob("job:2")))
	w.patch(job, `{"status":{"startTime":"2026-01-01T00:00:00Z","conditions":[{"type":"FailureTarget","status":"True"},{"type":"Failed","status":"True"}]}}`, "status")
	w.delete(job)
	w.await("sharer", appsapi.ReasonUnhealthy, "expired")
	w.wantSettled("sharer")
	w.await("sharer", appsapi.ReasonUnhealthy, "expired")
}

func TestFightIsSlowedDown(t *testing.T) {
	w := newWorld(t)
	config := configMap("a", "1")
	w.deliver("app", ready, w.feed(config))
	testenv.Eventually(t, func() error {
		w.patch(config, `{"data":{"key":"2"}}`)
		if status := w.deliver("app", ""); len(status.Unready) == 0 || status.Unready[0].Reason != plan.ReasonContested {
			return errors.New("not contested")
		}
		return nil
	})
	w.await("app", ready)
	w.want(config, "data.key", 1)
}

func TestMutatingWebhookIsNoDrift(t *testing.T) {
	w := newWorld(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: ptr.To(admissionv1.PatchTypeJSONPatch),
			Patch: []byte(`[{"op":"add","path":"/spec/replicas","value":3},{"op":"add","path":"/spec/template/spec/containers/0/image","value":"mirror/web"}]`),
		}
		if err := json.NewEncoder(reply).Encode(review); err != nil {
			t.Error(err)
		}
	}))
	defer server.Close()
	configuration := `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: NS},
  webhooks: [{name: mirror.example.com, sideEffects: None, admissionReviewVersions: [v1],
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}},
    rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]}]}`
	bundle := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	hooks, object := w.resource(configuration)
	object.Object["webhooks"].([]any)[0].(map[string]any)["clientConfig"] = map[string]any{"url": server.URL, "caBundle": bundle}
	_, err := hooks.Create(t.Context(), object, metav1.CreateOptions{})
	w.check(err)
	web := deployment("web", "web:1", 1)
	testenv.Eventually(t, func() error {
		deployments, object := w.resource(web)
		admitted, err := deployments.Create(t.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil || *plan.ReplicasOf(admitted.Object, "/spec/replicas") != 3 {
			return fmt.Errorf("the webhook is not called yet: %w", err)
		}
		return nil
	})
	w.deliver("app", progressing, w.feed(web))
	w.want(web, "spec.replicas", 3)
	w.wantSettled("app")
}
