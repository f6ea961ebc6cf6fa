package gateway

import (
	"net/http"
	"slices"
	"strings"
	"unicode"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/atoll-fleet/atoll/internal/tunnel"
)

// hubPrefix marks, in a member, a name that means something only on the hub.
const hubPrefix = "atoll:hub:"

// identity is who a caller is in a member.
type identity struct {
	user   string
	groups []string
}

// identityOf passes on the names of people and their groups, which a fleet usually shares. Kubernetes' own names, such as
// those of ServiceAccounts and nodes, stand for somebody else in each cluster. The exception is system:masters, who
// administer the members through the hub in any case. UID and extras are the hub's affair.
func identityOf(who user.Info) (identity, refusal) {
	for _, name := range append([]string{who.GetName()}, who.GetGroups()...) {
		// HTTP trims a header, which would make "system:admin" of " system:admin".
		if name == "" || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return identity{}, tunnel.Refusal(http.StatusForbidden, "the name %q cannot be passed to a member, as it is empty, has space around it or holds a control character", name)
		}
	}
	id := identity{user: nameInMember(who.GetName())}
	for _, group := range who.GetGroups() {
		if group != user.SystemPrivilegedGroup {
			group = nameInMember(group)
		}
		id.groups = append(id.groups, group)
	}
	return id, nil
}

// nameInMember also marks a name that looks marked already, so that no two become one.
func nameInMember(name string) string {
	if strings.HasPrefix(name, "system:") || strings.HasPrefix(name, hubPrefix) {
		return hubPrefix + name
	}
	return name
}

// stamp replaces all that a request says of its sender.
func (id identity) stamp(header http.Header) {
	for name := range header {
		if strings.HasPrefix(name, "X-Remote-") || name == "X-Real-Ip" {
			delete(header, name)
		}
	}
	// Browsers put a token among the subprotocols.
	const protocols = "Sec-Websocket-Protocol"
	offered := strings.FieldsFunc(strings.Join(header[protocols], ","), func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
	offered = slices.DeleteFunc(offered, func(protocol string) bool {
		return strings.HasPrefix(protocol, "base64url.bearer.authorization.k8s.io.")
	})
	delete(header, protocols)
	if len(offered) > 0 {
		header.Set(protocols, strings.Join(offered, ", "))
	}
	header.Set(authenticationv1.ImpersonateUserHeader, id.user)
	header[authenticationv1.ImpersonateGroupHeader] = id.groups
}
