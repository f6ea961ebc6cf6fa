package gateway

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

const (
	// AuthorityName names the Secret, in the agents' namespace, that holds the gateway's CA and its key.
	AuthorityName = "atoll-gateway-ca"

	day          = 24 * time.Hour
	caLifetime   = 20 * 365 * day
	leafLifetime = 90 * day
	// backdate is for the clocks of edge machines.
	backdate = day
)

// keys are what a replica shows and trusts. Its one certificate serves clients, and proves it to other replicas.
type keys struct {
	ca    string
	roots *x509.CertPool
	hosts []string
	leaf  tls.Certificate
	// peers goes with the keys, since a connection keeps the certificate that opened it.
	peers *http.Transport
}

type keyring struct {
	hub     client.Client
	current atomic.Pointer[keys]
}

// refresh reads the CA, or makes it, and renews the replica's certificate if need be.
func (k *keyring) refresh(ctx context.Context, hosts []string, now time.Time) (*keys, error) {
	secret, err := k.authority(ctx, now)
	if err != nil {
		return nil, err
	}
	ca := secret.Data[corev1.TLSCertKey]
	if current := k.current.Load(); current.serves(string(ca), hosts, now) {
		return current, nil
	}
	issued, err := issue(ca, secret.Data[corev1.TLSPrivateKeyKey], hosts, now)
	if err != nil {
		return nil, fmt.Errorf("the Secret %s/%s cannot be used: %w; delete it, and the hub makes a new CA", secret.Namespace, secret.Name, err)
	}
	issued.peers = newPeerTransport(issued)
	k.current.Store(issued)
	return issued, nil
}

func (k *keys) serves(ca string, hosts []string, now time.Time) bool {
	return k != nil && k.ca == ca && slices.Equal(k.hosts, hosts) &&
		now.After(k.leaf.Leaf.NotBefore) && k.leaf.Leaf.NotAfter.Sub(now) > leafLifetime/2
}

func (k *keyring) authority(ctx context.Context, now time.Time) (*corev1.Secret, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: clustersapi.AgentsNamespace, Name: AuthorityName}, Type: corev1.SecretTypeTLS}
	key := client.ObjectKeyFromObject(secret)
	err := k.hub.Get(ctx, key, secret)
	if apierrors.IsNotFound(err) {
		if secret.Data, err = newAuthority(now); err != nil {
			return nil, err
		}
		switch err = k.hub.Create(ctx, secret); {
		case apierrors.IsAlreadyExists(err): // another replica was quicker
			secret = &corev1.Secret{}
			err = k.hub.Get(ctx, key, secret)
		case apierrors.IsNotFound(err):
			return nil, fmt.Errorf("the hub has no namespace %s for the gateway's CA; run 'atoll install' again", key.Namespace)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("load the gateway's CA from Secret %s: %w", key, err)
	}
	return secret, nil
}

func newAuthority(now time.Time) (map[string][]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: AuthorityName}, NotBefore: now.Add(-backdate), NotAfter: now.Add(caLifetime),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return map[string][]byte{
		corev1.TLSCertKey:       pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der}),
		corev1.TLSPrivateKeyKey: keyPEM,
	}, err
}

func issue(caPEM, keyPEM []byte, hosts []string, now time.Time) (*keys, error) {
	ca, err := tls.X509KeyPair(caPEM, keyPEM)
	switch {
	case err != nil:
		return nil, err
	case !ca.Leaf.IsCA:
		return nil, errors.New("its certificate is not a CA's")
	case now.After(ca.Leaf.NotAfter):
		return nil, errors.New("its certificate has expired")
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: tunnel.ServerName}, DNSNames: []string{tunnel.ServerName},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(leafLifetime), BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	roots := x509.NewCertPool()
	roots.AddCert(ca.Leaf)
	return &keys{ca: string(caPEM), roots: roots, hosts: hosts, leaf: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}}, err
}
