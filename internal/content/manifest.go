package content

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
)

// A larger template goes into a payload, which the API server need not decode on every read.
const maxPlainTemplate = 256 << 10

// WrapTemplate returns the Manifest of the given name that stores a template, and the Secrets to create first.
// A Manifest's payload is the template's JSON and nothing else, so both have the same digest.
func WrapTemplate(t *fleet.Template, name string) (*appsapi.Manifest, []*corev1.Secret, error) {
	apiVersion, _ := t.Object["apiVersion"].(string)
	manifest := &appsapi.Manifest{
		TypeMeta:   metav1.TypeMeta{APIVersion: appsapi.GroupVersion.String(), Kind: appsapi.KindManifest},
		ObjectMeta: metav1.ObjectMeta{Namespace: appsapi.TemplateNamespace, Name: name},
		Template:   appsapi.Template{APIVersion: apiVersion, Kind: t.Ref.Kind, Metadata: appsapi.TemplateMetadata{Name: t.Ref.Name}, Raw: t.JSON},
	}
	if !fleet.IsSecret(t.Ref) && len(t.JSON) <= maxPlainTemplate {
		return manifest, nil, nil
	}
	packed, err := payload.Pack(t.JSON, fleet.IsSecret(t.Ref))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", t.Ref, err)
	}
	stored, secrets := packed.For(payload.Owner{Kind: appsapi.KindManifest, Namespace: manifest.Namespace, Name: name})
	manifest.Payload = &stored
	manifest.Template.Raw, err = json.Marshal(metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: t.Ref.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: t.Ref.Namespace, Name: t.Ref.Name, Labels: t.Labels},
	})
	return manifest, secrets, err
}

// TemplateHead returns a Manifest's template without opening its payload. Its identity, labels and
// digest are the real ones; if there is a payload, its Object and JSON hold no more than those.
func TemplateHead(manifest *appsapi.Manifest) (*fleet.Template, error) {
	t, err := fleet.ParseTemplate(manifest.Template.Raw, manifestSource(manifest))
	if err == nil && manifest.Payload != nil {
		t.Digest = manifest.Payload.Digest
	}
	return t, err
}

// OpenTemplate returns a Manifest's whole template.
func OpenTemplate(manifest *appsapi.Manifest, read payload.SecretReader) (*fleet.Template, error) {
	head, err := TemplateHead(manifest)
	if err != nil || manifest.Payload == nil {
		return head, err
	}
	text, err := payload.Unpack(*manifest.Payload, read)
	if err != nil {
		return nil, err
	}
	t, err := fleet.ParseTemplate(text, head.Source)
	if err != nil {
		return nil, err
	}
	if t.Ref != head.Ref {
		return nil, fmt.Errorf("%w: it holds %s, but the template field names %s", payload.ErrDamaged, t.Ref, head.Ref)
	}
	return t, nil
}

func manifestSource(manifest *appsapi.Manifest) string { return "Manifest " + manifest.Name }
