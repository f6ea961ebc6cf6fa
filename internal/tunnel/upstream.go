package tunnel

import (
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"
)

// Upstream is the next stop of a request on its way to a member.
type Upstream struct {
	// URL may have a path, which goes before the request's.
	URL       *url.URL
	Transport http.RoundTripper
}

// NewUpstream returns the way to a server, with the credential that config holds.
func NewUpstream(config *rest.Config) (Upstream, error) {
	config = rest.CopyConfig(config)
	config.DisableCompression = true // that is between the caller and the member
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return Upstream{}, err
	}
	plain, err := rest.TransportFor(config)
	if err != nil {
		return Upstream{}, err
	}
	config.NextProtos = []string{"http/1.1"}
	upgrades, err := rest.TransportFor(config)
	if err != nil {
		return Upstream{}, err
	}
	return Upstream{URL: server, Transport: byUpgrade{plain, upgrades}}, nil
}

// byUpgrade keeps upgrades off HTTP/2, which has none.
type byUpgrade struct{ plain, upgrades http.RoundTripper }

func (t byUpgrade) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("Upgrade") != "" {
		return t.upgrades.RoundTrip(request)
	}
	return t.plain.RoundTrip(request)
}
