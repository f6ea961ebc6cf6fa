package install

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/url"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/atoll-fleet/atoll/internal/load"
)

// Bootstrap is a kubeconfig that can work inside a pod.
type Bootstrap struct {
	// Text is UTF-8, whatever a shell made of it on the way to a file.
	Text   []byte
	Server *url.URL
	// PinsCA is set when it says which authority vouches for the hub.
	PinsCA bool
}

// ParseBootstrap refuses what would otherwise fail in the agent's log, or put an administrator's key into a member.
func ParseBootstrap(raw []byte) (Bootstrap, error) {
	text, problem := load.DecodeText(raw)
	if problem != nil {
		return Bootstrap{}, errors.New(problem.Message)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return Bootstrap{}, errors.New("it is empty")
	}
	config, err := clientcmd.Load(text)
	if err != nil {
		return Bootstrap{}, fmt.Errorf("it is not a kubeconfig: %w", err)
	}
	current := config.Contexts[config.CurrentContext]
	if current == nil || config.Clusters[current.Cluster] == nil || config.AuthInfos[current.AuthInfo] == nil {
		return Bootstrap{}, errors.New("current-context does not name a context with a cluster and a user")
	}
	cluster, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	server, err := url.Parse(cluster.Server)
	switch {
	case err != nil || server.Scheme != "https" || server.Hostname() == "":
		return Bootstrap{}, fmt.Errorf("the server %q is not an https URL", cluster.Server)
	case cluster.CertificateAuthority != "" || user.TokenFile != "":
		return Bootstrap{}, errors.New("it names other files, which the agent's pod will not have")
	case cluster.InsecureSkipTLSVerify:
		return Bootstrap{}, errors.New("it says insecure-skip-tls-verify, so the agent would take orders from whoever answers")
	case user.Token == "" || len(user.ClientKeyData) > 0 || user.Exec != nil:
		return Bootstrap{}, fmt.Errorf("the user %q must have a token and no other credential", current.AuthInfo)
	case len(config.AuthInfos) > 1:
		return Bootstrap{}, errors.New("it has several users, whose credentials would all be stored in the member")
	}
	return Bootstrap{Text: text, Server: server, PinsCA: len(cluster.CertificateAuthorityData) > 0}, nil
}

// IsLoopback tells whether a pod would take the server's address for its own.
func (b Bootstrap) IsLoopback() bool {
	host := b.Server.Hostname()
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
