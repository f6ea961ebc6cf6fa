package kube

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/atoll-fleet/atoll/internal/crds"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

// InstallCRDs applies Atoll's CustomResourceDefinitions and waits until discovery lists them. It may be called again.
func InstallCRDs(tb testing.TB, s *APIServer) {
	tb.Helper()
	all, err := crds.All()
	if err != nil {
		tb.Fatal(err)
	}
	definitions := dynamic.NewForConfigOrDie(s.Config).Resource(
		schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	for _, crd := range all {
		if _, err := definitions.Apply(tb.Context(), crd.GetName(), crd, metav1.ApplyOptions{FieldManager: "testenv", Force: true}); err != nil {
			tb.Fatalf("install %s: %v", crd.GetName(), err)
		}
	}
	served := discovery.NewDiscoveryClientForConfigOrDie(s.Config)
	testenv.Eventually(tb, func() error {
		_, lists, err := served.ServerGroupsAndResources()
		if err != nil {
			return err
		}
		var names []string
		for _, list := range lists {
			group := schema.FromAPIVersionAndKind(list.GroupVersion, "").Group
			for _, resource := range list.APIResources {
				names = append(names, resource.Name+"."+group)
			}
		}
		for _, crd := range all {
			if !slices.Contains(names, crd.GetName()) {
				return fmt.Errorf("%s is not served", crd.GetName())
			}
		}
		return nil
	})
}
