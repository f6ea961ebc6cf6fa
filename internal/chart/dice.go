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
	// maxContext is how much of it may be needed to tell two such places apart.
	maxContext = 512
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
// It takes all of a chart's Secrets at once, by any names, since one may hold a result that leads to another's.
func (d *Dice) Keep(rendered, running map[string]map[string]any) (changed bool) {
	fresh, old := secretValues(rendered), secretValues(running)
	// One result may be in the text that leads to another, which is then found in the next round.
	for again, settled := true, map[int]bool{}; again; {
		again = false
		for i, result := range d.results {
			if settled[i] {
				continue
			}
			if kept, found := restore(result, fresh, old); found {
				d.results[i], changed, settled[i], again = kept, changed || kept != result, true, true
			}
		}
	}
	return changed
}

// spellings are what a chart may do to a result that leaves an old value, given in its place, as it is.
var spellings = []func(string) string{func(text string) string { return text }, strings.ToLower, strings.ToUpper}

// restore finds what old has in the place of a result, and puts that into fresh.
func restore(result string, fresh, old map[string]string) (string, bool) {
	for _, spell := range spellings {
		for _, key := range slices.Sorted(maps.Keys(fresh)) {
			if kept, found := counterpart(spell(result), fresh[key], old[key]); found && spell(kept) == kept {
				for key, text := range fresh {
					fresh[key] = strings.ReplaceAll(text, spell(result), kept)
				}
				return kept, true
			}
		}
	}
	return "", false
}

func secretValues(secrets map[string]map[string]any) map[string]string {
	values := map[string]string{}
	for name, secret := range secrets {
		for _, field := range []string{"data", "stringData"} {
			entries, _ := secret[field].(map[string]any)
			for key, value := range entries {
				text, _ := value.(string)
				if field == "data" {
					text = decoded(text)
				}
				values[name+"/"+key] = text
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
	rest, found := samePlace(fresh, len(before), old)
	if !found || len(rest) < len(result) {
		return "", false
	}
	kept, rest := rest[:len(result)], rest[len(result):]
	return kept, rest[:min(1, len(rest))] == after[:min(1, len(after))]
}

// samePlace returns old from the place that corresponds to an offset in fresh, going by the text that leads to it.
func samePlace(fresh string, offset int, old string) (string, bool) {
	if offset == 0 {
		return old, true
	}
	before := fresh[:offset]
	start := max(0, offset-maxLead, strings.LastIndexByte(before, '\n'))
	// Several sections of a file may have a "password:", so what is above it has to tell them apart.
	for from := start; from >= max(0, offset-maxContext) && strings.Contains(old, before[from:]); from-- {
		if lead := before[from:]; strings.Count(old, lead) == 1 && strings.Count(fresh, lead) == 1 {
			_, rest, _ := strings.Cut(old, lead)
			return rest, true
		}
	}
	// Failing that, their order does, unless one has come or gone.
	lead := before[start:]
	if strings.Count(old, lead) != strings.Count(fresh, lead) {
		return "", false
	}
	n := strings.Count(before, lead)
	return strings.SplitN(old, lead, n+1)[n], true
}
