// Package manifests is the one source of the objects that run a hub or an agent in a cluster.
// 'atoll install' applies them, and the Helm charts in deploy/ are generated from them.
package manifests

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/scheme"
)

// This is here so that 'go generate ./...' comes to it after the CRDs, which the charts include.
//go:generate go run ../../deploy/generate ../../deploy/charts

const (
	// Namespace holds the hub's pods and the agent's. In a member it holds the inventories too.
	Namespace = plan.SystemNamespace
	// DefaultImage stands in until one is named. No image is published.
	DefaultImage = "localhost/atoll:dev"
	// LabelInstalledAs holds the Component of an object, by which an upgrade finds what it no longer needs.
	LabelInstalledAs = "apps.clusternet.io/installed-as"
	// UserID runs the containers, and is the image's user.
	UserID = 65532
)

// Component is what can be installed. One cluster may have both.
type Component string

// The components.
const (
	ComponentHub   Component = "hub"
	ComponentAgent Component = "agent"
)

// Name is that of the component's Deployment and ServiceAccount.
func (c Component) Name() string { return "atoll-" + string(c) }

// selector cannot change between releases, since a Deployment's is immutable.
func (c Component) selector() map[string]string {
	return map[string]string{"app.kubernetes.io/name": "atoll", "app.kubernetes.io/component": string(c)}
}

func (c Component) meta(namespace, name string) metav1.ObjectMeta {
	labels := map[string]string{LabelInstalledAs: string(c)}
	maps.Copy(labels, c.selector())
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels}
}

// namespace belongs to neither component, so it is the same for both and is never pruned.
func namespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace, Labels: map[string]string{
		"app.kubernetes.io/name":             "atoll",
		"pod-security.kubernetes.io/enforce": "restricted",
		"pod-security.kubernetes.io/warn":    "restricted",
	}}}
}

// asWritten gives objects the form of a file: with their kind, and without what only a server fills in.
func asWritten(objects ...runtime.Object) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, object := range objects {
		kinds, _, err := scheme.Hub().ObjectKinds(object)
		if err != nil {
			return nil, err
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return nil, fmt.Errorf("convert a %s: %w", kinds[0].Kind, err)
		}
		delete(fields, "status")
		if spec, ok := fields["spec"].(map[string]any); ok && len(spec) == 0 {
			delete(fields, "spec")
		}
		written := &unstructured.Unstructured{Object: fields}
		written.SetGroupVersionKind(kinds[0])
		all = append(all, written)
	}
	return all, nil
}
