package content

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/atoll-fleet/atoll/internal/fleet"
)

// checkStable wants whatever is read to be written in a form that reads and writes as itself, since digests are of those bytes.
func checkStable[T any](t *testing.T, text []byte, decode func([]byte) (T, error), encode func(T) ([]byte, error)) {
	t.Helper()
	var forms [2][]byte
	for i := range forms {
		value, err := decode(text)
		if err != nil && i == 0 {
			return
		} else if err != nil {
			t.Fatalf("%s cannot be read back: %v", text, err)
		}
		if text, err = encode(value); err != nil {
			t.Fatal(err)
		}
		forms[i] = text
	}
	if !bytes.Equal(forms[0], forms[1]) {
		t.Fatalf("%s became %s", forms[0], forms[1])
	}
}

func FuzzFormatsAreStable(f *testing.F) {
	const object = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a","namespace":"b"},"data":{"k":"<é>"},"n":9007199254740993}`
	for _, fields := range []string{
		`"objects":[` + object + `],"releases":[{"digest":"sha256:0"}]`, `"objects":[null]`, `"releases":[null]`,
		`"templates":[` + object + `],"globalizations":[{"name":"g"}],"charts":[{"ref":{"kind":"ConfigMap","namespace":"b","name":"a"}}]`,
		`"cluster":{"name":"east","labels":{"a":"b"}},"localizations":[{"name":"l"}]`,
		`"changes":[{"number":2,"time":"2025-03-01T10:00:00Z","revision":1,"sources":{"cluster":{"name":"east"}}}]`,
	} {
		f.Add([]byte(`{"format":1,` + fields + `}`))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		checkStable(t, text, DecodeSources, EncodeSources)
		checkStable(t, text, DecodeHistory, EncodeHistory)
		checkStable(t, text, DecodeRevision, EncodeRevision)
		checkStable(t, text, DecodeReleases, func(releases []*fleet.Release) ([]byte, error) {
			for _, release := range releases {
				if release == nil {
					t.Fatal("a release is nil")
				}
			}
			return EncodeDelivery(nil, releases)
		})
		checkStable(t, text, DecodeObjects, func(objects []map[string]any) ([]byte, error) {
			var texts [][]byte
			for _, object := range objects {
				text, err := json.Marshal(object)
				if object == nil || err != nil {
					t.Fatalf("an object is %s (error %v)", text, err)
				}
				texts = append(texts, text)
			}
			return EncodeObjects(texts), nil
		})
	})
}
