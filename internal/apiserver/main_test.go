package apiserver_test

import (
	"fmt"
	"os"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
)

var (
	stopShared  = func() error { return nil }
	startShared = sync.OnceValues(func() (*embedded.Server, error) {
		s, err := embedded.Run(apiserver.Config{})
		if err == nil {
			stopShared = s.Stop
		}
		return s, err
	})
)

func TestMain(m *testing.M) {
	code := m.Run()
	if err := stopShared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// shared returns the package's server, which has a member's kinds, and a new namespace on it.
func shared(t *testing.T) (*embedded.Server, string) {
	t.Helper()
	s := must(startShared())(t)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	return s, must(s.Client.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{}))(t).Name
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		check(tb, err)
		return value
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func podSpec() corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app:1"}, {Name: "proxy", Image: "proxy:1"}}}
}

func deployment(name string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: podSpec()},
	}}
}

// defineWidgets adds the kind Widget to the group, and returns once it is served.
func defineWidgets(tb testing.TB, config *rest.Config, group string) schema.GroupVersionResource {
	tb.Helper()
	crd := &extensionsv1.CustomResourceDefinition{ObjectMeta: named("widgets." + group), Spec: extensionsv1.CustomResourceDefinitionSpec{
		Group: group, Scope: extensionsv1.NamespaceScoped,
		Names: extensionsv1.CustomResourceDefinitionNames{Plural: "widgets", Kind: "Widget"},
		Versions: []extensionsv1.CustomResourceDefinitionVersion{{
			Name: "v1", Served: true, Storage: true,
			Schema: &extensionsv1.CustomResourceValidation{OpenAPIV3Schema: &extensionsv1.JSONSchemaProps{
				Type: "object", Properties: map[string]extensionsv1.JSONSchemaProps{"size": {Type: "integer", Description: "How large it is."}},
			}},
			AdditionalPrinterColumns: []extensionsv1.CustomResourceColumnDefinition{{Name: "Size", Type: "integer", JSONPath: ".size"}},
		}},
	}}
	must(extensionsclient.NewForConfigOrDie(config).ApiextensionsV1().CustomResourceDefinitions().Create(tb.Context(), crd, metav1.CreateOptions{}))(tb)
	widgets := schema.GroupVersionResource{Group: group, Version: "v1", Resource: "widgets"}
	testenv.Eventually(tb, func() error {
		_, err := dynamic.NewForConfigOrDie(config).Resource(widgets).List(tb.Context(), metav1.ListOptions{})
		return err
	})
	return widgets
}
