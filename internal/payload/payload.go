// Package payload stores content in API objects: compressed and inline, or in immutable
// Secrets beside its owner when it is secret or too large.
package payload

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

const (
	// MaxContent bounds content before compression, and so what a damaged payload can expand to.
	MaxContent = 256 << 20
	// SecretType is the type of every payload Secret.
	SecretType corev1.SecretType = "apps.clusternet.io/payload"

	// An owner has up to three payloads, each a third larger as base64, and etcd takes 1.5 MiB.
	maxInline = 320 << 10
	// Kubernetes limits a Secret's data to 1 MiB.
	maxPart = 960 << 10
	partKey = "part"
)

// ErrDamaged means that stored bytes are not what their payload describes.
var ErrDamaged = errors.New("the payload is damaged")

var (
	encoder = sync.OnceValues(func() (*zstd.Encoder, error) { return zstd.NewWriter(nil, zstd.WithZeroFrames(true)) })
	decoder = sync.OnceValues(func() (*zstd.Decoder, error) { return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxContent)) })
)

// Owner is the object that a payload is for.
type Owner struct {
	Kind, Namespace, Name string
	// Labels go on the payload's Secrets.
	Labels map[string]string
}

// Packed is compressed content, which any number of owners can be given.
type Packed struct {
	Digest     string
	compressed []byte
	secret     bool
}

// Pack compresses content. Secret content is never put inline.
func Pack(content []byte, secret bool) (Packed, error) {
	if len(content) > MaxContent {
		return Packed{}, fmt.Errorf("%d MiB of content is over the limit of %d MiB; split it between Subscriptions", len(content)>>20, MaxContent>>20)
	}
	compressor, err := encoder()
	if err != nil {
		return Packed{}, err
	}
	return Packed{Digest: fleet.Digest(content), compressed: compressor.EncodeAll(content, nil), secret: secret}, nil
}

// For returns the owner's payload, and the Secrets to create before the owner is written.
func (p Packed) For(owner Owner) (appsapi.Payload, []*corev1.Secret) {
	payload := appsapi.Payload{Digest: p.Digest, Encoding: appsapi.EncodingZstd}
	if !p.secret && len(p.compressed) <= maxInline {
		payload.Data = p.compressed
		return payload, nil
	}
	labels := map[string]string{appsapi.LabelPayloadOf: owner.Kind}
	maps.Copy(labels, owner.Labels)
	var secrets []*corev1.Secret
	for part := range slices.Chunk(p.compressed, maxPart) {
		// With the owner in the name no Secret is shared, so deleting one cannot harm another owner.
		name := "atoll-" + strings.ToLower(owner.Kind) + "-" + fleet.Hash(owner.Name, fleet.Digest(part))
		payload.Secrets = append(payload.Secrets, name)
		secrets = append(secrets, &corev1.Secret{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: name, Labels: maps.Clone(labels)},
			Type:       SecretType,
			Immutable:  ptr.To(true),
			Data:       map[string][]byte{partKey: part},
		})
	}
	return payload, secrets
}

// SecretReader returns a Secret from the namespace of a payload's owner.
type SecretReader func(name string) (*corev1.Secret, error)

// Unpack returns a payload's content, checked against its digest.
func Unpack(payload appsapi.Payload, read SecretReader) ([]byte, error) {
	if payload.Encoding == encodingArchive {
		return readArchive(payload.Digest, read)
	}
	if payload.Encoding != appsapi.EncodingZstd {
		return nil, fmt.Errorf("payload encoding %q is unknown to this release; upgrade Atoll", payload.Encoding)
	}
	compressed := slices.Clip(payload.Data)
	for _, name := range payload.Secrets {
		secret, err := read(name)
		if err != nil {
			return nil, fmt.Errorf("read payload Secret %s: %w", name, err)
		}
		if compressed = append(compressed, secret.Data[partKey]...); len(compressed) > 2*MaxContent {
			return nil, fmt.Errorf("%w: its parts are larger than any content could be", ErrDamaged)
		}
	}
	decompressor, err := decoder()
	if err != nil {
		return nil, err
	}
	content, err := decompressor.DecodeAll(compressed, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if fleet.Digest(content) != payload.Digest {
		return nil, fmt.Errorf("%w: its content does not match its digest", ErrDamaged)
	}
	return content, nil
}
