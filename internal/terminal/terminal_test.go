package terminal

import (
	"os"
	"testing"
)

func TestTheEnvironmentDecidesAtATerminal(t *testing.T) {
	for name, c := range map[string]struct {
		env            map[string]string
		escapes, color bool
	}{
		"xterm":            {map[string]string{"TERM": "xterm"}, true, true},
		"NO_COLOR":         {map[string]string{"TERM": "xterm", "NO_COLOR": "0"}, true, false},
		"dumb":             {map[string]string{"TERM": "dumb", "WT_SESSION": "1"}, false, false},
		"no TERM":          {nil, false, false},
		"Windows Terminal": {map[string]string{"WT_SESSION": "1"}, true, true},
	} {
		getenv := func(key string) string { return c.env[key] }
		if escapes, color := understandsEscapes(getenv), wantsColor(getenv); escapes != c.escapes || color != c.color {
			t.Errorf("%s: escapes %t and colour %t, want %t and %t", name, escapes, color, c.escapes, c.color)
		}
	}
}

func TestAPipeIsPlain(t *testing.T) {
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	if Is(w) || Steerable(w) || Colored(w) || Width(w) != 0 {
		t.Error("a pipe was taken for a terminal")
	}
}
