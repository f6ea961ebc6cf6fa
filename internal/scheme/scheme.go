// Package scheme lists the Go types that clients of a hub use.
package scheme

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

// Hub returns a scheme of Kubernetes' kinds and Atoll's. It is built on first use, so offline commands do not pay for it.
var Hub = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(appsapi.AddToScheme(scheme))
	utilruntime.Must(clustersapi.AddToScheme(scheme))
	return scheme
})
