package dashboard

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/patch"
	"github.com/atoll-fleet/atoll/internal/render"
)

// leastSecret is the length from which a value is recognised in other text. Shorter ones turn up by chance.
const leastSecret = 6

var valuesPath = patch.Pointer{"values"}

// masker hides what is secret in one object, and in the values that its fields had before.
type masker struct {
	// roots are where the object holds a Secret: at its top, or inside, as a Manifest or a Helm value does.
	roots   []patch.Pointer
	isChart bool
	// stored is the text of the chart's Secrets, and copies hides the chart's secret values where it wrote them.
	stored []string
	copies *strings.Replacer
	// hidden holds the paths that proved secret, so that their earlier values are hidden too.
	hidden []patch.Pointer
	used   bool
}

func newMasker(object *Object, siblings []Object) *masker {
	m := &masker{isChart: object.Chart != nil && *object.Chart == object.Ref}
	if fleet.IsSecret(object.Ref) {
		m.roots = []patch.Pointer{nil}
	}
	var values map[string]any
	for _, other := range siblings {
		switch {
		case object.Chart == nil || other.Chart == nil || *other.Chart != *object.Chart:
		case other.Ref == *other.Chart:
			values, _ = other.Content[valuesPath[0]].(map[string]any)
		case m.isChart && fleet.IsSecret(other.Ref):
			m.stored = append(m.stored, textsOfSecret(other.Content)...)
		}
	}
	m.copies = secretsAmong(values)
	return m
}

func textsOfSecret(secret map[string]any) (texts []string) {
	for _, field := range []string{"data", "stringData"} {
		values, _ := secret[field].(map[string]any)
		for _, value := range values {
			text, _ := value.(string)
			if decoded, err := base64.StdEncoding.DecodeString(text); field == "data" && err == nil {
				texts = append(texts, string(decoded))
			}
			texts = append(texts, text)
		}
	}
	return texts
}

// secretsAmong returns what hides the secret ones of some Helm values in any text.
func secretsAmong(values ...map[string]any) *strings.Replacer {
	var secrets []string
	var collect func(value any, secret bool)
	collect = func(value any, secret bool) {
		switch value := value.(type) {
		case map[string]any:
			for key, child := range value {
				collect(child, secret || render.NamesSecret(key) || key == "value" && render.IsSecretVariable(value))
			}
		case []any:
			for _, item := range value {
				collect(item, secret)
			}
		case string:
			if secret && len(value) >= leastSecret {
				// A listing indents the lines of a value, so each is looked for alone.
				secrets = append(append(secrets, strings.Split(value, "\n")...), base64.StdEncoding.EncodeToString([]byte(value)))
			}
		}
	}
	for _, some := range values {
		collect(some, false)
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may begin with another
	var pairs []string
	for _, secret := range secrets {
		// YAML's two kinds of quotes spell some characters differently.
		for _, spelling := range []string{strings.Trim(encode(secret), `"`), strings.ReplaceAll(secret, "'", "''"), secret} {
			if len(spelling) >= leastSecret {
				pairs = append(pairs, spelling, render.Masked)
			}
		}
	}
	return strings.NewReplacer(pairs...)
}

// mask returns a copy of the value at a path, with all keys and without the secrets.
func (m *masker) mask(path patch.Pointer, value any) any {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		if value["kind"] == "Secret" && value["apiVersion"] == "v1" {
			m.roots = append(m.roots, path)
		}
		if m.isChart && path.HasPrefix(valuesPath) && render.IsSecretVariable(value) {
			m.hidden = append(m.hidden, path.Child("value"))
		}
		masked := make(map[string]any, len(value))
		for key, child := range value {
			masked[key] = m.mask(path.Child(key), child)
		}
		return masked
	case []any:
		masked := make([]any, len(value))
		for i, item := range value {
			masked[i] = m.mask(path.Item(i), item)
		}
		return masked
	}
	text, isText := value.(string)
	if m.isSecret(path, text) {
		m.used, m.hidden = true, append(m.hidden, path)
		return render.Masked
	}
	if hidden := m.copies.Replace(text); isText && hidden != text {
		m.used = true
		return hidden
	}
	return value
}

// isSecret errs on the side of hiding: only what is known to be harmless is shown of a Secret.
func (m *masker) isSecret(path patch.Pointer, text string) bool {
	if slices.ContainsFunc(m.hidden, path.HasPrefix) {
		return true
	}
	for _, root := range m.roots {
		if path.HasPrefix(root) && !isHarmless(path[len(root):], text) {
			return true
		}
	}
	if !m.isChart || !path.HasPrefix(valuesPath) {
		return false
	}
	return slices.ContainsFunc(path, render.NamesSecret) || text != "" && slices.ContainsFunc(m.stored, func(stored string) bool {
		return stored == text || len(text) >= leastSecret && strings.Contains(stored, text)
	})
}

func isHarmless(inSecret patch.Pointer, text string) bool {
	if len(inSecret) > 2 && inSecret.HasPrefix(patch.Pointer{"metadata", "annotations"}) {
		// Tools keep a copy of the whole object there.
		return !strings.Contains(inSecret[2], "last-applied") && !strings.HasPrefix(strings.TrimSpace(text), "{")
	}
	return len(inSecret) > 0 && slices.Contains([]string{"apiVersion", "kind", "type", "immutable", "metadata"}, inSecret[0])
}

// show masks a value from a field's history. The whole object must have been masked first.
func (m *masker) show(path patch.Pointer, raw json.RawMessage) string {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		value = render.Masked
	}
	return encode(m.mask(path, value))
}

func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a decoded value can be encoded
	return strings.TrimSpace(text.String())
}
