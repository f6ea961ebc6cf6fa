package payload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// A chart's archive is stored once for the whole hub, in Secrets that are named after its digest.

const (
	// MaxArchive bounds a chart's archive.
	MaxArchive = 16 << 20
	// AnnotationArchive holds the digest of the archive that a Secret is part of.
	AnnotationArchive = "apps.clusternet.io/archive"

	annotationParts = "apps.clusternet.io/parts"
	// encodingArchive is never stored.
	encodingArchive appsapi.PayloadEncoding = "archive"
)

// Archive returns what Unpack reads the archive with a digest by, from appsapi.TemplateNamespace.
func Archive(digest string) appsapi.Payload {
	return appsapi.Payload{Digest: digest, Encoding: encodingArchive}
}

// PackArchive returns an archive's digest, and the Secrets to create in order. Once the last exists, all do.
func PackArchive(archive []byte) (digest string, secrets []*corev1.Secret) {
	digest = fleet.Digest(archive)
	parts := slices.Collect(slices.Chunk(archive, maxPart))
	for i, part := range slices.Backward(parts) {
		secrets = append(secrets, &corev1.Secret{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			ObjectMeta: metav1.ObjectMeta{
				Namespace: appsapi.TemplateNamespace, Name: ArchivePart(digest, i),
				Labels:      map[string]string{appsapi.LabelPayloadOf: appsapi.KindHelmChart},
				Annotations: map[string]string{AnnotationArchive: digest, annotationParts: strconv.Itoa(len(parts))},
			},
			Type: SecretType, Immutable: new(true), Data: map[string][]byte{partKey: part},
		})
	}
	return digest, secrets
}

// ArchivePart names one of an archive's Secrets.
func ArchivePart(digest string, part int) string {
	return "atoll-chart-" + strings.TrimPrefix(digest, "sha256:") + "-" + strconv.Itoa(part)
}

// HasWholeArchive takes the annotations of one of an archive's Secrets, and tells whether all of them exist.
func HasWholeArchive(annotations map[string]string, exists func(name string) bool) bool {
	parts, err := strconv.Atoi(annotations[annotationParts])
	for i := range parts {
		if !exists(ArchivePart(annotations[AnnotationArchive], i)) {
			return false
		}
	}
	return err == nil && parts > 0
}

func readArchive(digest string, read SecretReader) (archive []byte, err error) {
	for i, parts := 0, 1; i < parts && len(archive) <= MaxArchive; i++ {
		secret, err := read(ArchivePart(digest, i))
		if err != nil {
			return nil, fmt.Errorf("read the chart's archive: %w", err)
		}
		parts, _ = strconv.Atoi(secret.Annotations[annotationParts]) // the digest shows any damage
		archive = append(archive, secret.Data[partKey]...)
	}
	if fleet.Digest(archive) != digest {
		return nil, fmt.Errorf("%w: the chart's archive does not match its digest", ErrDamaged)
	}
	return archive, nil
}
