package chart

import (
	"encoding/base64"
	"strconv"
	"strings"
	"testing"
	"text/template"
)

func TestDiceKeepWhatASecretHas(t *testing.T) {
	for name, c := range map[string]struct {
		text, running, want string
	}{
		"a whole value":          {"{{ randAlphaNum 8 }}", "OLDOLD12", "OLDOLD12"},
		"inside other text":      {"user: new\npass: {{ randAlphaNum 8 }}\n", "user: old\npass: OLDOLD12\n", "user: new\npass: OLDOLD12\n"},
		"used twice":             {"{{ $p := randAlpha 8 }}{{ $p }}:{{ $p }}", "OLDOLDOL:x", "OLDOLDOL:OLDOLDOL"},
		"after another call":     {"{{ $_ := randAlpha 8 }}{{ randAlpha 8 }}", "OLDOLDOL", "OLDOLDOL"},
		"encoded once more":      {"{{ randAlpha 9 | b64 }}", "T0xET0xET0xE", "T0xET0xET0xE"},
		"bytes":                  {"{{ randBytes 6 }}", "T0xET0xE", "T0xET0xE"},
		"two in one line":        {"db://{{ randAlpha 6 }}:{{ randAlpha 8 }}@db", "db://OLDONE:OLDTWOTW@db", "db://OLDONE:OLDTWOTW@db"},
		"the later made first":   {"{{ $p := randAlpha 8 }}{{ randAlpha 6 }}:{{ $p }}", "OLDONE:OLDTWOTW", "OLDONE:OLDTWOTW"},
		"sections that moved":    {"b:\n pass: {{ randAlpha 6 }}\na:\n pass: {{ randAlpha 6 }}\n", "a:\n pass: OLDAAA\nb:\n pass: OLDBBB\n", "b:\n pass: OLDBBB\na:\n pass: OLDAAA\n"},
		"sections that changed":  {"a: 3\npass: {{ randAlpha 6 }}\nb: 4\npass: {{ randAlpha 6 }}\n", "a: 1\npass: OLDAAA\nb: 2\npass: OLDBBB\n", "a: 3\npass: OLDAAA\nb: 4\npass: OLDBBB\n"},
		"a new section":          {"a:\n pass: OLDAAA\nb:\n pass: {{ randAlpha 6 }}\n", "a:\n pass: OLDAAA\n", ""},
		"in lower case":          {"{{ randAlpha 16 | lower }}", "oldoldoldoldoldo", "oldoldoldoldoldo"},
		"in two Secrets":         {"{{ $u := randAlpha 6 }}{{ $u }}|db://{{ $u }}:{{ randAlpha 8 }}@db", "OLDONE|db://OLDONE:OLDTWOTW@db", "OLDONE|db://OLDONE:OLDTWOTW@db"},
		"in two cases":           {"{{ $p := randAlpha 32 }}{{ lower $p }}|{{ $p }}", strings.Repeat("ab", 16) + "|" + strings.Repeat("aB", 16), strings.Repeat("ab", 16) + "|" + strings.Repeat("aB", 16)},
		"a longer one is wanted": {"{{ randAlpha 16 }}", "OLDOLDOL", ""},
		"a shorter one":          {"{{ randAlpha 6 }}", "OLDOLDOL", ""},
		"its place is unclear":   {"pass: {{ randAlpha 8 }}", "pass: OLDOLDOL pass: OLDOLDOL", ""},
		"there was none":         {"{{ randAlpha 8 }}", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			var dice Dice
			encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
			render := func() string {
				var out strings.Builder
				if err := template.Must(template.New("").Funcs(dice.Funcs()).Funcs(template.FuncMap{"b64": encode, "lower": strings.ToLower}).Parse(c.text)).Execute(&out, nil); err != nil {
					t.Fatal(err)
				}
				return out.String()
			}
			secrets := func(text string) map[string]map[string]any {
				all := map[string]map[string]any{}
				for i, value := range strings.Split(text, "|") {
					all[strconv.Itoa(i)] = map[string]any{"data": map[string]any{"k": encode(value)}}
				}
				return all
			}
			first := render()
			changed := dice.Keep(secrets(first), secrets(c.running))
			want := c.want
			if want == "" {
				want = first
			}
			if got := render(); got != want || changed != (c.want != "") {
				t.Errorf("got %q (changed: %t), want %q", got, changed, want)
			}
		})
	}
}
