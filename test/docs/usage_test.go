package docs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

var (
	quoted     = regexp.MustCompile(`'[^']*'|"[^"$]*"|\s#.*`)
	invocation = regexp.MustCompile(`(?m)(?:^|[|;&(]|\b(?:until|if|then|do) |run:|go run \./cmd/)[ \t]*atoll ([^|;&)\n]*)`)
	flagName   = regexp.MustCompile(`^\[?(--[a-z][a-z-]*|-[a-zA-Z])`)
	verb       = regexp.MustCompile(`^[a-z][a-z-]*$`)
	helpFlag   = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)`)
	helpVerb   = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) +[A-Z]`)
)

// usage has the flags and subcommands that --help lists, for each command that was asked for.
type usage map[string][]string

func (u usage) of(t *testing.T, path []string) []string {
	t.Helper()
	key := strings.Join(path, " ")
	if u[key] == nil {
		help := rig.Command{Args: append(slices.Clone(path), "--help")}.Run(t).Stdout
		for _, match := range slices.Concat(helpFlag.FindAllStringSubmatch(help, -1), helpVerb.FindAllStringSubmatch(help, -1)) {
			u[key] = append(u[key], match[1:]...)
		}
	}
	return u[key]
}

// faults names the commands and flags in a text for the shell that atoll does not have.
func (u usage) faults(t *testing.T, script string) []string {
	t.Helper()
	var faults []string
	script = quoted.ReplaceAllString(strings.ReplaceAll(script, "\\\n", " "), "")
	for _, match := range invocation.FindAllStringSubmatch(script, -1) {
		words, depth := strings.Fields(match[1]), 0
		for depth < len(words) && verb.MatchString(words[depth]) && slices.Contains(u.of(t, words[:depth]), words[depth]) {
			depth++
		}
		known, name := u.of(t, words[:depth]), strings.TrimSpace("atoll "+strings.Join(words[:depth], " "))
		if depth < len(words) && verb.MatchString(words[depth]) && slices.ContainsFunc(known, verb.MatchString) {
			faults = append(faults, fmt.Sprintf("%s has no command %s", name, words[depth]))
			continue
		}
		for _, word := range words[depth:] {
			if flag := flagName.FindStringSubmatch(word); flag != nil && !slices.Contains(known, flag[1]) {
				faults = append(faults, fmt.Sprintf("%s has no flag %s", name, flag[1]))
			}
		}
	}
	return faults
}

func TestCommandsAndFlagsExist(t *testing.T) {
	known := usage{}
	for _, p := range pages(t) {
		scripts := slices.Clone(p.code)
		for _, b := range p.blocks {
			if b.language == "yaml" { // a pipeline's steps
				scripts = append(scripts, b.text)
			}
			for _, c := range b.commands() {
				scripts = append(scripts, c.text)
			}
		}
		for _, script := range scripts {
			for _, fault := range known.faults(t, script) {
				t.Errorf("%s: %s, in: %s", p.path, fault, script)
			}
		}
	}

	for script, want := range map[string]string{
		"atoll aply -f app":                                "atoll has no command aply",
		"go run ./cmd/atoll demo --quit":                   "atoll demo has no flag --quit",
		"(umask 077; atoll token make > token.yaml)":       "atoll token has no command make",
		"atoll token create \\\n  [--days=1]":              "atoll token create has no flag --days",
		"atoll render -f app | atoll qos -z -":             "atoll qos has no flag -z",
		"atoll patch cm a -p 'x: --y' | grep -c z # --all": "",
		"helm install atoll ./chart --set a=b":             "",
	} {
		if got := strings.Join(known.faults(t, script), "; "); got != want {
			t.Errorf("the check finds %q in %q, want %q", got, script, want)
		}
	}
}
