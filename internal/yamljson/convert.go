package yamljson

import (
	"encoding/base64"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const (
	// Aliases may add aliasAllowance to a text, and aliasFactor times its own size.
	aliasAllowance = 4 << 20
	aliasFactor    = 10
	// nodeWeight is what a node counts for beside its text, so that empty ones are not free.
	nodeWeight = 8
	// maxErrors bounds the faults reported of one document.
	maxErrors = 20
)

// converter turns syntax trees into values. One serves a whole text, so that its documents share an alias budget.
type converter struct {
	budget  int
	alias   *yaml.Node // the outermost alias being expanded
	errs    []*Error
	stopped bool
}

func newConverter(textSize int) *converter {
	return &converter{budget: aliasAllowance + aliasFactor*textSize}
}

func (c *converter) convert(root *yaml.Node) (any, []*Error) {
	c.errs, c.stopped = nil, false
	if value := c.value(root, 0); c.errs == nil {
		return value, nil
	}
	return nil, c.errs
}

func (c *converter) fail(node *yaml.Node, format string, args ...any) {
	// A fault met through an alias was reported at its anchor.
	if c.alias == nil || c.errs == nil {
		c.errs = append(c.errs, &Error{Line: node.Line, Message: fmt.Sprintf(format, args...)})
	}
	c.stopped = c.stopped || len(c.errs) >= maxErrors
}

func (c *converter) exceed(node *yaml.Node, format string, args ...any) {
	c.errs = append(c.errs, &Error{Line: node.Line, Message: fmt.Sprintf(format, args...), OverLimit: true})
	c.stopped = true
}

func (c *converter) overspend(alias *yaml.Node) {
	c.exceed(alias, "aliases expand to more than %d MiB plus %d times the size of the text; use fewer", aliasAllowance>>20, aliasFactor)
}

func (c *converter) value(node *yaml.Node, depth int) any {
	if c.stopped {
		return nil
	}
	if c.alias != nil {
		if c.budget -= nodeWeight + len(node.Value); c.budget < 0 {
			c.overspend(c.alias)
			return nil
		}
	}
	switch {
	case node.Kind == yaml.ScalarNode:
		return c.scalar(node)
	case node.Kind == yaml.AliasNode:
		if c.alias == nil {
			c.alias = node
			defer func() { c.alias = nil }()
		}
		return c.value(node.Alias, depth)
	case depth >= MaxDepth:
		c.exceed(node, "nesting is deeper than the limit of %d levels, or an anchor contains itself", MaxDepth)
		return nil
	case node.Kind == yaml.MappingNode:
		return c.mapping(node, depth)
	}
	items := make([]any, len(node.Content))
	for i, item := range node.Content {
		items[i] = c.value(item, depth+1)
	}
	return items
}

// IsMergeKey tells whether a key is YAML's <<, which brings in the entries of other maps.
func IsMergeKey(key *yaml.Node) bool { return key.Tag == "!!merge" }

func (c *converter) mapping(node *yaml.Node, depth int) map[string]any {
	entries := make(map[string]any, len(node.Content)/2)
	var merges []*yaml.Node
	for i := 0; i < len(node.Content) && !c.stopped; i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if key.Alias != nil {
			if c.budget -= len(key.Alias.Value); c.budget < 0 {
				c.overspend(key)
				break
			}
			key = key.Alias
		} else if c.alias != nil {
			c.budget -= len(key.Value)
		}
		first, _ := utf8.DecodeRuneInString(key.Value)
		switch _, duplicate := entries[key.Value]; {
		case key.Kind == yaml.MappingNode && node.Style&yaml.FlowStyle != 0:
			c.fail(key, "%s", templateMessage)
		case key.Kind != yaml.ScalarNode:
			c.fail(key, "a key must be a string, not a map or a list")
		case IsMergeKey(key):
			merges = append(merges, value)
		case key.Style == 0 && first >= utf8.RuneSelf && strings.ContainsRune(oddSpaces, first):
			c.fail(key, "%s", oddSpaceMessage)
			c.stopped = true
		case duplicate && key.Value == "apiVersion":
			c.fail(key, `the key "apiVersion" appears twice; put a line with --- between objects`)
			c.stopped = true
		case duplicate:
			c.fail(key, "the key %.100q appears twice in one map; remove one", key.Value)
		default:
			// Keys stay as written: nobody who writes y or on as a key means "true".
			entries[key.Value] = c.value(value, depth+1)
		}
	}
	for _, merge := range merges {
		c.merge(entries, merge, depth)
	}
	return entries
}

func (c *converter) merge(entries map[string]any, node *yaml.Node, depth int) {
	value := c.value(node, depth+1)
	sources, isList := value.([]any)
	if !isList {
		sources = []any{value}
	}
	for _, source := range sources {
		inherited, isMap := source.(map[string]any)
		if !isMap && !c.stopped {
			c.fail(node, "<< needs a map, or a list of maps")
		}
		for key, entry := range inherited {
			if _, own := entries[key]; !own {
				entries[key] = entry
			}
		}
	}
}

func (c *converter) scalar(node *yaml.Node) any {
	if node.Style == 0 {
		return resolve(node.Value)
	}
	if node.Style&yaml.TaggedStyle == 0 {
		return node.Value
	}
	switch node.Tag {
	case "!!binary":
		decoded, err := base64.StdEncoding.DecodeString(node.Value)
		if err != nil {
			c.fail(node, "a !!binary value must be base64")
		}
		return strings.ToValidUTF8(string(decoded), string(utf8.RuneError))
	case "!!int", "!!float", "!!bool", "!!null":
		value := resolve(node.Value)
		if _, isString := value.(string); isString {
			c.fail(node, "the value does not fit its tag %s", node.Tag)
		}
		return value
	}
	return node.Value
}

var floatSyntax = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)

// resolve reads a plain scalar. JSON has no .inf or .nan, so they stay strings, as dates do.
func resolve(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true
	case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false
	}
	if !startsLikeNumber(text) {
		return text
	}
	digits := strings.ReplaceAll(text, "_", "")
	if n, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return n
	}
	if n, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return float64(n)
	}
	if !floatSyntax.MatchString(digits) {
		return text
	}
	f, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return text
	}
	// JSON writes 1.0 as 1, so this is what the value would be once it had been stored.
	if f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 {
		return int64(f)
	}
	return f
}

func startsLikeNumber(text string) bool {
	return text[0] >= '0' && text[0] <= '9' || text[0] == '-' || text[0] == '+' || text[0] == '.'
}

// ValueOf returns the value of a node in a Document that has no errors.
func ValueOf(node *yaml.Node) any {
	return (&converter{budget: math.MaxInt}).value(node, 0)
}
