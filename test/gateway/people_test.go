package gateway

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/gateway"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	pem         []byte
}

func newAuthority(tb testing.TB) *authority {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(tb, err)
	certificate, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "users"}, key)
	must(tb, err)
	return &authority{certificate, key, pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: certificate.Raw})}
}

// person returns the configuration of a server's client who has a certificate.
func (a *authority) person(tb testing.TB, server *rest.Config, name string, groups ...string) *rest.Config {
	tb.Helper()
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: groups}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}, a.certificate, a.key.Public(), a.key)
	must(tb, err)
	config := rest.AnonymousClientConfig(server)
	config.CertData = pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})
	config.KeyData, err = keyutil.MarshalPrivateKeyToPEM(a.key)
	must(tb, err)
	return config
}

func (c cluster) namespace(tb testing.TB, name string) {
	tb.Helper()
	must(tb, client.IgnoreAlreadyExists(c.Create(tb.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})))
}

// account returns a new token of a ServiceAccount, which it makes if need be.
func (c cluster) account(tb testing.TB, namespace, name string) *rest.Config {
	tb.Helper()
	c.namespace(tb, namespace)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	must(tb, client.IgnoreAlreadyExists(c.Create(tb.Context(), account)))
	request := &authenticationv1.TokenRequest{}
	must(tb, c.SubResource("token").Create(tb.Context(), account, request))
	config := rest.AnonymousClientConfig(c.config)
	config.BearerToken = request.Status.Token
	return config
}

func (c cluster) bind(tb testing.TB, namespace, role, user string) *rbacv1.RoleBinding {
	tb.Helper()
	c.namespace(tb, namespace)
	binding := &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "test-"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
	}
	must(tb, c.Create(tb.Context(), binding))
	return binding
}

// admit lets a user of the hub reach a member.
func (c cluster) admit(tb testing.TB, user, member string) *rbacv1.RoleBinding {
	tb.Helper()
	return c.bind(tb, clustersapi.NamespacePrefix+member, clustersapi.RoleClusterAccess, user)
}

func (w *world) address(tb testing.TB) tunnel.Address {
	tb.Helper()
	address, err := tunnel.ReadAddress(tb.Context(), w.hub, clustersapi.AgentsNamespace)
	must(tb, err)
	return address
}

// through turns a configuration for the hub into one for a member, by way of the replica at url.
func through(user *rest.Config, address tunnel.Address, url, member string) *rest.Config {
	config := rest.CopyConfig(user)
	config.Host, config.CAData, config.WarningHandler = url+gateway.Path(member), []byte(address.CA), rest.NoWarnings{}
	return config
}

func (w *world) through(tb testing.TB, user *rest.Config, member string) *rest.Config {
	tb.Helper()
	return through(user, w.address(tb), w.front.url, member)
}

// whoAmI returns who the server takes the client for.
func whoAmI(tb testing.TB, config *rest.Config) (authenticationv1.UserInfo, error) {
	tb.Helper()
	review, err := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().Create(tb.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return authenticationv1.UserInfo{}, err
	}
	return review.Status.UserInfo, nil
}

func awaitReached(tb testing.TB, config *rest.Config) (who authenticationv1.UserInfo) {
	tb.Helper()
	testenv.Eventually(tb, func() (err error) {
		who, err = whoAmI(tb, config)
		return err
	})
	return who
}

func awaitRefused(tb testing.TB, config *rest.Config, parts ...string) {
	tb.Helper()
	testenv.Eventually(tb, func() error {
		_, err := whoAmI(tb, config)
		return wantError(err, parts...)
	})
}

func scratchFile(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp(workDir, "")
	must(tb, err)
	return filepath.Join(dir, "kubeconfig")
}

func writeKubeconfig(tb testing.TB, config *rest.Config) string {
	tb.Helper()
	path := scratchFile(tb)
	must(tb, kube.WriteKubeconfig(path, "hub", config))
	return path
}

// printedKubeconfig saves what 'atoll kubeconfig' prints for the owner of a kubeconfig.
func printedKubeconfig(tb testing.TB, own string, args ...string) string {
	tb.Helper()
	path := scratchFile(tb)
	must(tb, os.WriteFile(path, []byte(rig.Command{Args: append([]string{"kubeconfig"}, args...), Kubeconfig: own}.Run(tb).Stdout), 0o600))
	return path
}

func kubectl(tb testing.TB, kubeconfig string, args ...string) rig.Command {
	tb.Helper()
	return rig.Command{Program: testenv.Program(tb, "kubectl"), Args: args, Kubeconfig: kubeconfig}
}
