package tunnel

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// AddressName names the ConfigMaps in which a hub publishes its gateway's Address.
	AddressName = "atoll-gateway"
	// ServerName is in every gateway's certificate, for clients that come by an address which the gateway does not know.
	ServerName = "atoll-gateway"

	keyURL = "url"
	keyCA  = "ca.crt"
)

// ErrNotPublished means that a namespace has no ConfigMap with the gateway's address.
var ErrNotPublished = errors.New("the hub publishes no gateway")

// Address says where a hub's gateway is and how to recognize it.
type Address struct {
	// URL is empty if the hub was not told how others reach it.
	URL string
	// CA holds a PEM certificate.
	CA string
}

// AddressIn reads a ConfigMap's data, and checks nothing.
func AddressIn(data map[string]string) Address { return Address{URL: data[keyURL], CA: data[keyCA]} }

// Data is the inverse of AddressIn.
func (a Address) Data() map[string]string { return map[string]string{keyURL: a.URL, keyCA: a.CA} }

// ReadAddress returns the address that is published in a namespace of the hub.
func ReadAddress(ctx context.Context, hub client.Reader, namespace string) (Address, error) {
	var published corev1.ConfigMap
	switch err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: AddressName}, &published); {
	case apierrors.IsNotFound(err):
		return Address{}, fmt.Errorf("%w in ConfigMap %s/%s", ErrNotPublished, namespace, AddressName)
	case err != nil:
		return Address{}, fmt.Errorf("read the gateway's address: %w", err)
	}
	address := AddressIn(published.Data)
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(address.CA)) {
		return Address{}, fmt.Errorf("ConfigMap %s/%s has no certificate in %s; delete it, and the hub writes it anew", namespace, AddressName, keyCA)
	}
	if address.URL != "" {
		if _, err := ParseURL(address.URL); err != nil {
			return Address{}, fmt.Errorf("ConfigMap %s/%s: %w; delete it, and the hub writes it anew", namespace, AddressName, err)
		}
	}
	return address, nil
}

// ParseURL accepts what can be a gateway's URL: credentials are sent to it, and paths appended.
func ParseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || strings.TrimSuffix(text, "/") != "https://"+parsed.Host {
		return nil, fmt.Errorf("%.200q is not of the form https://HOST or https://HOST:PORT", text)
	}
	parsed.Path = ""
	return parsed, nil
}
