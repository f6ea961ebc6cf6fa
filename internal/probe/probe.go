// Package probe finds out whether a member answers, and whether it is the right one. The hub and the agent both use it.
package probe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

// FailuresToReport is how many probes in a row must fail before a cluster is not Ready.
const FailuresToReport = 3

// Finding is what is known of a cluster: the reason and message of its Ready condition, and facts for its status.
type Finding struct {
	Reason   string `json:"reason"`
	Message  string `json:"message"`
	Server   string `json:"-"`
	Version  string `json:"version,omitempty"`
	Platform string `json:"platform,omitempty"`
	// Below is zero unless the cluster is a hub.
	Below clustersapi.Census `json:"below,omitzero"`
}

// Ready tells whether Atoll can deliver to the cluster.
func (f Finding) Ready() bool { return f.Reason == appsapi.ReasonReady }

// Prober has connections of its own, so that it can drop a dead one without disturbing delivery.
type Prober struct {
	Client      corev1client.CoreV1Interface
	connections *connrotation.Dialer
	census      censusReader
}

// New makes no request. The timeout is for each one.
func New(config *rest.Config, timeout time.Duration) (*Prober, error) {
	connections := connrotation.NewDialer((&net.Dialer{Timeout: timeout}).DialContext)
	config = rest.CopyConfig(config)
	config.Dial, config.Timeout = connections.DialContext, timeout
	client, err := corev1client.NewForConfig(config)
	return &Prober{Client: client, connections: connections}, err
}

// Close drops the open connections.
func (p *Prober) Close() { p.connections.CloseAll() }

// Answer is what a member says of itself.
type Answer struct {
	// ClusterID is the UID of its kube-system namespace.
	ClusterID string
	Simulated bool
	Version   version.Info
	Below     clustersapi.Census
}

// Ready returns the finding for a member that is the right one.
func (a Answer) Ready(message string) Finding {
	return Finding{Reason: appsapi.ReasonReady, Message: message, Below: a.Below, Version: fmt.Sprintf("%.100s", a.Version.GitVersion), Platform: fmt.Sprintf("%.100s", a.Version.Platform)}
}

// Probe reads an object, and so tests the token, its rights and the member's storage along with the connection.
func (p *Prober) Probe(ctx context.Context) (a Answer, err error) {
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	system, err := p.Client.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return Answer{}, err
	}
	a.ClusterID, a.Simulated = string(system.UID), system.Labels[clustersapi.LabelSimulated] == "true"
	text, err := p.Client.RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return Answer{}, err
	}
	err = json.Unmarshal(text, &a.Version)
	a.Below = p.readCensus(ctx)
	return a, err
}

// CauseOf quotes no error: those hold port numbers and times, and a message that changes is a write to the hub.
func CauseOf(err error) string {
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
	return "the connection fails (the log has the error)"
}

// Streak counts the probes that failed in a row.
type Streak int

// Returned tells whether a finding ends an outage. One slow answer is none, since everything is then read again.
func (s Streak) Returned(f Finding) bool { return f.Ready() && s >= FailuresToReport }

// Confirms counts a finding and tells whether to report it. Only a failure can be a passing one.
func (s *Streak) Confirms(f Finding) bool {
	if f.Ready() {
		*s = 0
		return true
	}
	*s++
	return *s >= FailuresToReport || f.Reason == clustersapi.ReasonWrongCluster
}

// Pause is how long to wait before the next probe: the interval after a success, and a few times retry after failures.
func (s Streak) Pause(interval, retry time.Duration) time.Duration {
	if s == 0 {
		return interval
	}
	return min(time.Duration(s)*retry, max(interval/2, retry))
}
