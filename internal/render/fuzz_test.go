package render

import (
	"regexp"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/patch"
)

// variableSyntax is the manual's table of variables, as one expression.
var variableSyntax = regexp.MustCompile(`\$\$\{cluster\.|\$\{cluster\.[^}]*\}`)

func FuzzSubstitutionFollowsTheManual(f *testing.F) {
	for _, text := range []string{
		"a-${cluster.name}.${cluster.labels.zone}", "${cluster.labels.none:-x:-y}${cluster.labels.zone:-z}", "$${cluster.name} $$${cluster.id} ${HOME}", "${cluster.nmae}", "${cluster.name",
	} {
		f.Add(text, "a/b~${cluster.name}$")
	}
	f.Fuzz(func(t *testing.T, text, zone string) {
		cluster := fleet.Cluster{Name: "east", ID: "id", Namespace: "home", Labels: map[string]string{"zone": zone}}
		fill := func(text string, escape func(string) string) (string, error) {
			return (&filler{lookUp: func(v variable) (string, error) { return v.valueIn(cluster) }}).text(text, escape)
		}
		if got, err := fill(strings.ReplaceAll(text, variableStart, "$"+variableStart), nil); err != nil || got != text {
			t.Fatalf("escaped, it gives %q and error %v", got, err)
		}
		if got, _ := fill("/a/${cluster.labels.zone}", patch.Escape); got != (patch.Pointer{"a", zone}).String() {
			t.Fatalf("a value changes the steps of a path: %q", got)
		}
		values := map[string]string{"name": "east", "id": "id", "namespace": "home", "labels.zone": zone}
		missing := false
		want := variableSyntax.ReplaceAllStringFunc(text, func(match string) string {
			if match == "$"+variableStart {
				return variableStart
			}
			name, fallback, hasFallback := strings.Cut(match[len(variableStart):len(match)-1], ":-")
			value, known := values[name]
			group, key, _ := strings.Cut(name, ".")
			switch {
			case !known && (key == "" || group != "labels" && group != "annotations"):
				return match
			case value == "" && hasFallback:
				return fallback
			}
			missing = missing || !known
			return value
		})
		if got, err := fill(text, nil); err == nil && (got != want || missing) {
			t.Fatalf("got %q, want %q; a value is missing: %t", got, want, missing)
		}
	})
}
