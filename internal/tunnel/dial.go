package tunnel

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const dialTimeout = 30 * time.Second

// dial returns an upgraded connection to the gateway.
func (a Agent) dial(ctx context.Context) (io.ReadWriteCloser, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel() // an upgraded connection outlives its request
	address, err := ReadAddress(ctx, a.Hub, a.Namespace)
	switch {
	case errors.Is(err, ErrNotPublished):
		return nil, fmt.Errorf("%w; the cluster's syncMode must be Dual, and the hub must run with --gateway-addr", err)
	case apierrors.IsUnauthorized(err):
		return nil, fmt.Errorf("the hub no longer accepts the agent's credential: %w", err)
	case err != nil:
		return nil, err
	case address.URL == "" && a.URL == "":
		return nil, errors.New("the hub does not say where its gateway is; run it with --gateway-url")
	}
	gateway, err := ParseURL(cmp.Or(a.URL, address.URL))
	if err != nil {
		return nil, fmt.Errorf("the gateway's URL: %w", err)
	}
	trust := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS13}
	trust.RootCAs.AppendCertsFromPEM([]byte(address.CA))
	if a.URL != "" && a.URL != address.URL {
		trust.ServerName = ServerName
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, gateway.String()+PathPrefix+a.Namespace+"/"+a.Cluster, nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + a.Token()}, "Connection": {"Upgrade"}, "Upgrade": {Protocol}, "User-Agent": {"atoll-agent"}}
	transport := &http.Transport{TLSClientConfig: trust, Proxy: http.ProxyFromEnvironment}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, fmt.Errorf("what answers at %s is not the hub's gateway: %w; check the hub's --gateway-url, and that nothing on the way ends TLS", gateway, err)
	} else if err != nil {
		return nil, fmt.Errorf("reach the hub's gateway at %s: %w", gateway, err)
	}
	if conn, upgraded := response.Body.(io.ReadWriteCloser); upgraded && response.StatusCode == http.StatusSwitchingProtocols {
		return conn, nil
	}
	defer response.Body.Close() //nolint:errcheck // only read
	return nil, fmt.Errorf("the hub's gateway at %s refused the tunnel: %w", gateway, refusalIn(response))
}
