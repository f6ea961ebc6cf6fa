package push

import (
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/probe"
)

// diagnose turns a probe's outcome into a finding. Its message is the same for as long as the cause is.
func diagnose(credential membership.Credential, a probe.Answer, err error, now time.Time) probe.Finding {
	server, name := credential.Server, credential.ClusterName
	found := func(reason, format string, args ...any) probe.Finding {
		return probe.Finding{Reason: reason, Message: fmt.Sprintf(format, args...), Server: server}
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil && a.ClusterID == credential.ClusterID:
		f := a.Ready(fmt.Sprintf("the API server at %s answers", server))
		f.Server = server
		return f
	case err == nil:
		return found(clustersapi.ReasonWrongCluster, "another cluster (ID %.40s) answers at %s, so nothing is delivered; if the address changed, %s; if the cluster was rebuilt, run 'atoll leave %s' first", a.ClusterID, server, joinAgain(name), name)
	case apierrors.IsUnauthorized(err) && now.After(credential.Token.Expires):
		return found(clustersapi.ReasonUnauthorized, "Atoll's token expired at %s before it could be renewed; %s", credential.Token.Expires.UTC().Format(time.RFC3339), joinAgain(name))
	case apierrors.IsUnauthorized(err):
		return found(clustersapi.ReasonUnauthorized, "%s refuses Atoll's token, as when ServiceAccount %s/%s is deleted or the cluster is rebuilt; %s", server, membership.AccountNamespace, credential.Account, joinAgain(name))
	case apierrors.IsForbidden(err):
		return found(clustersapi.ReasonUnauthorized, "%s denies Atoll's account access, as when ClusterRoleBinding %s is deleted; %s", server, credential.Account, joinAgain(name))
	case untrusted:
		return found(appsapi.ReasonUnreachable, "the certificate of %s has expired, is for another name or is from another authority; if the authority changed, %s", server, joinAgain(name))
	}
	return found(appsapi.ReasonUnreachable, "cannot reach %s: %s; delivery resumes when it answers. If its address changed, %s", server, probe.CauseOf(err), joinAgain(name))
}
