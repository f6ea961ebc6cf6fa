package patch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Pointer is a parsed JSON pointer (RFC 6901). The empty Pointer is the whole document.
type Pointer []string

var (
	escaper   = strings.NewReplacer("~", "~0", "/", "~1")
	unescaper = strings.NewReplacer("~1", "/", "~0", "~")
)

// ParsePointer reads a JSON pointer.
func ParsePointer(text string) (Pointer, error) {
	if text == "" {
		return Pointer{}, nil
	}
	if text[0] != '/' {
		return nil, fmt.Errorf("%q must be a JSON pointer, which starts with a slash, such as /spec/replicas", text)
	}
	if strings.Count(text, "~") != strings.Count(text, "~0")+strings.Count(text, "~1") {
		return nil, fmt.Errorf("%q has a stray ~; write ~0 for a tilde and ~1 for a slash", text)
	}
	if strings.Count(text, "/") > MaxDepth {
		return nil, fmt.Errorf("is nested deeper than the limit of %d", MaxDepth)
	}
	pointer := strings.Split(text[1:], "/")
	for i, token := range pointer {
		pointer[i] = unescaper.Replace(token)
	}
	return pointer, nil
}

// Escape makes a key fit for use in a pointer's text.
func Escape(key string) string { return escaper.Replace(key) }

// String gives the pointer's text.
func (p Pointer) String() string {
	var text strings.Builder
	for _, token := range p {
		text.WriteByte('/')
		text.WriteString(Escape(token))
	}
	return text.String()
}

// Child returns a new pointer, to a key beneath p.
func (p Pointer) Child(key string) Pointer { return append(slices.Clip(p), key) }

// Item returns a new pointer, to an item of the list at p.
func (p Pointer) Item(index int) Pointer { return p.Child(strconv.Itoa(index)) }

// HasPrefix tells whether p is parent, or lies beneath it.
func (p Pointer) HasPrefix(parent Pointer) bool {
	return len(p) >= len(parent) && slices.Equal(p[:len(parent)], parent)
}

// Get returns the value at p. Its error wraps ErrMissing, and names the nearest path that exists.
func (p Pointer) Get(document any) (any, error) {
	value, depth := p.nearest(document)
	if depth < len(p) {
		return nil, p.missing(document)
	}
	return value, nil
}

// nearest follows p as far as it leads, and returns the value there and the number of tokens followed.
func (p Pointer) nearest(value any) (any, int) {
	for depth, token := range p {
		switch parent := value.(type) {
		case map[string]any:
			if child, found := parent[token]; found {
				value = child
				continue
			}
		case []any:
			if index, ok := parseIndex(token, len(parent)); ok {
				value = parent[index]
				continue
			}
		}
		return value, depth
	}
	return value, len(p)
}

func (p Pointer) missing(document any) error {
	value, depth := p.nearest(document)
	nearest := "the root"
	if depth > 0 {
		nearest = p[:depth].String()
	}
	switch value := value.(type) {
	case map[string]any:
		nearest += p[depth:].keyHint(value)
	case []any:
		nearest += fmt.Sprintf(", a list of length %d", len(value))
	default:
		nearest += ", which is " + TypeName(value)
	}
	return fmt.Errorf("%s %w; the nearest path that exists is %s", p, ErrMissing, nearest)
}

// keyHint spots the usual reasons why p misses a key: its case, and a slash that is not escaped.
func (p Pointer) keyHint(parent map[string]any) string {
	for _, key := range sortedKeys(parent) {
		if strings.EqualFold(key, p[0]) || strings.EqualFold(key, strings.Join(p, "/")) {
			return fmt.Sprintf(" (did you mean its key %s?)", Escape(key))
		}
	}
	if len(p) == 2 && strings.Contains(p[0], ".") {
		return " (write ~1 for a slash inside a key)"
	}
	return ""
}

// parseIndex reads a list index below limit. RFC 6901 allows no sign and no leading zero.
func parseIndex(token string, limit int) (int, bool) {
	index, err := strconv.Atoi(token)
	return index, err == nil && index >= 0 && index < limit && strconv.Itoa(index) == token
}
