// Package patch applies patches to decoded JSON values, and traces who wrote each field.
//
// Values hold only JSON's types, with numbers as int64 or float64. No function changes a value that it is
// given: a result shares what is untouched with its input. Errors name paths and never quote a document's values.
package patch

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// The limits on patches and their results.
const (
	MaxOperations = 10_000
	MaxDepth      = 1_000
	MaxBytes      = 3 << 20
)

var (
	// ErrMissing means that a path is not in the document.
	ErrMissing = errors.New("does not exist")
	// ErrTestFailed means that a test operation found another value.
	ErrTestFailed = errors.New("the test failed")
	// ErrTooLarge means that a result is larger than MaxBytes.
	ErrTooLarge = fmt.Errorf("the result is larger than the limit of %d MiB", MaxBytes>>20)

	errTooDeep = fmt.Errorf("the result is nested deeper than the limit of %d", MaxDepth)
)

// Action is what an Edit did.
type Action int

const (
	// Set replaced the value at Path, or added a key.
	Set Action = iota
	// Insert added a list item before the one at Path.
	Insert
	// Remove took away the value at Path, or found a key absent that was meant to be.
	Remove
	// Reorder moved the list item at From to Path, in the same list.
	Reorder
	// Rewrite changed parts of the string at Path, as Text describes.
	Rewrite
)

// Edit is one step that a patch took. Its paths are those of the document after the steps before.
type Edit struct {
	Action Action
	Path   Pointer
	// From is where a moved or copied value was found.
	From  Pointer
	Value any
	Text  *TextEdit
}

// TextEdit is a change to the document that a string holds.
type TextEdit struct {
	Before, After any
	Edits         []Edit
}

// Equal compares as RFC 6902 does, so 1 equals 1.0.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case int64:
		if b, ok := b.(float64); ok {
			return b == math.Trunc(b) && b >= math.MinInt64 && b < math.MaxInt64 && int64(b) == a
		}
	case float64:
		if b, ok := b.(int64); ok {
			return Equal(b, a)
		}
	}
	return a == b
}

// TypeName gives a value's type in the words of messages, such as "a list".
func TypeName(value any) string {
	switch value.(type) {
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	case string:
		return "a string"
	case bool:
		return "a boolean"
	case nil:
		return "null"
	default:
		return "a number"
	}
}

// budget counts down the bytes that values take as JSON, erring on the low side.
type budget int

// spend stops at the first limit that a value breaks, so it is quick however large the value is.
func (b *budget) spend(value any, depth int) error {
	*b--
	switch value := value.(type) {
	case string:
		*b -= budget(len(value) + 1)
	case map[string]any:
		if depth >= MaxDepth {
			return errTooDeep
		}
		for key, child := range value {
			*b -= budget(len(key) + len(`"":,`))
			if err := b.spend(child, depth+1); err != nil {
				return err
			}
		}
	case []any:
		if depth >= MaxDepth {
			return errTooDeep
		}
		*b -= budget(len(value))
		for _, child := range value {
			if err := b.spend(child, depth+1); err != nil {
				return err
			}
		}
	}
	if *b < 0 {
		return ErrTooLarge
	}
	return nil
}

func sortedKeys[V any](m map[string]V) []string {
	keys := make([]string, 0, len(m))
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}
