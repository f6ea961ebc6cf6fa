package chart

import (
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

const (
	// Shorter text could be in a Secret by chance.
	minGenerated = 6
	// maxLead is how much of the text before a generated value identifies its place.
	maxLead = 24
)

// Dice stand in for the template functions that make random text, so that an upgrade can keep a generated password.
// A chart is rendered, Keep looks for the results in its Secrets, and it is rendered again with the old values in
// their place. Whatever the chart derives from a password, such as a URL or a checksum, then agrees with it.
type Dice struct {
	// results holds those of the calls so far, in order.
	results []string
	calls   int
}

// Funcs returns the functions for one rendering, which repeat the results of the one before.
func (d *Dice) Funcs() template.FuncMap {
	d.calls = 0
	originals, funcs := sprig.TxtFuncMap(), template.FuncMap{}
	for _, name := range []string{"randAlphaNum", "randAlpha", "randNumeric", "randAscii", "randBytes", "uuidv4"} {
		original := reflect.ValueOf(originals[name])
		funcs[name] = reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
			out := original.Call(args)
			if d.calls == len(d.results) {
				d.results = append(d.results, out[0].String())
			}
			out[0] = reflect.ValueOf(d.results[d.calls])
			d.calls++
			return out
		}).Interface()
	}
	return funcs
}

// Keep replaces each result that is in a rendered Secret with what the running one has in that place. It tells whether any changed.
func (d *Dice) Keep(rendered, running map[string]any) (changed bool) {
	fresh, old := secretValues(rendered), secretValues(running)
	for i, result := range d.results {
		for _, key := range slices.Sorted(maps.Keys(fresh)) {
			if kept, found := counterpart(result, fresh[key], old[key]); found {
				d.results[i], changed = kept, changed || kept != result
				break
			}
		}
	}
	return changed
}

func secretValues(secret map[string]any) map[string]string {
	values := map[string]string{}
	for _, field := range []string{"data", "stringData"} {
		entries, _ := secret[field].(map[string]any)
		for key, value := range entries {
			text, _ := value.(string)
			if values[key] = text; field == "data" {
				values[key] = decoded(text)
			}
		}
	}
	return values
}

func decoded(text string) string {
	plain, _ := base64.StdEncoding.DecodeString(text) // the member refuses what is not base64
	return string(plain)
}

// counterpart returns the text of the same length that old has where fresh has result.
func counterpart(result, fresh, old string) (string, bool) {
	if decoded(fresh) == result { // encoded twice
		fresh, old = result, decoded(old)
	}
	before, after, found := strings.Cut(fresh, result)
	if !found || len(result) < minGenerated {
		return "", false
	}
	lead := before[max(0, len(before)-maxLead, strings.LastIndexByte(before, '\n')):]
	if lead != "" && strings.Count(old, lead) != 1 {
		return "", false
	}
	_, rest, _ := strings.Cut(old, lead)
	if len(rest) < len(result) {
		return "", false
	}
	kept, rest := rest[:len(result)], rest[len(result):]
	return kept, rest[:min(1, len(rest))] == after[:min(1, len(after))]
}
