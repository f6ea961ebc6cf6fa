package auth_test

import (
	"context"
	"crypto/rand"
	"os"
	"sync"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/apiserver/auth"
	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
	"github.com/atoll-fleet/atoll/internal/etcd"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

var (
	// store is shared by all tests, each under a prefix of its own.
	store *etcd.Store
	// shared is a server for the tests that leave its clock and keys alone.
	shared func() server
)

func TestMain(m *testing.M) { os.Exit(run(m)) }

func run(m *testing.M) int {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "atoll-auth"))
	defer func() { _ = os.RemoveAll(dir) }()
	store = must(etcd.Start(ctx, dir, etcd.Options{NoSync: true}))
	defer store.Close()
	stop := func() error { return nil }
	defer func() { _ = stop() }()
	shared = sync.OnceValue(func() server {
		s := serve(ctx, "/shared", auth.Options{})
		stop = s.stop
		return s
	})
	return kube.Main(m)
}

// must is for steps that only prepare a test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type server struct {
	*auth.Authority
	url  string
	stop func() error
}

func serve(ctx context.Context, prefix string, options auth.Options) server {
	authority := must(auth.Open(ctx, store.Client(), prefix, options))
	running := must(embedded.Run(apiserver.Config{Storage: store.Transport(), Prefix: prefix, Resources: builtin.Hub(), Access: authority.Access}))
	return server{authority, running.Config.Host, running.Stop}
}

// start runs a server until the test ends. The servers of one test share their storage.
func start(t *testing.T, options auth.Options) server {
	s := serve(t.Context(), prefixOf(t), options)
	t.Cleanup(func() { _ = s.stop() })
	return s
}

// prefixOf differs between the runs of one test.
func prefixOf(t *testing.T) string {
	prefix, _ := prefixes.LoadOrStore(t, "/"+rand.Text())
	return prefix.(string)
}

var prefixes sync.Map

func (s server) as(credential auth.Credential) *rest.Config {
	return &rest.Config{Host: s.url, QPS: -1, TLSClientConfig: rest.TLSClientConfig{
		CAData: s.CABundle(), CertData: credential.Certificate, KeyData: credential.Key,
	}}
}

func (s server) admin() *rest.Config { return s.as(s.Admin()) }

func (s server) bearer(token string) *rest.Config {
	config := s.as(auth.Credential{})
	config.BearerToken = token
	return config
}

func connect(config *rest.Config) kubernetes.Interface { return kubernetes.NewForConfigOrDie(config) }

func whoami(ctx context.Context, client kubernetes.Interface) (string, error) {
	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return review.Status.UserInfo.Username, nil
}

// newAccount makes a ServiceAccount in the namespace default, and a token for it.
func newAccount(ctx context.Context, admin kubernetes.Interface, audiences ...string) (name, token string) {
	accounts := admin.CoreV1().ServiceAccounts("default")
	name = must(accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})).Name
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences}}
	return name, must(accounts.CreateToken(ctx, name, request, metav1.CreateOptions{})).Status.Token
}
