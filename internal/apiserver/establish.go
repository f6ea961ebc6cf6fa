package apiserver

import (
	"context"
	"fmt"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
)

// finishEstablishing serves the CRDs whose names had just been accepted when an earlier server stopped.
// The library looks at those only on their next update, which is a resync five minutes away.
func finishEstablishing(ctx context.Context, loopback *rest.Config) error {
	client, err := extensionsclient.NewForConfig(loopback)
	if err != nil {
		return err
	}
	crds := client.CustomResourceDefinitions()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		list, err := crds.List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("list CustomResourceDefinitions: %w", err)
		}
		for i := range list.Items {
			crd := &list.Items[i]
			if crd.DeletionTimestamp != nil || !apihelpers.IsCRDConditionTrue(crd, extensionsv1.NamesAccepted) || apihelpers.IsCRDConditionTrue(crd, extensionsv1.Established) {
				continue
			}
			apihelpers.SetCRDCondition(crd, extensionsv1.CustomResourceDefinitionCondition{
				Type: extensionsv1.Established, Status: extensionsv1.ConditionTrue, Reason: "InitialNamesAccepted", Message: "its names are accepted",
			})
			if _, err := crds.UpdateStatus(ctx, crd, metav1.UpdateOptions{}); err != nil {
				return fmt.Errorf("establish CustomResourceDefinition %s: %w", crd.Name, err)
			}
		}
		return nil
	})
}
