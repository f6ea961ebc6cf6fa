package bootstrap

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-fleet/atoll/internal/load"
	"github.com/atoll-fleet/atoll/internal/membership"
)

// Invitation is the content of a bootstrap kubeconfig.
type Invitation struct {
	Hub membership.Endpoint
	Ticket
}

// Kubeconfig returns the file that an agent joins with.
func Kubeconfig(hub membership.Endpoint, token string) ([]byte, error) {
	const name = "bootstrap"
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"hub": {Server: hub.Server, CertificateAuthorityData: []byte(hub.CA), TLSServerName: hub.TLSServerName}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: "hub", AuthInfo: name}},
		CurrentContext: name,
	})
}

// ParseKubeconfig takes only the address, the authority and the token, so it runs no program and reads no other file.
// It refuses a file with any other credential, which an installation would store in the member.
func ParseKubeconfig(text []byte) (Invitation, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return Invitation{}, errors.New("it is empty")
	}
	file, err := clientcmd.Load(text)
	if err != nil { // the library's message can quote the token
		return Invitation{}, errors.New("it is not a kubeconfig")
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil || file.Clusters[current.Cluster] == nil || file.AuthInfos[current.AuthInfo] == nil {
		return Invitation{}, errors.New("current-context does not name a context with a cluster and a user")
	}
	hub, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	switch {
	case hub.CertificateAuthority != "" || user.TokenFile != "":
		return Invitation{}, errors.New("it names other files, which the agent does not read")
	case hub.InsecureSkipTLSVerify:
		return Invitation{}, errors.New("it says insecure-skip-tls-verify, so the agent would take orders from whoever answers")
	case user.Token == "" || !equality.Semantic.DeepEqual(*user, clientcmdapi.AuthInfo{Token: user.Token, Extensions: user.Extensions}):
		return Invitation{}, fmt.Errorf("the user %q must have a token and no other credential", current.AuthInfo)
	case len(file.AuthInfos) > 1:
		return Invitation{}, errors.New("it has several users, whose credentials would all be stored in the member")
	}
	invitation := Invitation{Hub: membership.Endpoint{Server: hub.Server, CA: string(hub.CertificateAuthorityData), TLSServerName: hub.TLSServerName, ProxyURL: hub.ProxyURL}}
	if _, err := invitation.Hub.Config(); err != nil {
		return Invitation{}, err
	}
	invitation.Ticket, err = ParseTicket(user.Token)
	return invitation, err
}

// Read returns a bootstrap kubeconfig, and its text in UTF-8. PowerShell saves what a command prints as UTF-16.
func Read(from io.Reader) (*Invitation, []byte, error) {
	raw, err := io.ReadAll(io.LimitReader(from, corev1.MaxSecretSize+1))
	if err != nil {
		return nil, nil, err
	}
	if len(raw) > corev1.MaxSecretSize {
		return nil, nil, errors.New("it is larger than a Secret may be")
	}
	text, fault := load.DecodeText(raw)
	if fault != nil {
		return nil, nil, errors.New(fault.Message)
	}
	invitation, err := ParseKubeconfig(text)
	return &invitation, text, err
}
