package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/store"
)

// connection holds the flags that every command shares with kubectl.
type connection struct {
	kubeconfig, context, namespace string
	// serverWarnings shows what the hub's API server and its admission policies warn of.
	serverWarnings rest.WarningHandler
}

func (c *connection) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "the kubeconfig file (default: $KUBECONFIG, else ~/.kube/config)")
	flags.StringVar(&c.context, "context", "", "the kubeconfig context to use")
	flags.StringVarP(&c.namespace, "namespace", "n", "", `the namespace to look in, and that of objects that name none (default "default")`)
}

// namespaceOrDefault ignores the kubeconfig's namespace, so that files mean the same with and without a hub.
func (c *connection) namespaceOrDefault() string {
	return cmp.Or(c.namespace, metav1.NamespaceDefault)
}

func (c *connection) restConfig() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: c.context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		if files := cmp.Or(c.kubeconfig, os.Getenv(clientcmd.RecommendedConfigPathEnvVar)); files != "" {
			return nil, fmt.Errorf("no cluster is configured: %s is missing, or has no current context; "+
				"check --kubeconfig or KUBECONFIG, pass --context, or start the 'atoll up' that writes the file", files)
		}
		return nil, errors.New("no cluster is configured; pass --kubeconfig or set KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("read kubeconfig: %w", err)
	}
	config.QPS = -1 // the server's priority and fairness does the throttling
	config.UserAgent = "atoll"
	return config, nil
}

// hubClient returns an uncached client of the hub.
func (c *connection) hubClient() (client.WithWatch, error) {
	config, err := c.restConfig()
	if err != nil {
		return nil, err
	}
	config.WarningHandler = c.serverWarnings
	return store.Connect(config)
}
