package push

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/probe"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func credentialFor(name, id, server string) membership.Credential {
	return membership.Credential{
		Identity: membership.Identity{ClusterName: name, ClusterID: id, Account: "account", Endpoint: membership.Endpoint{Server: server}},
		Token:    membership.Token{Value: "token", Issued: noon, Expires: noon.Add(time.Hour)},
	}
}

func TestAdmit(t *testing.T) {
	var clusters []clustersapi.ManagedCluster
	secrets, want := map[string]*corev1.Secret{}, map[string]string{}
	for i, c := range []struct {
		namespace, name string
		mode            clustersapi.SyncMode
		owner, id, want string
	}{
		{"z", "first", clustersapi.Push, "first", "1", ""},
		{"z", "same-namespace", clustersapi.Push, "", "", "Duplicate"},
		{"b", "first", clustersapi.Push, "first", "2", "Duplicate"},
		{"c", "same-cluster", clustersapi.Push, "same-cluster", "1", "Duplicate"},
		{"d", "pulls", clustersapi.Pull, "pulls", "3", "NoCredential"},
		{"agent", "has-an-agent", clustersapi.Dual, "", "6", ""},
		{"agent-2", "pushed-to-too", clustersapi.Pull, "", "1", "Duplicate"},
		{"e", "declared", clustersapi.Push, "", "", "NoCredential"},
		{"f", "heir", clustersapi.Push, "departed", "4", "NoCredential"},
		{"g", "damaged", clustersapi.Push, "damaged", "", "NoCredential"},
		{"h", "last", clustersapi.Push, "last", "5", ""},
	} {
		clusters = append(clusters, clustersapi.ManagedCluster{
			ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: c.name, CreationTimestamp: metav1.NewTime(noon.Add(time.Duration(i) * time.Second))},
			Spec:       clustersapi.ManagedClusterSpec{SyncMode: c.mode, ClusterID: c.id},
		})
		if want[c.namespace+"/"+c.name] = c.want; c.owner != "" {
			secrets[c.namespace] = &corev1.Secret{}
			credentialFor(c.owner, c.id, "https://member.test").Store(secrets[c.namespace])
		}
	}
	got := map[string]string{}
	for _, c := range admit(clusters, secrets, func(namespace string) bool { return strings.HasPrefix(namespace, "agent") }) {
		key := c.cluster.Namespace + "/" + c.cluster.Name
		if got[key] = ""; c.refusal != nil {
			got[key] = c.refusal.Reason
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestDiagnose(t *testing.T) {
	overHTTP := func(err error) error {
		return &url.Error{Err: &net.OpError{Source: &net.TCPAddr{Port: 54321}, Err: err}}
	}
	for name, tc := range map[string]struct {
		id              string
		err             error
		after           time.Duration
		reason, message string
	}{
		"all is well":     {"id", nil, 0, "Ready", "answers"},
		"another cluster": {"other", nil, 0, "WrongCluster", "atoll leave east"},
		"refused token":   {"", apierrors.NewUnauthorized(""), 0, "Unauthorized", "atoll-system/account"},
		"expired token":   {"", apierrors.NewUnauthorized(""), 2 * time.Hour, "Unauthorized", "expired at 2026-01-01T13:00:00Z"},
		"no rights":       {"", apierrors.NewForbidden(corev1.Resource("namespaces"), "", nil), 0, "Unauthorized", "ClusterRoleBinding account"},
		"failing server":  {"", apierrors.NewServiceUnavailable("54321"), 0, "Unreachable", "503 Service Unavailable"},
		"certificate":     {"", overHTTP(&tls.CertificateVerificationError{}), 0, "Unreachable", "certificate"},
		"name":            {"", overHTTP(&net.DNSError{}), 0, "Unreachable", "does not resolve"},
		"refused":         {"", overHTTP(syscall.ECONNREFUSED), 0, "Unreachable", "connection is refused"},
		"silence":         {"", overHTTP(context.DeadlineExceeded), 0, "Unreachable", "does not answer in time"},
		"anything else":   {"", overHTTP(errors.New("reset")), 0, "Unreachable", "connection fails"},
	} {
		t.Run(name, func(t *testing.T) {
			got := diagnose(credentialFor("east", "id", "https://east.test"), probe.Answer{ClusterID: tc.id}, tc.err, noon.Add(tc.after))
			if got.Reason != tc.reason || !strings.Contains(got.Message, tc.message) || strings.Contains(got.Message, "54321") {
				t.Errorf("got %+v, want %s with %q and nothing that varies between probes", got, tc.reason, tc.message)
			}
		})
	}
}

func TestOnlyALastingFailureIsReported(t *testing.T) {
	var failures probe.Streak
	for i, step := range []struct {
		reason   string
		reported bool
	}{
		{"Unreachable", false}, {"Unauthorized", false}, {"Ready", true},
		{"Unreachable", false}, {"Unreachable", false}, {"Unreachable", true}, {"Unauthorized", true},
		{"Ready", true}, {"WrongCluster", true},
	} {
		if got := failures.Confirms(probe.Finding{Reason: step.reason}); got != step.reported {
			t.Errorf("probe %d (%s) is reported: %t", i, step.reason, got)
		}
	}
}

func TestCompleted(t *testing.T) {
	earlier := &metav1.Time{Time: noon.Add(-time.Hour)}
	cluster := &clustersapi.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: "east"}, Spec: clustersapi.ManagedClusterSpec{ClusterID: "id", Taints: []corev1.Taint{
		{Key: "new", Effect: "NoExecute"}, {Key: "old", Effect: "NoExecute", TimeAdded: earlier}, {Key: "mild", Effect: "NoSchedule"},
	}}}
	want := cluster.DeepCopy()
	want.Labels = map[string]string{clustersapi.LabelClusterName: "east", clustersapi.LabelClusterID: "id"}
	want.Spec.Taints[0].TimeAdded = &metav1.Time{Time: noon}
	if diff := cmp.Diff(want, completed(cluster, noon)); diff != "" {
		t.Error(diff)
	}
	if cluster.Labels != nil || cluster.Spec.Taints[0].TimeAdded != nil {
		t.Error("the cache's object was changed")
	}
	if again := completed(want, noon.Add(time.Hour)); again != nil {
		t.Errorf("a complete cluster would be written again as %+v", again)
	}
}
