package push

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/membership"
)

// failuresToReport is how many probes in a row must fail before a cluster is not Ready.
const failuresToReport = 3

// prober has connections of its own, so that it can drop a dead one without disturbing delivery.
type prober struct {
	client      kubernetes.Interface
	connections *connrotation.Dialer
}

func newProber(config *rest.Config, timeout time.Duration) (*prober, error) {
	connections := connrotation.NewDialer((&net.Dialer{Timeout: timeout}).DialContext)
	config = rest.CopyConfig(config)
	config.Dial, config.Timeout = connections.DialContext, timeout
	client, err := kubernetes.NewForConfig(config)
	return &prober{client: client, connections: connections}, err
}

// answer is what a member says of itself.
type answer struct {
	clusterID string
	version   version.Info
}

// probe reads an object, and so tests the token, its rights and the member's storage along with the connection.
func (p *prober) probe(ctx context.Context) (a answer, err error) {
	defer func() {
		if err != nil {
			p.connections.CloseAll()
		}
	}()
	if a.clusterID, err = membership.Identify(ctx, p.client); err != nil {
		return answer{}, err
	}
	text, err := p.client.CoreV1().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return answer{}, err
	}
	err = json.Unmarshal(text, &a.version)
	return a, err
}

// diagnose turns a probe's outcome into a finding. Its message quotes no error: those hold port numbers
// and times, and a message that changes is a write to the hub.
func diagnose(credential membership.Credential, a answer, err error, now time.Time) finding {
	server, name := credential.Server, credential.ClusterName
	found := func(reason, format string, args ...any) finding {
		return finding{reason: reason, message: fmt.Sprintf(format, args...), server: server}
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil && a.clusterID == credential.ClusterID:
		f := found(appsapi.ReasonReady, "the API server at %s answers", server)
		f.version, f.platform = fmt.Sprintf("%.100s", a.version.GitVersion), fmt.Sprintf("%.100s", a.version.Platform)
		return f
	case err == nil:
		return found(clustersapi.ReasonWrongCluster, "another cluster (ID %.40s) answers at %s, so nothing is delivered; if the address changed, %s; if the cluster was rebuilt, run 'atoll leave %s' first", a.clusterID, server, joinAgain(name), name)
	case apierrors.IsUnauthorized(err) && now.After(credential.Token.Expires):
		return found(clustersapi.ReasonUnauthorized, "Atoll's token expired at %s before it could be renewed; %s", credential.Token.Expires.UTC().Format(time.RFC3339), joinAgain(name))
	case apierrors.IsUnauthorized(err):
		return found(clustersapi.ReasonUnauthorized, "%s refuses Atoll's token, as when ServiceAccount %s/%s is deleted or the cluster is rebuilt; %s", server, membership.AccountNamespace, credential.Account, joinAgain(name))
	case apierrors.IsForbidden(err):
		return found(clustersapi.ReasonUnauthorized, "%s denies Atoll's account access, as when ClusterRoleBinding %s is deleted; %s", server, credential.Account, joinAgain(name))
	case untrusted:
		return found(appsapi.ReasonUnreachable, "the certificate of %s has expired, is for another name or is from another authority; if the authority changed, %s", server, joinAgain(name))
	}
	return found(appsapi.ReasonUnreachable, "cannot reach %s: %s; delivery resumes when it answers. If its address changed, %s", server, causeOf(err), joinAgain(name))
}

func causeOf(err error) string {
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved {
		return "its name does not resolve"
	}
	if status, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return fmt.Sprintf("it answers %d %s", status.Status().Code, http.StatusText(int(status.Status().Code)))
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return "it does not answer in time"
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "the connection is refused"
	}
	return "the connection fails (the hub's log has the error)"
}

// streak counts the probes that failed in a row.
type streak int

// confirms counts a finding and tells whether to report it. Only a failure can be a passing one.
func (s *streak) confirms(f finding) bool {
	if f.ready() {
		*s = 0
		return true
	}
	*s++
	return *s >= failuresToReport || f.reason == clustersapi.ReasonWrongCluster
}
