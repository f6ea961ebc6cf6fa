package judge

import (
	"cmp"
	"strings"

	"github.com/atoll-fleet/atoll/internal/phrase"
)

// ForDoctor marks the rights without which nothing can be said of a fleet.
const ForDoctor = "'atoll doctor' and 'atoll status'"

const rightsShown = 4

// String gives the arguments of 'kubectl auth can-i'.
func (r Right) String() string {
	words := []string{r.Verb, strings.TrimSuffix(r.Resource+"."+r.Group, ".")}
	if r.Name != "" {
		words[1] += "/" + r.Name
	}
	if r.Subresource != "" {
		words = append(words, "--subresource", r.Subresource)
	}
	if r.Namespace != "" {
		words = append(words, "-n", r.Namespace)
	}
	return strings.Join(words, " ")
}

func describeRights(rights []Right) string {
	texts := make([]string, len(rights))
	for i, right := range rights {
		texts[i] = right.String()
	}
	return phrase.FirstFew(texts, rightsShown)
}

func (h *hearing) permissions() string {
	caller := cmp.Or(h.Caller.User, "the caller")
	byPurpose := map[string][]Right{}
	for _, right := range h.Caller.Denied {
		byPurpose[right.For] = append(byPurpose[right.For], right)
	}
	for purpose, rights := range byPurpose {
		status := Warning // somebody on call may well be allowed only to read
		if purpose == ForDoctor {
			status = Failure
		}
		h.find(status, "CallerDenied", "Rights for "+purpose, "kubectl auth can-i --list", "you (%s) may not %s; ask the hub's administrator, or choose other credentials with --context", caller, describeRights(rights))
	}
	if h.HubAccount == nil {
		return "checked those of " + caller + "; it is not known whom the hub runs as"
	}
	if denied := h.HubAccount.Denied; len(denied) > 0 {
		remedy, command := "grant it the roles that this prints", "atoll install --dry-run"
		if h.Deployment != nil {
			remedy, command = "installing again puts its roles back", "atoll install"
		}
		h.find(Failure, "HubDenied", "Rights of the hub", command, "%s may not %s; %s", h.HubAccount.User, describeRights(denied), remedy)
	}
	return "checked those of " + caller + ", and of the hub as " + h.HubAccount.User
}
