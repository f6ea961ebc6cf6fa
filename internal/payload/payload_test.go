package payload

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
	corev1 "k8s.io/api/core/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func stored(t *testing.T, content []byte, secret bool) (appsapi.Payload, []*corev1.Secret) {
	t.Helper()
	packed, err := Pack(content, secret)
	if err != nil {
		t.Fatal(err)
	}
	return packed.For(Owner{Kind: appsapi.KindRevision, Namespace: "team", Name: "app-1"})
}

func readerOf(secrets []*corev1.Secret) SecretReader {
	return func(name string) (*corev1.Secret, error) {
		for _, secret := range secrets {
			if secret.Name == name {
				return secret, nil
			}
		}
		return nil, fs.ErrNotExist
	}
}

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return content
}

func TestRoundTrip(t *testing.T) {
	for name, tc := range map[string]struct {
		content []byte
		secret  bool
		secrets int
	}{
		"empty":                  {nil, false, 0},
		"large but compressible": {bytes.Repeat([]byte("replicas "), 1<<20), false, 0},
		"small but secret":       {[]byte("password"), true, 1},
		"too large for one":      {noise(2 << 20), false, 3},
	} {
		t.Run(name, func(t *testing.T) {
			payload, secrets := stored(t, tc.content, tc.secret)
			if len(secrets) != tc.secrets || (len(payload.Data) == 0) != (tc.secrets > 0) {
				t.Fatalf("%d Secrets and %d bytes inline, want %d Secrets", len(secrets), len(payload.Data), tc.secrets)
			}
			for _, secret := range secrets {
				if size := len(secret.Data[partKey]); size > corev1.MaxSecretSize {
					t.Errorf("a Secret of %d bytes", size)
				}
			}
			if got, err := Unpack(payload, readerOf(secrets)); err != nil || !bytes.Equal(got, tc.content) {
				t.Errorf("got %d bytes and error %v, want the %d that were packed", len(got), err, len(tc.content))
			}
		})
	}
}

func TestDamageIsNeverTakenForContent(t *testing.T) {
	payload, secrets := stored(t, noise(2<<20), false)
	if _, err := Unpack(payload, readerOf(secrets[1:])); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with a Secret missing: %v", err)
	}
	other, _ := stored(t, []byte("other"), false)

	var bomb bytes.Buffer
	writer, err := zstd.NewWriter(&bomb, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		t.Fatal(err)
	}
	writer.ResetContentSize(&bomb, MaxContent+1<<20)
	for range MaxContent>>20 + 1 {
		_, _ = writer.Write(make([]byte, 1<<20))
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}

	for name, damaged := range map[string]appsapi.Payload{
		"a part short":   {Digest: payload.Digest, Encoding: appsapi.EncodingZstd, Secrets: payload.Secrets[:2]},
		"no parts":       {Digest: payload.Digest, Encoding: appsapi.EncodingZstd},
		"other content":  {Digest: payload.Digest, Encoding: appsapi.EncodingZstd, Data: other.Data},
		"past the limit": {Digest: payload.Digest, Encoding: appsapi.EncodingZstd, Data: bomb.Bytes()},
	} {
		_, err := Unpack(damaged, readerOf(secrets))
		if !errors.Is(err, ErrDamaged) || errors.Is(err, zstd.ErrDecoderSizeExceeded) != (name == "past the limit") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
