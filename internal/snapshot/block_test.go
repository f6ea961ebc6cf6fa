package snapshot

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

func objectsOf(entries []entry) (objects []any, sound bool) {
	for _, e := range entries {
		if e.err != nil {
			return nil, false
		}
		if e.object != nil {
			objects = append(objects, e.object, e.line)
		}
	}
	return objects, true
}

// The short cut must take kubectl's layout, and whatever else it takes it must read as the parser does.
func TestBlockReaderAgreesWithTheParser(t *testing.T) {
	testenv.SeedRapid()
	clean := asYAML(realPods(2))
	if entries, ok := new(decoder).decodeBlock(fragment{text: []byte(resumedList + clean)}); !ok || len(entries) != 2 {
		t.Fatalf("kubectl's layout gave %d objects", len(entries))
	}
	values := []string{
		"", "null", "~", "no", "010", "1e3", "1_0", "0x1F", "2025-03-01", "a b", "a #b", "a:b", "'a'", `"a\u0062"`, `""`, "''", "{}", "[]",
		"{cpu: 1}", "[a]", "&x a", "!!str 1", "|-", ">", "-1", ".5", "a\n                  b", "\n                  a",
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			lines := strings.Split(clean, "\n")
			at := rapid.IntRange(0, len(lines)-1).Draw(t, "line")
			key, _, _ := strings.Cut(lines[at], ":")
			lines[at] = rapid.SampledFrom([]string{
				"", " " + lines[at], "  " + lines[at], strings.TrimPrefix(lines[at], "  "), lines[at] + " # note", "# note\n\n" + lines[at],
				key + ": " + rapid.SampledFrom(values).Draw(t, "value"),
			}).Draw(t, "change")
			f := fragment{text: []byte(resumedList + strings.Join(lines, "\n")), line: 1, listKind: "List"}
			want, sound := objectsOf(new(decoder).decodeYAML(f))
			if entries, ok := new(decoder).decodeBlock(f); ok && sound {
				if got, _ := objectsOf(entries); !reflect.DeepEqual(want, got) {
					t.Fatalf("(-parser +short cut):\n%s", cmp.Diff(want, got))
				}
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	pods := list("List", realPods(5000))
	for name, text := range map[string]string{"JSON": asJSON(pods), "YAML": asYAML(pods)} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if err := Read(strings.NewReader(text), name, func(runtime.Object) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
