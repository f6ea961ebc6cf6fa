package gateway

import (
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-fleet/atoll/internal/tunnel"
)

// clusterIn returns the name that follows the prefix in a request's path.
func clusterIn(request *http.Request, prefix string) (string, refusal) {
	name, _, _ := strings.Cut(strings.TrimPrefix(request.URL.EscapedPath(), prefix), "/")
	if len(name) > validation.LabelValueMaxLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", tunnel.Refusal(http.StatusNotFound, "%.80q is not a cluster's name; a member's paths start with %sNAME", name, clustersPath)
	}
	return name, nil
}

// checkRequest refuses what could make a request more than its caller's own.
func checkRequest(request *http.Request) refusal {
	for name := range request.Header {
		if strings.HasPrefix(name, "Impersonate-") {
			return tunnel.Refusal(http.StatusForbidden, "the gateway acts in a member only as the caller; leave out --as, --as-group and other Impersonate headers")
		}
	}
	// A member's own URL may have a path, with other clusters beside it.
	if slices.Contains(strings.Split(request.URL.Path, "/"), "..") {
		return tunnel.Refusal(http.StatusBadRequest, `the path has a segment ".."; write it without`)
	}
	// After an upgrade such as h2c, further requests would pass unseen.
	if upgrade := request.Header.Get("Upgrade"); upgrade != "" && !strings.EqualFold(upgrade, "websocket") && !strings.EqualFold(upgrade, "SPDY/3.1") {
		return tunnel.Refusal(http.StatusBadRequest, "the gateway upgrades to websocket and SPDY/3.1, not to %.40q", upgrade)
	}
	return nil
}
