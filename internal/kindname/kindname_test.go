package kindname

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/crds"
)

func TestResolve(t *testing.T) {
	var among []appsapi.ObjectRef
	for text := range strings.FieldsSeq(`Deployment.apps Deployment.apps Service Service.serving.knative.dev Endpoints Ingress.networking.k8s.io
		NetworkPolicy.networking.k8s.io Gateway.networking.istio.io Gateway.gateway.networking.k8s.io Prometheus.monitoring.coreos.com`) {
		kind := schema.ParseGroupKind(text)
		among = append(among, appsapi.ObjectRef{Group: kind.Group, Kind: kind.Kind})
	}
	tests := map[string]string{
		"deploy Deployment deployments deployments.apps deployment.v1.apps DEPLOY.apps": "Deployment.apps",
		"svc service services.v1":                          "Service",
		"service.serving.knative.dev services.serving":     "Service.serving.knative.dev",
		"endpoints ep":                                     "Endpoints",
		"ing ingresses ingress.networking":                 "Ingress.networking.k8s.io",
		"netpol networkpolicies":                           "NetworkPolicy.networking.k8s.io",
		"prometheus prometheuses":                          "Prometheus.monitoring.coreos.com",
		"gateways":                                         "Gateway.gateway.networking.k8s.io Gateway.networking.istio.io",
		"dep deploy.app deploy.batch deploy.v1 pods sub .": "",
	}
	for words, want := range tests {
		for word := range strings.FieldsSeq(words) {
			var got []string
			for _, kind := range Resolve(word, among) {
				got = append(got, kind.String())
			}
			if diff := cmp.Diff(want, strings.Join(got, " ")); diff != "" {
				t.Errorf("%s (-want +got):\n%s", word, diff)
			}
		}
	}
}

func TestOwnKindsAgreeWithTheirDefinitions(t *testing.T) {
	definitions, err := crds.All()
	if err != nil || len(definitions) != len(Atoll) {
		t.Fatalf("%d definitions for %d kinds: %v", len(definitions), len(Atoll), err)
	}
	for _, crd := range definitions {
		kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		scope, _, _ := unstructured.NestedString(crd.Object, "spec", "scope")
		words, _, _ := unstructured.NestedStringSlice(crd.Object, "spec", "names", "shortNames")
		for _, word := range append(words, kind, crd.GetName()) {
			got, found := Own(word)
			if !found || got.Plural()+"."+got.Group != crd.GetName() || got.Namespaced != (scope == "Namespaced") {
				t.Errorf("%s gives %+v, want %s, %s", word, got, crd.GetName(), scope)
			}
		}
	}
	if got, found := Own("subscriptions.operators.coreos.com"); found {
		t.Errorf("another group's Subscription was taken for %v", got)
	}
}
