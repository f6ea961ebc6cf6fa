package snapshot

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/atoll-fleet/atoll/internal/spelling"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// pruner copies what a shape keeps of a JSON value, without white space. Most of a pod's text is not needed, and
// passing over it here is many times faster than having encoding/json do so.
type pruner struct {
	text, out []byte
	at        int
	// unknown is set once a field or a keyword has been met that Kubernetes does not declare.
	unknown bool
	// strict makes such a keyword an error.
	strict bool
}

var errSyntax = errors.New("invalid JSON")

// fieldError is a fault of the field at a path.
type fieldError struct {
	path    []string
	message string
}

func (e *fieldError) Error() string { return e.message }

func within(step string, err error) error {
	if field, is := errors.AsType[*fieldError](err); is {
		field.path = slices.Insert(field.path, 0, step)
	}
	return err
}

// prune returns text that is valid until the next call.
func (p *pruner) prune(text []byte, s *shape) ([]byte, error) {
	*p = pruner{text: text, out: p.out[:0], strict: p.strict}
	err := p.value(s, 0)
	return p.out, err
}

// typeOf reads only as far as it must, which in kubectl's output is two lines.
func typeOf(text []byte) (apiVersion, kind string) {
	p := pruner{text: text}
	for more := p.take('{'); more && (apiVersion == "" || kind == ""); more = p.take(',') {
		key, err := p.key()
		start := p.at
		if err != nil || p.value(nil, 1) != nil {
			break
		}
		switch string(unquote(key)) {
		case "apiVersion":
			apiVersion = string(unquote(p.text[start:p.at]))
		case "kind":
			kind = string(unquote(p.text[start:p.at]))
		}
	}
	return apiVersion, kind
}

// unquote returns nothing for a value that is not a string.
func unquote(value []byte) []byte {
	if value[0] == '"' && bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	var text string
	_ = json.Unmarshal(value, &text) // leaves it empty
	return []byte(text)
}

// skipSpace returns the offset of the first byte from at on that is not white space.
func skipSpace(text []byte, at int) int {
	const eightSpaces = 0x2020202020202020
	for at < len(text) && isSpace(text[at]) {
		for at++; at+8 <= len(text) && binary.LittleEndian.Uint64(text[at:]) == eightSpaces; {
			at += 8
		}
	}
	return at
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func (p *pruner) peek() byte {
	if p.at = skipSpace(p.text, p.at); p.at == len(p.text) {
		return 0
	}
	return p.text[p.at]
}

func (p *pruner) take(c byte) bool {
	found := p.peek() == c
	if found {
		p.at++
	}
	return found
}

func (p *pruner) write(s *shape, text ...byte) {
	if s != nil {
		p.out = append(p.out, text...)
	}
}

func (p *pruner) value(s *shape, depth int) error {
	switch {
	case depth > yamljson.MaxDepth:
		return errSyntax
	case p.take('{'):
		return p.object(s, depth)
	case p.take('['):
		return p.list(s, depth)
	}
	text, err := p.scalar()
	if err != nil || s == nil {
		return err
	}
	p.write(s, bytes.TrimSuffix(text, []byte(".0"))...) // as some programs write whole numbers
	if s.quantity {
		return checkQuantity(bytes.Trim(text, `" `))
	}
	if s.choices != nil {
		return p.checkChoice(string(unquote(text)), s.choices)
	}
	return nil
}

func (p *pruner) checkChoice(word string, choices []string) error {
	if word == "" || slices.Contains(choices, word) {
		return nil
	}
	p.unknown = true
	if !p.strict {
		return nil
	}
	return &fieldError{message: fmt.Sprintf("cannot be %.100q; %s", word, spelling.Advice(word, choices, "write one of "+strings.Join(choices, ", ")))}
}

func (p *pruner) object(s *shape, depth int) error {
	p.write(s, '{')
	start := len(p.out)
	for first := true; !p.take('}'); first = false {
		if !first && !p.take(',') {
			return errSyntax
		}
		key, err := p.key()
		if err != nil {
			return err
		}
		var inner *shape
		if s != nil {
			var declared bool
			if inner, declared = s.fields[string(unquote(key))]; !declared {
				inner, p.unknown = s.others, p.unknown || s.closed
			}
		}
		if len(p.out) > start {
			p.write(inner, ',')
		}
		p.write(inner, key...)
		p.write(inner, ':')
		if err := p.value(inner, depth+1); err != nil {
			return within(string(unquote(key)), err)
		}
	}
	p.write(s, '}')
	return nil
}

func (p *pruner) list(s *shape, depth int) error {
	p.write(s, '[')
	for i := 0; !p.take(']'); i++ {
		if i > 0 {
			if !p.take(',') {
				return errSyntax
			}
			p.write(s, ',')
		}
		if err := p.value(s, depth+1); err != nil {
			return within(strconv.Itoa(i), err)
		}
	}
	p.write(s, ']')
	return nil
}

// key returns a key with its quotes, and moves to its value.
func (p *pruner) key() ([]byte, error) {
	if p.peek() != '"' {
		return nil, errSyntax
	}
	key, err := p.scalar()
	if err != nil || !p.take(':') {
		return nil, errSyntax
	}
	p.peek()
	return key, nil
}

func (p *pruner) scalar() ([]byte, error) {
	quoted, start := p.peek() == '"', p.at
	if quoted {
		end := stringEnd(p.text, start+1)
		if end < 0 {
			return nil, errSyntax
		}
		p.at = end
		return p.text[start:end], nil
	}
	for p.at < len(p.text) && !isSpace(p.text[p.at]) && p.text[p.at] != ',' && p.text[p.at] != '}' && p.text[p.at] != ']' {
		p.at++
	}
	if !json.Valid(p.text[start:p.at]) {
		return nil, errSyntax
	}
	return p.text[start:p.at], nil
}

// stringEnd returns the offset past the quote that ends the string whose content starts at start, or -1.
func stringEnd(text []byte, start int) int {
	for at := start; ; {
		found := bytes.IndexByte(text[at:], '"')
		if found < 0 {
			return -1
		}
		quote := at + found
		escapes := quote
		for escapes > start && text[escapes-1] == '\\' {
			escapes--
		}
		at = quote + 1
		if (quote-escapes)%2 == 0 {
			return at
		}
	}
}

var longExponent = regexp.MustCompile(`\d\.?[eE][-+]?\d{3}`)

// checkQuantity comes before parsing, which takes minutes for a quantity such as 1e-999999999.
func checkQuantity(text []byte) error {
	const maxLength = 64
	switch {
	case bytes.HasPrefix(text, []byte("-")):
		return &fieldError{message: "must not be negative"}
	case len(text) > maxLength || bytes.ContainsAny(text, `eE`) && longExponent.Match(text):
		return &fieldError{message: "is out of range; write a quantity such as 500m or 2Gi"}
	}
	return nil
}
