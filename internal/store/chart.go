package store

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/repository"
)

// StoreArchive keeps a chart's archive on the hub, and returns its digest.
func StoreArchive(ctx context.Context, hub client.Writer, archive []byte) (string, error) {
	digest, secrets := payload.PackArchive(archive)
	for _, secret := range secrets {
		if err := client.IgnoreAlreadyExists(hub.Create(ctx, secret)); err != nil {
			return "", err
		}
	}
	return digest, nil
}

// PullCredentials reads the pull secret, if any, of a HelmChart in the given namespace.
func PullCredentials(ctx context.Context, hub client.Reader, namespace string, spec appsapi.HelmChartSpec) (repository.Credentials, error) {
	ref := spec.ChartPullSecret
	if ref == nil || ref.Name == "" {
		return repository.Credentials{}, nil
	}
	if ref.Namespace != "" && ref.Namespace != namespace {
		return repository.Credentials{}, fmt.Errorf("spec.chartPullSecret.namespace is %s, but a pull secret must be in the HelmChart's own namespace, %s", ref.Namespace, namespace)
	}
	secret := &corev1.Secret{}
	err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, secret)
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("%w on the hub; 'atoll apply' would store it as a template, so make it with 'kubectl create secret generic %s -n %s --from-literal=username=... --from-literal=password=...'",
			err, ref.Name, namespace)
	}
	if err != nil {
		return repository.Credentials{}, err
	}
	return repository.CredentialsFrom(secret, spec.Repository)
}
