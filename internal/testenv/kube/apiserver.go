package kube

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

// APIServer is a kube-apiserver with RBAC and service account tokens.
type APIServer struct {
	Name string
	// Config belongs to an administrator and has no rate limit. Copy it before changing it.
	Config *rest.Config
	// Kubeconfig is the path of a file with the same credentials. Its one context is called Name.
	Kubeconfig string

	program, dir string
	args, env    []string
	firstStart   func() error

	mu      sync.Mutex
	process *testenv.Process
}

func newAPIServer(name, program, dir, etcdURL string) (*APIServer, error) {
	address, err := testenv.FreeAddress()
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, []string{"localhost"})
	if err != nil {
		return nil, err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	token := rand.Text()
	s := &APIServer{Name: name, program: program, dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig"), Config: &rest.Config{
		Host: "https://" + address, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: certificate}, QPS: -1,
	}}
	s.env = []string{"GOGC=300"} // much of a short-lived server's time would go to collecting garbage
	s.firstStart = sync.OnceValue(s.start)
	s.args = []string{
		"--bind-address=" + host,
		"--advertise-address=" + host,
		"--secure-port=" + port,
		"--etcd-servers=" + etcdURL,
		"--etcd-prefix=/" + name,
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--endpoint-reconciler-type=none",
		"--allow-privileged",
		// Without a controller manager no namespace gets the default ServiceAccount that the first plugin demands of Pods,
		// and no Node loses the not-ready taint that the second gives it.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		"--enable-priority-and-fairness=false",
		"--audit-log-path=" + s.auditLog(),
	}
	for flag, content := range map[string][]byte{
		"tls-cert-file":                    certificate,
		"tls-private-key-file":             key,
		"service-account-key-file":         signingKey,
		"service-account-signing-key-file": signingKey,
		"token-auth-file":                  []byte(token + ",admin,admin,system:masters\n"),
		"audit-policy-file":                []byte(auditPolicy),
	} {
		path := filepath.Join(dir, flag)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return nil, err
		}
		s.args = append(s.args, "--"+flag+"="+path)
	}
	return s, WriteKubeconfig(s.Kubeconfig, name, s.Config)
}

// WriteKubeconfig saves config's address, authority and credential as a file with one context of the given name.
func WriteKubeconfig(path, name string, config *rest.Config) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken, ClientCertificateData: config.CertData, ClientKeyData: config.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

// Process returns nil while the server is stopped.
func (s *APIServer) Process() *testenv.Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process
}

// Stop kills the server, as a power cut would.
func (s *APIServer) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		s.process.Kill()
		s.process = nil
	}
}

// Start brings a stopped server back with the same address, certificate and data, and waits until it is ready.
// It panics if the server does not come back, since every later test that shares it would fail.
func (s *APIServer) Start() {
	if err := s.start(); err != nil {
		panic(err)
	}
}

func (s *APIServer) start() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		return nil
	}
	client, err := rest.HTTPClientFor(s.Config)
	if err != nil {
		return err
	}
	cmd := exec.Command(s.program, s.args...)
	cmd.Env = append(os.Environ(), s.env...)
	process, err := testenv.Start(cmd, filepath.Join(s.dir, "kube-apiserver.log"))
	if err == nil {
		err = awaitReady(process, client, s.Config.Host+"/readyz")
	}
	if err == nil {
		err = awaitReady(process, client, s.Config.Host+"/api/v1/namespaces/default")
	}
	if err != nil {
		return fmt.Errorf("start API server %s: %w", s.Name, err)
	}
	s.process = process
	return nil
}
