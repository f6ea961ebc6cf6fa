package chart

import (
	"encoding/base64"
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
				if err := template.Must(template.New("").Funcs(dice.Funcs()).Funcs(template.FuncMap{"b64": encode}).Parse(c.text)).Execute(&out, nil); err != nil {
					t.Fatal(err)
				}
				return out.String()
			}
			first := render()
			changed := dice.Keep(map[string]any{"stringData": map[string]any{"k": first}}, map[string]any{"data": map[string]any{"k": encode(c.running)}})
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
