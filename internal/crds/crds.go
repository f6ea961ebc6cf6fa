// Package crds carries Atoll's CustomResourceDefinitions, which are generated from the API types.
package crds

import (
	"embed"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object crd paths=../../api/... output:crd:dir=.

//go:embed *.yaml
var files embed.FS

// All returns the definitions, sorted by group and plural.
func All() ([]*unstructured.Unstructured, error) {
	entries, err := files.ReadDir(".")
	if err != nil {
		return nil, err
	}
	var all []*unstructured.Unstructured
	for _, entry := range entries {
		text, err := files.ReadFile(entry.Name())
		if err != nil {
			return nil, err
		}
		crd := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(text, crd); err != nil {
			return nil, fmt.Errorf("read %s: %w", entry.Name(), err)
		}
		all = append(all, crd)
	}
	return all, nil
}

// IsAtolls tells Atoll's definitions from Clusternet's, which have the same names, however they were installed.
func IsAtolls(crd *unstructured.Unstructured) bool {
	categories, _, _ := unstructured.NestedStringSlice(crd.Object, "spec", "names", "categories")
	return slices.Contains(categories, "atoll")
}
