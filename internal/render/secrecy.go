package render

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/patch"
)

var (
	// secretName fits the names of Helm values that are secret, and secretReference those of them that only name a Secret.
	secretName      = regexp.MustCompile(`(?i)(passw(or)?ds?|passphrase|tokens?|credentials?|secrets?|(secret|access|api|private|encryption)[-_]?keys?)$`)
	secretReference = regexp.MustCompile(`(?i)(existing|pull).*secrets?$`)
)

// NamesSecret tells whether a Helm value of this name, and all below it, is to be masked.
func NamesSecret(name string) bool {
	return secretName.MatchString(name) && !secretReference.MatchString(name)
}

// IsSecretVariable recognises a Helm value such as {name: DB_PASSWORD, value: ...}.
func IsSecretVariable(value any) bool {
	fields, _ := value.(map[string]any)
	name, _ := fields["name"].(string)
	return NamesSecret(name)
}

// isSecret errs on the side of masking: only what is known to be harmless is shown of a Secret.
func (r *rendering) isSecret(path patch.Pointer) bool {
	if r.template.Chart != nil {
		if last := len(path) - 1; last > 0 && path[last] == "value" {
			if variable, _ := path[:last].Get(r.content); IsSecretVariable(variable) {
				return true
			}
		}
		value, _ := path.Get(r.content) // a value that was removed goes by its name alone
		return slices.ContainsFunc(path, NamesSecret) || holdsSecret(value)
	}
	if !fleet.IsSecret(r.template.Ref) {
		return false
	}
	isAnnotation := len(path) == 3 && path.HasPrefix(patch.Pointer{"metadata", "annotations"}) && path[2] != corev1.LastAppliedConfigAnnotation
	isHarmless := slices.ContainsFunc([]patch.Pointer{{"type"}, {"immutable"}, {"metadata", "labels"}}, path.HasPrefix)
	return !isAnnotation && !isHarmless
}

func holdsSecret(value any) bool {
	for key, child := range children(value) {
		if NamesSecret(key) || holdsSecret(child) {
			return true
		}
	}
	return IsSecretVariable(value)
}
