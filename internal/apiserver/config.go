// Package apiserver runs a Kubernetes API server in this process. It serves custom resources, and
// the built-in kinds that its caller lists. It knows nothing of Atoll.
package apiserver

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
)

// Config describes a server.
type Config struct {
	// Name tells this server from the others in the process, in errors and logs.
	Name string
	// Listener accepts plain connections; the server adds TLS, and closes it when it stops.
	Listener net.Listener
	// Storage reaches etcd, where the objects are kept under Prefix. Servers with one prefix serve the same objects.
	Storage storagebackend.TransportConfig
	Prefix  string
	// Resources are the built-in kinds. They must include Namespace.
	Resources []Resource
	// Access decides who may do what.
	Access func(*Env) (Access, error)
	// Admission builds further plugins. They run after the namespace's check and before Access.Admission.
	Admission []func(*Env) (admission.Interface, error)
	// Warning, if set, is sent as a Warning header with every answer to a client on the Listener.
	Warning string
	// AuditLog, if set, is a file to which every write request is appended as a Kubernetes audit event.
	AuditLog string

	// compactEvery is for tests, which cannot wait for the default.
	compactEvery time.Duration
}

// Env is what the parts of a server may use while it is being built. Requests are answered only
// later, and informers that were asked for by then are in sync before the Listener is served.
type Env struct {
	// Client may do anything: its user is system:apiserver, of the group system:masters.
	Client    kubernetes.Interface
	Informers informers.SharedInformerFactory

	stores map[schema.GroupResource]*registry.Store
}

// Store returns the storage of a built-in resource, or nil if it is not served. Calls to it bypass
// authorization and admission, and take the namespace from their context (request.WithNamespace).
// Stores exist by the time that Subresource.Storage and Resource.Storage are called, not before.
func (e *Env) Store(resource schema.GroupResource) *registry.Store { return e.stores[resource] }

// Access is a server's identity, and its rules for clients.
type Access struct {
	// Certificate is asked at every TLS handshake, so it may change.
	Certificate func() (*tls.Certificate, error)
	// Authenticator names the user. The handshake asks for a client certificate but verifies none:
	// that is the Authenticator's job. A request that it does not accept gets 401, unless it is
	// for /healthz, /livez or /readyz, which the server answers without asking here.
	Authenticator authenticator.Request
	// Audiences are those of the tokens that the Authenticator accepts. They are optional.
	Audiences authenticator.Audiences
	// Authorizer is asked about every user outside the group system:masters.
	Authorizer authorizer.Authorizer
	// Admission, if set, runs after all other plugins.
	Admission admission.Interface
	// Resources are served besides Config.Resources.
	Resources []Resource
	// Subresources are added to those of Config.Resources, where the resource is served.
	Subresources map[schema.GroupResource][]Subresource
	// Prepare, if set, is called once Env.Client works, before the Listener is served. Its context lasts as long as the server.
	Prepare func(context.Context) error
}
