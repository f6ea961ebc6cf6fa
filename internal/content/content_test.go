package content

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Hubs hold documents like these. They must open in every later release, and encode to the
// same bytes: a Revision is cut when its digest would differ.
const (
	storedObject   = `{"apiVersion":"example.com/v1","kind":"Counter","metadata":{"name":"c"},"spec":{"id":9007199254740993}}`
	storedSpec     = `"spec":{"overridePolicy":"ApplyNow","priority":0,"feed":{"kind":"*"},"overrides":[{"name":"e","type":"MergePatch","value":"{}","substitute":true}]}`
	storedObjects  = `{"format":1,"objects":[` + storedObject + `]}`
	storedRevision = `{"format":1,"templates":[` + storedObject + `],"globalizations":[{"kind":"Globalization","name":"g",` + storedSpec + `,"clusterAffinity":{"matchLabels":{"a":"b"}}}]}`
	storedSources  = `{"format":1,"cluster":{"name":"east","namespace":"ns","id":"1","labels":{"a":"b"},"annotations":{"c":"d"}},` +
		`"localizations":[{"kind":"Localization","namespace":"ns","name":"l",` + storedSpec + `}]}`
	storedHistory = `{"format":1,"changes":[{"number":3,"time":"2027-01-15T08:00:00.000001Z","cause":"why","restores":1,"series":"s","keeps":[1],"revision":2,"objects":"o",` +
		`"inputs":{"subscriptionUID":"u","subscriptionGeneration":4,"templates":"t","sync":"a","clusterSync":"b","overrides":[{"kind":"Localization","name":"l","policy":"ApplyNow","digest":"d"}]},` +
		`"sources":{"cluster":{"name":"east","namespace":"ns","id":"1"},"localizations":[{"kind":"Localization","namespace":"ns","name":"l",` + storedSpec + `}]}}]}`
)

func again[T any](decode func([]byte) (T, error), encode func(T) ([]byte, error)) func(string) ([]byte, error) {
	return func(text string) ([]byte, error) {
		value, err := decode([]byte(text))
		if err != nil {
			return nil, err
		}
		return encode(value)
	}
}

func TestStoredFormats(t *testing.T) {
	for stored, roundTrip := range map[string]func(string) ([]byte, error){
		storedRevision: again(DecodeRevision, EncodeRevision),
		storedSources:  again(DecodeSources, EncodeSources),
		storedHistory:  again(DecodeHistory, EncodeHistory),
		storedObjects: again(DecodeObjects, func(objects []map[string]any) ([]byte, error) {
			encoded, err := json.Marshal(objects[0])
			return EncodeObjects([][]byte{encoded}), err
		}),
	} {
		if got, err := roundTrip(stored); err != nil || string(got) != stored {
			t.Errorf("got  %s, %v\nwant %s", got, err, stored)
		}
		if _, err := roundTrip(strings.Replace(stored, `"format":1`, `"format":2`, 1)); err == nil || !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("a newer format gives error %v", err)
		}
	}
}

func TestASecretsManifestShowsOnlyItsIdentity(t *testing.T) {
	secret, err := fleet.ParseTemplate([]byte(`{"apiVersion":"v1","kind":"Secret","stringData":{"k":"hunter2"},
		"metadata":{"namespace":"team","name":"db","labels":{"a":"b"},"annotations":{"copy":"hunter2"}}}`), "")
	if err != nil {
		t.Fatal(err)
	}
	manifest, parts, err := WrapTemplate(secret, "m")
	if err != nil {
		t.Fatal(err)
	}
	if encoded, _ := json.Marshal(manifest); strings.Contains(string(encoded), "hunter2") || manifest.Payload.Data != nil {
		t.Errorf("the Manifest holds the data: %s", encoded)
	}
	if head, err := TemplateHead(manifest); err != nil || head.Ref != secret.Ref || head.Digest != secret.Digest || head.Labels["a"] != "b" {
		t.Errorf("head = %+v, %v", head, err)
	}
	whole, err := OpenTemplate(manifest, func(string) (*corev1.Secret, error) { return parts[0], nil })
	if err != nil || string(whole.JSON) != string(secret.JSON) {
		t.Errorf("opened %+v, %v", whole, err)
	}
}
