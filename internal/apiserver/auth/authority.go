// Package auth decides who may use an embedded API server. It keeps the server's keys in etcd, renews
// its certificates, and puts client certificates, ServiceAccount tokens and RBAC together as an apiserver.Access.
package auth

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"path"
	"sync/atomic"

	"github.com/go-logr/logr"
	clientv3 "go.etcd.io/etcd/client/v3"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/utils/clock"

	"github.com/atoll-fleet/atoll/internal/apiserver/auth/keys"
)

// Options are all optional.
type Options struct {
	// Hosts are the names and addresses, besides loopback, by which clients reach the server.
	Hosts []string
	// RevokeAdmin ends every administrator's credential that was handed out before, on all servers that share the prefix.
	RevokeAdmin bool
	Log         logr.Logger
	Clock       clock.WithTicker
}

// Credential is the administrator's part of a kubeconfig, in PEM.
type Credential struct{ CA, Certificate, Key []byte }

// Authority holds the keys of one server.
type Authority struct {
	etcd    *clientv3.Client
	key     string
	options Options
	state   atomic.Pointer[state]
	changed chan struct{}
}

// state is replaced whole, so that a request never sees half of a renewal.
type state struct {
	keys.Set
	revision int64
	admin    Credential
	serving  *tls.Certificate
}

// Open loads the keys of the server whose objects are under prefix, or makes them, and renews what is due.
// Pass the result's Access to apiserver.Start: renewal then goes on for as long as the server runs.
func Open(ctx context.Context, etcd *clientv3.Client, prefix string, options Options) (*Authority, error) {
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	// No resource or API group has a name that starts with an underscore.
	a := &Authority{etcd: etcd, key: path.Join("/", prefix, "_keys"), options: options, changed: make(chan struct{}, 1)}
	if err := a.renew(ctx, options.RevokeAdmin); err != nil {
		return nil, err
	}
	return a, nil
}

// CABundle returns the certificate, in PEM, by which clients verify the server.
func (a *Authority) CABundle() []byte { return a.Admin().CA }

// Admin returns the current credential of the administrator, who may do anything whatever RBAC says.
func (a *Authority) Admin() Credential { return a.state.Load().admin }

// Changed receives a value after the result of Admin has changed. It is for one reader, who rewrites the kubeconfig.
func (a *Authority) Changed() <-chan struct{} { return a.changed }

func credentialOf(set keys.Set) (Credential, error) {
	encode := func(pair keys.Pair) []byte {
		return pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: pair.Certificate.Raw})
	}
	key, err := keyutil.MarshalPrivateKeyToPEM(set.Admin.Key)
	return Credential{CA: encode(set.CA), Certificate: encode(set.Admin), Key: key}, err
}
