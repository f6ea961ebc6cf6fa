package repository

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Credentials are for one repository. The zero value has none.
type Credentials struct {
	username, password   string
	ca, certificate, key []byte
}

// CredentialsFrom reads a pull secret: username and password, or a Docker configuration, and ca.crt, tls.crt and tls.key.
func CredentialsFrom(secret *corev1.Secret, repository string) (Credentials, error) {
	value := func(key string) []byte {
		if text, has := secret.StringData[key]; has {
			return []byte(text)
		}
		return secret.Data[key]
	}
	// A file that an editor saved ends in a line break, which is no part of the password.
	line := func(key string) string { return strings.TrimRight(string(value(key)), "\r\n") }
	c := Credentials{line(corev1.BasicAuthUsernameKey), line(corev1.BasicAuthPasswordKey), value("ca.crt"), value(corev1.TLSCertKey), value(corev1.TLSPrivateKeyKey)}
	if config := value(corev1.DockerConfigJsonKey); config != nil {
		if err := c.readDockerConfig(config, hostOf(repository)); err != nil {
			return c, fmt.Errorf("pull secret %s: %w", secret.Name, err)
		}
	}
	if c.username+c.password == "" && c.ca == nil && c.certificate == nil {
		return c, fmt.Errorf("pull secret %s has none of the keys username and password, %s, ca.crt and tls.crt", secret.Name, corev1.DockerConfigJsonKey)
	}
	return c, nil
}

func hostOf(address string) string {
	if _, rest, hasScheme := strings.Cut(address, "://"); hasScheme {
		address = rest
	}
	host, _, _ := strings.Cut(address, "/")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return "docker.io"
	}
	return host
}

func (c *Credentials) readDockerConfig(text []byte, host string) error {
	var config struct {
		Auths map[string]struct {
			Username, Password string
			Auth               []byte
		}
	}
	if json.Unmarshal(text, &config) != nil { // the error could quote it
		return fmt.Errorf("%s is no Docker configuration", corev1.DockerConfigJsonKey)
	}
	for _, address := range slices.Sorted(maps.Keys(config.Auths)) {
		if entry := config.Auths[address]; hostOf(address) == host {
			if c.username, c.password = entry.Username, entry.Password; c.password == "" {
				c.username, c.password, _ = strings.Cut(string(entry.Auth), ":")
			}
			return nil
		}
	}
	return fmt.Errorf("%s has no entry for %s", corev1.DockerConfigJsonKey, host)
}

// scrub hides what a server may have echoed.
func (c Credentials) scrub(text string) string {
	if c.password == "" {
		return text
	}
	return strings.NewReplacer(base64.StdEncoding.EncodeToString([]byte(c.username+":"+c.password)), "***", c.password, "***").Replace(text)
}

func newClient(caBundle string, credentials Credentials) (*http.Client, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	for _, pem := range [][]byte{[]byte(caBundle), credentials.ca} {
		if len(pem) == 0 {
			continue
		}
		if config.RootCAs == nil {
			if config.RootCAs, _ = x509.SystemCertPool(); config.RootCAs == nil {
				config.RootCAs = x509.NewCertPool()
			}
		}
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("spec.caBundle, or ca.crt in the pull secret, holds no certificate; give it as PEM, not as base64")
		}
	}
	if credentials.certificate != nil {
		pair, err := tls.X509KeyPair(credentials.certificate, credentials.key)
		if err != nil {
			return nil, fmt.Errorf("tls.crt and tls.key of the pull secret: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	const patience = 15 * time.Second
	return &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: patience}).DialContext, TLSClientConfig: config,
			TLSHandshakeTimeout: patience, ResponseHeaderTimeout: patience, ForceAttemptHTTP2: true,
			DisableCompression: true, // some servers label an archive as gzip-encoded, and it must stay as it is
		},
		CheckRedirect: func(request *http.Request, via []*http.Request) error {
			if len(via) > 10 {
				return errors.New("there are too many redirects")
			}
			if !sameOrigin(request.URL, via[0].URL) { // Go alone would pass it on to subdomains and other ports
				request.Header.Del("Authorization")
			}
			return nil
		},
	}, nil
}

func sameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		if u.Port() != "" {
			return u.Port()
		}
		return map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}
