// Package openapi gives an API server its knowledge of types: how to merge them, and the OpenAPI
// documents that describe them. It derives both from the Go types and client-go, and only when asked.
package openapi

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// clientTypes is client-go's schema for server-side apply, which it parses once for the process.
var clientTypes = sync.OnceValues(func() (managedfields.TypeConverter, *schema.Schema) {
	converter := applyconfigurations.NewTypeConverter(clientscheme.Scheme)
	sample, err := converter.ObjectToTyped(&corev1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}})
	if err != nil {
		panic(err) // client-go does not know its own type
	}
	return converter, sample.Schema()
})

// TypeConverter tracks the fields of built-in types for server-side apply.
type TypeConverter struct{}

// ObjectToTyped deduces the structure of types that are never stored, such as Scale: client-go has no schema for them.
func (TypeConverter) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	converter, types := clientTypes()
	name, err := clientscheme.Scheme.ToOpenAPIDefinitionName(obj.GetObjectKind().GroupVersionKind())
	if _, ok := types.FindNamedType(name); err != nil || !ok {
		converter = managedfields.NewDeducedTypeConverter()
	}
	return converter.ObjectToTyped(obj, options...)
}

// TypedToObject returns an unstructured object.
func (TypeConverter) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	return managedfields.NewDeducedTypeConverter().TypedToObject(value)
}
