package gateway

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/atoll-fleet/atoll/internal/tunnel"
)

// adjust fits a member's answer to a caller who asked the gateway for a URL.
func adjust(response *http.Response, asked *url.URL, cluster string) refusal {
	// Passed on, it would blame the caller's credential. A Service behind the member's proxy may ask for one of its own.
	if response.StatusCode == http.StatusUnauthorized && !strings.Contains(strings.TrimPrefix(asked.Path, Path(cluster))+"/", "/proxy/") {
		return tunnel.Refusal(http.StatusBadGateway, "cluster %s does not accept Atoll's credential; see 'atoll clusters'", cluster)
	}
	if location := response.Header.Get("Location"); location != "" && response.StatusCode/100 == 3 {
		target, inside := redirectWithin(Path(cluster), asked, location)
		if !inside {
			return tunnel.Refusal(http.StatusBadGateway, "cluster %s redirects to %.200q, outside itself, where your credential for the hub must not follow", cluster, location)
		}
		response.Header.Set("Location", target)
	}
	return nil
}

// redirectWithin turns a member's redirect into one under its prefix. kubectl sends its token wherever it is
// redirected, so any other would let one member take a caller's credential, or use it on another member.
func redirectWithin(prefix string, asked *url.URL, location string) (target string, inside bool) {
	parsed, err := url.Parse(location)
	if err != nil || parsed.Scheme != "" || strings.HasPrefix(location, "//") || strings.Contains(location, `\`) {
		return "", false
	}
	if strings.HasPrefix(location, "/") {
		if parsed, err = url.Parse(prefix + location); err != nil {
			return "", false
		}
	}
	resolved := (&url.URL{Path: asked.Path, RawPath: asked.RawPath}).ResolveReference(parsed)
	return resolved.String(), strings.HasPrefix(resolved.EscapedPath(), prefix+"/") && strings.HasPrefix(path.Clean(resolved.Path)+"/", prefix+"/")
}
