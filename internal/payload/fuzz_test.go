package payload

import (
	"bytes"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func FuzzUnpackGivesTheContentOrSaysDamaged(f *testing.F) {
	f.Add([]byte(`{"format":1,"objects":[{"a":"aaaaaaaaaaaaaaaaaaaaaaaa"}]}`), []byte{0, 0, 0, 0, 0x40}, false)
	f.Add([]byte{}, []byte{1}, true)
	f.Fuzz(func(t *testing.T, content, damage []byte, secret bool) {
		packed, err := Pack(content, secret)
		if err != nil {
			t.Fatal(err)
		}
		stored, secrets := packed.For(Owner{Kind: appsapi.KindDescription, Name: "shop"})
		if secret && len(stored.Data) > 0 {
			t.Fatal("secret content is inline")
		}
		read := func(name string) (*corev1.Secret, error) {
			for _, s := range secrets {
				if s.Name == name {
					return s, nil
				}
			}
			return nil, errors.New("not found")
		}
		if got, err := Unpack(stored, read); err != nil || !bytes.Equal(got, content) {
			t.Fatalf("got %q and error %v", got, err)
		}
		// Inline data and the Secrets' parts are both slices of this.
		for i := range min(len(damage), len(packed.compressed)) {
			packed.compressed[i] ^= damage[i]
		}
		if got, err := Unpack(stored, read); !errors.Is(err, ErrDamaged) && (err != nil || !bytes.Equal(got, content)) {
			t.Fatalf("after damage, got %q and error %v", got, err)
		}
	})
}
