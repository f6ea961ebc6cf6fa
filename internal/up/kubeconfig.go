package up

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-fleet/atoll/internal/atomicfile"
)

const hubContext = "hub"

func (h *Hub) writeKubeconfig() error {
	admin := h.authority.Admin()
	servers := map[string]*rest.Config{
		hubContext: {Host: h.url, TLSClientConfig: rest.TLSClientConfig{CAData: admin.CA, CertData: admin.Certificate, KeyData: admin.Key}},
	}
	for _, member := range h.sandbox.Members() {
		servers[member.Name] = member.Config
	}
	if err := updateKubeconfig(h.Kubeconfig(), servers); err != nil {
		return fmt.Errorf("%w; check that the disk has free space and can be written", err)
	}
	return nil
}

// updateKubeconfig keeps the user's choice of context and namespace, which must not change under a running shell.
func updateKubeconfig(path string, servers map[string]*rest.Config) error {
	file, err := clientcmd.LoadFromFile(path)
	if err != nil {
		file = clientcmdapi.NewConfig()
		file.CurrentContext = hubContext
	}
	for name, server := range servers {
		file.Clusters[name] = &clientcmdapi.Cluster{Server: server.Host, CertificateAuthorityData: server.CAData}
		file.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificateData: server.CertData, ClientKeyData: server.KeyData, Token: server.BearerToken}
		if file.Contexts[name] == nil {
			file.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
		}
	}
	text, err := clientcmd.Write(*file)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, text)
}

// followRenewals rewrites the kubeconfig whenever a credential in it is renewed.
func (h *Hub) followRenewals(ctx context.Context) error {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-h.authority.Changed():
		case <-h.sandbox.Changed():
		case <-retry:
		}
		retry = nil
		if err := h.writeKubeconfig(); err != nil {
			h.options.Log.Error(err, "Cannot write the renewed credentials")
			retry = time.After(time.Minute)
		}
	}
}
