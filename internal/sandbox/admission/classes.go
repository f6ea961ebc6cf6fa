package admission

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
)

func (p *plugin) admitClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if volume.PersistentVolumeClaimHasClass(claim) {
		return nil
	}
	classes, err := p.client.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	if err == nil {
		claim.Spec.StorageClassName = newestDefault(pointers(classes.Items), builtin.DefaultStorageClass)
	}
	return err
}

func (p *plugin) admitIngress(ctx context.Context, ingress *networkingv1.Ingress) error {
	if ingress.Spec.IngressClassName != nil || metav1.HasAnnotation(ingress.ObjectMeta, "kubernetes.io/ingress.class") {
		return nil
	}
	classes, err := p.client.NetworkingV1().IngressClasses().List(ctx, metav1.ListOptions{})
	if err == nil {
		ingress.Spec.IngressClassName = newestDefault(pointers(classes.Items), networkingv1.AnnotationIsDefaultIngressClass)
	}
	return err
}

// newestDefault returns the name of the youngest class with the annotation, or nil. Among equals the first counts.
func newestDefault[T metav1.Object](classes []T, annotation string) (name *string) {
	var newest metav1.Time
	for _, class := range classes {
		if made := class.GetCreationTimestamp(); class.GetAnnotations()[annotation] == "true" && (name == nil || newest.Before(&made)) {
			name, newest = new(class.GetName()), made
		}
	}
	return name
}
