package apiserver_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	extensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/openapi3"
	"k8s.io/kube-openapi/pkg/util/proto"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
)

func TestVersionSuitsCharts(t *testing.T) {
	s, _ := shared(t)
	info := must(s.Client.Discovery().ServerVersion())(t)
	v := must(version.ParseSemantic(info.GitVersion))(t)
	if v.Major() != 1 || fmt.Sprint(v.Minor()) != info.Minor || v.PreRelease() != "" {
		t.Errorf("the version is %+v", *info)
	}
}

func TestDiscoveryAndOpenAPIFollowCustomResources(t *testing.T) {
	s, namespace := shared(t)
	group := namespace + ".example.com"
	expect := func(want bool) {
		t.Helper()
		testenv.Eventually(t, func() error {
			found := map[string]bool{}
			client := discovery.NewDiscoveryClientForConfigOrDie(s.Config)
			for _, client.UseLegacyDiscovery = range []bool{false, true} {
				_, lists, err := client.ServerGroupsAndResources()
				if err != nil {
					return err
				}
				found[fmt.Sprint("plain discovery: ", client.UseLegacyDiscovery)] = slices.ContainsFunc(lists, func(l *metav1.APIResourceList) bool {
					return l.GroupVersion == group+"/v1"
				})
			}
			_, found["OpenAPI v3"] = must(client.OpenAPIV3().Paths())(t)["apis/"+group+"/v1"]
			models := must(proto.NewOpenAPIData(must(client.OpenAPISchema())(t)))(t)
			found["OpenAPI v2"] = models.LookupModel("com.example."+namespace+".v1.Widget") != nil
			for where, got := range found {
				if got != want {
					return fmt.Errorf("%s: found is %v", where, got)
				}
			}
			return nil
		})
	}
	widgets := defineWidgets(t, s.Config, group)
	expect(true)
	document := must(openapi3.NewRoot(s.Client.Discovery().OpenAPIV3()).GVSpec(widgets.GroupVersion()))(t)
	if size := document.Components.Schemas["com.example."+namespace+".v1.Widget"].Properties["size"]; size.Description != "How large it is." {
		t.Errorf("size is described as %q", size.Description)
	}
	check(t, extensionsclient.NewForConfigOrDie(s.Config).ApiextensionsV1().CustomResourceDefinitions().Delete(t.Context(), "widgets."+group, metav1.DeleteOptions{}))
	expect(false)
}

// Gauge is a kind that client-go does not know, and its own storage.
type Gauge struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Reading           Reading `json:"reading"`
}

type Reading struct {
	Value int64 `json:"value"`
}

func (g Gauge) DeepCopyObject() runtime.Object { return &g }
func (g Gauge) New() runtime.Object            { return &g }
func (Gauge) Destroy()                         {}
func (Gauge) NamespaceScoped() bool            { return false }
func (Gauge) GetSingularName() string          { return "gauge" }

func (g Gauge) Get(context.Context, string, *metav1.GetOptions) (runtime.Object, error) {
	return &g, nil
}

func TestOpenAPIDescribesTypesFromOutsideKubernetes(t *testing.T) {
	gauge := &Gauge{TypeMeta: metav1.TypeMeta{APIVersion: "example.com/v1", Kind: "Gauge"}}
	s := embedded.Start(t, apiserver.Config{Resources: append(builtin.Hub(), apiserver.Resource{
		Object: gauge, Plural: "gauges", Storage: func(*apiserver.Env) rest.Storage { return gauge },
	})})
	const name = "com.github.atoll-fleet.atoll.internal.apiserver_test.Reading"
	if must(proto.NewOpenAPIData(must(s.Client.Discovery().OpenAPISchema())(t)))(t).LookupModel(name) == nil {
		t.Error("v2 lacks the type")
	}
	if must(openapi3.NewRoot(s.Client.Discovery().OpenAPIV3()).GVSpec(gauge.GroupVersionKind().GroupVersion()))(t).Components.Schemas[name] == nil {
		t.Error("v3 lacks the type")
	}
}

func TestOpenAPIDescribesBuiltInTypes(t *testing.T) {
	s, _ := shared(t)
	root := openapi3.NewRoot(s.Client.Discovery().OpenAPIV3())
	schemas := map[string]*spec.Schema{}
	for _, version := range must(root.GroupVersions())(t) {
		if components := must(root.GVSpec(version))(t).Components; components != nil {
			for name, schema := range components.Schemas {
				schemas[strings.TrimPrefix(name, "io.k8s.")] = schema
			}
		}
	}
	ports := schemas["api.core.v1.Container"].Properties["ports"]
	for _, c := range []struct{ got, want any }{
		{ports.Extensions["x-kubernetes-patch-merge-key"], "containerPort"},
		{ports.Extensions["x-kubernetes-list-map-keys"], "[containerPort protocol]"},
		{schemas["api.core.v1.ContainerPort"].Properties["protocol"].Default, "TCP"},
		{schemas["api.core.v1.PodSpec"].Properties["nodeSelector"].Extensions["x-kubernetes-map-type"], "atomic"},
		{schemas["api.core.v1.Volume"].Properties["emptyDir"].AllOf[0].Ref.String(), "#/components/schemas/io.k8s.api.core.v1.EmptyDirVolumeSource"},
		{schemas["api.core.v1.Secret"].Properties["data"].AdditionalProperties.Schema.Format, "byte"},
		{schemas["api.apps.v1.Deployment"].Extensions["x-kubernetes-group-version-kind"], "[map[group:apps kind:Deployment version:v1]]"},
		{len(schemas["apimachinery.pkg.util.intstr.IntOrString"].OneOf), "2"},
	} {
		if fmt.Sprint(c.got) != c.want {
			t.Errorf("got %v, want %v", c.got, c.want)
		}
	}
}
