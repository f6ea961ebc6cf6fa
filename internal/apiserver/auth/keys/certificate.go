package keys

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
)

const (
	// AdminUser is the name under which the administrator appears in audit logs.
	AdminUser = "atoll-admin"

	year         = 365 * 24 * time.Hour
	caLifetime   = 20 * year
	leafLifetime = year
	// backdate lets a client whose clock is behind accept a new certificate.
	backdate = time.Hour
)

// Due reports whether a certificate should be replaced: once less than half of its lifetime is
// left, or if it is not valid yet, as after the clock was put right.
func Due(certificate *x509.Certificate, now time.Time) bool {
	lifetime := leafLifetime
	if certificate.IsCA {
		lifetime = caLifetime
	}
	return now.Before(certificate.NotBefore) || certificate.NotAfter.Sub(now) < lifetime/2
}

// Pair is a certificate and its key.
type Pair struct {
	Certificate *x509.Certificate
	Key         *ecdsa.PrivateKey
}

// Serving makes a certificate for loopback and the given names and addresses.
func (s Set) Serving(hosts []string, now time.Time) (*tls.Certificate, error) {
	template := leaf(pkix.Name{CommonName: "atoll"}, x509.ExtKeyUsageServerAuth, now)
	for _, host := range append([]string{"localhost", "127.0.0.1", "::1"}, hosts...) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	pair, err := s.CA.issue(template)
	if err != nil {
		return nil, fmt.Errorf("make a serving certificate for %q: %w", hosts, err)
	}
	return &tls.Certificate{Certificate: [][]byte{pair.Certificate.Raw}, PrivateKey: pair.Key, Leaf: pair.Certificate}, nil
}

// VerifyClient checks a client's certificate, and names its user.
func (s Set) VerifyClient(certificate *x509.Certificate, now time.Time) (user.Info, error) {
	current := s.Admin.Certificate
	// Nearly every request brings the current certificate, whose signature needs no checking.
	if !certificate.Equal(current) || now.Before(current.NotBefore) || now.After(current.NotAfter) {
		roots := x509.NewCertPool()
		roots.AddCert(s.CA.Certificate)
		if _, err := certificate.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}); err != nil {
			return nil, fmt.Errorf("client certificate of %q: %w", certificate.Subject.CommonName, err)
		}
		if certificate.Subject.SerialNumber != current.Subject.SerialNumber {
			return nil, fmt.Errorf("client certificate of %q has been revoked", certificate.Subject.CommonName)
		}
	}
	return &user.DefaultInfo{Name: certificate.Subject.CommonName, Groups: certificate.Subject.Organization}, nil
}

// newAdmin makes an administrator's certificate. Renewals carry on its series; a new series revokes all before it.
func (p Pair) newAdmin(series string, now time.Time) (Pair, error) {
	subject := pkix.Name{CommonName: AdminUser, Organization: []string{user.SystemPrivilegedGroup}, SerialNumber: series}
	return p.issue(leaf(subject, x509.ExtKeyUsageClientAuth, now))
}

// newCA certifies key. Two results with one name and key verify the same certificates, which is what makes renewal seamless.
func newCA(name string, key *ecdsa.PrivateKey, from, now time.Time) (Pair, error) {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: from, NotAfter: now.Add(caLifetime),
		KeyUsage: x509.KeyUsageCertSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	return Pair{template, key}.sign(template, key)
}

func leaf(subject pkix.Name, usage x509.ExtKeyUsage, now time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject:   subject,
		NotBefore: now.Add(-backdate), NotAfter: now.Add(leafLifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{usage},
		BasicConstraintsValid: true,
	}
}

func (p Pair) issue(template *x509.Certificate) (Pair, error) {
	key, err := newKey()
	if err != nil {
		return Pair{}, err
	}
	return p.sign(template, key)
}

func (p Pair) sign(template *x509.Certificate, key *ecdsa.PrivateKey) (Pair, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, p.Certificate, key.Public(), p.Key)
	if err != nil {
		return Pair{}, err
	}
	certificate, err := x509.ParseCertificate(der)
	return Pair{certificate, key}, err
}

func newKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }
