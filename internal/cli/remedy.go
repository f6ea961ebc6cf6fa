package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/atoll-fleet/atoll/internal/kindname"
	"github.com/atoll-fleet/atoll/internal/store"
)

// withRemedy adds what to do about the failures that any command can meet on its way to a cluster.
func withRemedy(err error) error {
	noKind, _ := errors.AsType[*meta.NoKindMatchError](err)
	request, _ := errors.AsType[*url.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, store.ErrNotInstalled), noKind != nil && kindname.IsAtollGroup(noKind.GroupKind.Group):
		return fmt.Errorf("%w; run 'atoll install --crds-only', or choose the hub with --context", store.ErrNotInstalled)
	case errors.Is(err, context.Canceled), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return err
	case untrusted:
		return fmt.Errorf("%w; check the kubeconfig's certificate authority", err)
	case request != nil:
		return fmt.Errorf("%w; check that the cluster is up, and that --kubeconfig and --context name the right one", err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%w; the cluster does not accept the kubeconfig's credentials, so renew them", err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; ask the cluster's administrator for access, or choose other credentials with --context", err)
	}
	return err
}
