package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-fleet/atoll/internal/gateway"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

func newKubeconfigCommand(a *app) *cobra.Command {
	var gatewayURL string
	cmd := &cobra.Command{
		Use:   "kubeconfig NAME",
		Short: "Print a kubeconfig that reaches a member through the hub",
		Long: `Print a kubeconfig with which kubectl, Helm and other clients reach a member
through the hub's gateway.

It holds your own credential for the hub, so keep it as private as that. The
member sees your requests as yours, and its own roles say what you may do.`,
		Example: `  (umask 077; atoll kubeconfig edge-1 > edge-1.kubeconfig)
  kubectl --kubeconfig edge-1.kubeconfig get pods -A`,
		GroupID:           groupMembers,
		Args:              oneCluster,
		ValidArgsFunction: completingFirst(a.clusterNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if gatewayURL != "" {
				parsed, err := tunnel.ParseURL(gatewayURL)
				if err != nil {
					return usagef("--gateway-url: %v", err)
				}
				gatewayURL = parsed.String()
			}
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			address, err := gateway.Locate(cmd.Context(), hub, args[0], a.namespace)
			if err != nil {
				return err
			}
			own, err := a.currentContext()
			if err != nil {
				return err
			}
			config, err := kubeconfigThrough(own, address, gatewayURL, args[0])
			if err != nil {
				return err
			}
			text, err := clientcmd.Write(config)
			if err == nil {
				_, err = a.out.Write(text)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&gatewayURL, "gateway-url", "", "reach the gateway at this URL, such as a forwarded port, and not where the hub says")
	return cmd
}

// currentContext returns the part of the kubeconfig that is in use. Its paths are absolute.
func (c *connection) currentContext() (clientcmdapi.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	config, err := rules.Load()
	if err == nil {
		if c.context != "" {
			config.CurrentContext = c.context
		}
		err = clientcmdapi.MinifyConfig(config)
	}
	if err != nil {
		return clientcmdapi.Config{}, fmt.Errorf("find your credential for the hub: %w; pass --kubeconfig or set KUBECONFIG", err)
	}
	return *config, nil
}

// kubeconfigThrough copies the user as it is, so that a credential plugin or a token file goes on renewing it.
func kubeconfigThrough(own clientcmdapi.Config, address tunnel.Address, gatewayURL, member string) (clientcmdapi.Config, error) {
	current := own.Contexts[own.CurrentContext]
	user, hub := own.AuthInfos[current.AuthInfo], own.Clusters[current.Cluster]
	switch {
	case user == nil || hub == nil:
		return clientcmdapi.Config{}, fmt.Errorf("context %s names no user or no cluster; choose one that holds your credential for the hub, with --context", own.CurrentContext)
	case user.Impersonate != "":
		return clientcmdapi.Config{}, fmt.Errorf("context %s impersonates %s, which the gateway refuses; choose another with --context", own.CurrentContext, user.Impersonate)
	case address.URL == "" && gatewayURL == "":
		return clientcmdapi.Config{}, errors.New("the hub does not say where its gateway is; give the hub a --gateway-url, or forward the gateway's port and pass --gateway-url here")
	}
	cluster := &clientcmdapi.Cluster{Server: address.URL, CertificateAuthorityData: []byte(address.CA), ProxyURL: hub.ProxyURL, Extensions: hub.Extensions}
	if gatewayURL != "" && gatewayURL != address.URL {
		cluster.Server, cluster.TLSServerName, cluster.ProxyURL = gatewayURL, tunnel.ServerName, ""
	}
	cluster.Server += gateway.Path(member)
	return clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{member: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{member: user},
		Contexts:       map[string]*clientcmdapi.Context{member: {Cluster: member, AuthInfo: member}},
		CurrentContext: member,
	}, nil
}
