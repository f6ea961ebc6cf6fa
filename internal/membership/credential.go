// Package membership adds clusters to a hub and removes them, and defines the credential with which the hub reaches one.
package membership

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const (
	// CredentialName names the Secret that holds a Credential, in the cluster's namespace on the hub.
	CredentialName = "atoll-credential"
	// CredentialType is that Secret's type.
	CredentialType corev1.SecretType = "clusters.clusternet.io/credential"

	credentialVersion = "1"
)

// The Secret's keys. They are stored, so they must never change.
const (
	keyVersion       = "version"
	keyClusterName   = "cluster-name"
	keyClusterID     = "cluster-id"
	keyServer        = "server"
	keyCA            = "ca.crt"
	keyTLSServerName = "tls-server-name"
	keyInsecure      = "insecure-skip-tls-verify"
	keyProxyURL      = "proxy-url"
	keyAccount       = "service-account"
	keyToken         = "token"
	keyIssued        = "token-issued"
	keyExpires       = "token-expires"
)

// Credential is all that the hub knows about reaching a member. Unlike a kubeconfig, it cannot name a program or a file.
type Credential struct {
	Identity
	Token Token
}

// Identity is the part of a Credential that renewal leaves alone.
type Identity struct {
	ClusterName string
	// ClusterID is the UID of the member's kube-system namespace.
	ClusterID string
	// Account names Atoll's ServiceAccount in the member, and its ClusterRoleBinding.
	Account string
	Endpoint
}

// Endpoint says where a member's API server is and how to recognize it.
type Endpoint struct {
	Server string
	// CA holds PEM certificates. Empty means the system's.
	CA            string
	TLSServerName string
	Insecure      bool
	ProxyURL      string
}

// Token is a ServiceAccount token.
type Token struct {
	Value           string
	Issued, Expires time.Time
}

// RenewAt is a third of the way through the token's life, which leaves the rest for an outage of the hub or the member.
func (t Token) RenewAt() time.Time { return t.Issued.Add(t.Expires.Sub(t.Issued) / 3) }

// EndpointOf takes the address and the trust from a client's configuration, and none of its ways to authenticate.
func EndpointOf(config *rest.Config) (Endpoint, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return Endpoint{}, err
	}
	server.User = nil
	e := Endpoint{Server: server.String(), CA: string(config.CAData), TLSServerName: config.ServerName, Insecure: config.Insecure}
	if e.CA == "" && config.CAFile != "" {
		ca, err := os.ReadFile(config.CAFile)
		if err != nil {
			return Endpoint{}, fmt.Errorf("read the certificate authority: %w", err)
		}
		e.CA = string(ca)
	}
	if config.Proxy != nil {
		proxy, err := config.Proxy(&http.Request{URL: server})
		if err != nil {
			return Endpoint{}, fmt.Errorf("find the proxy: %w", err)
		}
		if proxy != nil {
			e.ProxyURL = proxy.String()
		}
	}
	_, err = e.Config()
	return e, err
}

// Config returns a client's configuration without a token.
func (e Endpoint) Config() (*rest.Config, error) {
	if server, err := url.Parse(e.Server); err != nil || server.Scheme != "https" || server.Host == "" {
		return nil, fmt.Errorf("server %q is not an https URL, and Atoll sends its token only over TLS", e.Server)
	}
	config := &rest.Config{
		Host:            e.Server,
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(e.CA), ServerName: e.TLSServerName, Insecure: e.Insecure},
		UserAgent:       "atoll",
		QPS:             -1,                // the server's priority and fairness does the throttling
		WarningHandler:  rest.NoWarnings{}, // a simulated member warns in every answer
	}
	if e.ProxyURL != "" {
		proxy, err := url.Parse(e.ProxyURL)
		if err != nil || proxy.Host == "" {
			return nil, errors.New("proxy-url is not a URL") // not quoted, as it may hold a password
		}
		config.Proxy = http.ProxyURL(proxy)
	}
	return config, nil
}

// Store writes the credential into a Secret, keeping whatever else the Secret holds.
func (c Credential) Store(secret *corev1.Secret) {
	secret.Type = CredentialType
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	insecure := ""
	if c.Insecure {
		insecure = strconv.FormatBool(true)
	}
	for key, value := range map[string]string{
		keyVersion: credentialVersion, keyClusterName: c.ClusterName, keyClusterID: c.ClusterID, keyAccount: c.Account,
		keyServer: c.Server, keyCA: c.CA, keyTLSServerName: c.TLSServerName, keyInsecure: insecure, keyProxyURL: c.ProxyURL,
		keyToken: c.Token.Value, keyIssued: c.Token.Issued.UTC().Format(time.RFC3339), keyExpires: c.Token.Expires.UTC().Format(time.RFC3339),
	} {
		secret.Data[key] = []byte(value)
		if value == "" {
			delete(secret.Data, key)
		}
	}
}

// ParseCredential reads what Store wrote.
func ParseCredential(secret *corev1.Secret) (Credential, error) {
	if secret.Type != CredentialType {
		return Credential{}, fmt.Errorf("its type is not %s", CredentialType)
	}
	text := func(key string) string { return string(secret.Data[key]) }
	if version := text(keyVersion); version != credentialVersion {
		return Credential{}, fmt.Errorf("its version %.20q is unknown to this release", version)
	}
	for _, key := range []string{keyClusterName, keyClusterID, keyAccount, keyServer, keyToken} {
		if text(key) == "" {
			return Credential{}, fmt.Errorf("it has no key %s", key)
		}
	}
	issued, issuedErr := time.Parse(time.RFC3339, text(keyIssued))
	expires, expiresErr := time.Parse(time.RFC3339, text(keyExpires))
	if issuedErr != nil || expiresErr != nil {
		return Credential{}, fmt.Errorf("%s and %s must be RFC 3339 times", keyIssued, keyExpires)
	}
	c := Credential{Identity: identityIn(secret), Token: Token{Value: text(keyToken), Issued: issued, Expires: expires}}
	if _, err := c.Config(); err != nil {
		return Credential{}, err
	}
	return c, nil
}

// identityIn checks nothing, so that a damaged credential still tells whose it is.
func identityIn(secret *corev1.Secret) Identity {
	text := func(key string) string { return string(secret.Data[key]) }
	return Identity{
		ClusterName: text(keyClusterName), ClusterID: text(keyClusterID), Account: text(keyAccount),
		Endpoint: Endpoint{
			Server: text(keyServer), CA: text(keyCA), TLSServerName: text(keyTLSServerName),
			Insecure: text(keyInsecure) == strconv.FormatBool(true), ProxyURL: text(keyProxyURL),
		},
	}
}

func emptyCredentialSecret(namespace string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: CredentialName}}
}

// SignWith has each request carry the newest token, so that renewal restarts no watch.
func SignWith(config *rest.Config, token func() string) {
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return currentToken{next, token} })
}

type currentToken struct {
	next  http.RoundTripper
	token func() string
}

func (c currentToken) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+c.token())
	return c.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the transport, to cancel requests and close connections.
func (c currentToken) WrappedRoundTripper() http.RoundTripper { return c.next }
