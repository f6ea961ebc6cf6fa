package load

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
)

// A sealedManifest has its template in a payload.
type sealedManifest struct {
	manifest *appsapi.Manifest
	source   string
	// index is its template's place among the objects.
	index int
}

// takeHubObject consumes what 'atoll apply --dry-run' prints for the hub's own use: its namespaces and payload Secrets.
func (l *loader) takeHubObject(e *entry, ref appsapi.ObjectRef) bool {
	if ref.Group == "" && ref.Kind == "Namespace" {
		return stringAt(e.content, "metadata", "labels", appsapi.LabelHubNamespace) == "true"
	}
	if !fleet.IsSecret(ref) || stringAt(e.content, "type") != string(payload.SecretType) {
		return false
	}
	secret := &corev1.Secret{}
	e.checkTemplate()
	if e.failures == 0 {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(e.content, secret); err != nil {
			e.fail(nil, "%v", err)
		}
	}
	l.parts[ref.Name] = secret
	return true
}

// unwrap returns a Manifest's template, unless it has to wait for openPayloads.
func (l *loader) unwrap(e *entry, wrapper *Object) *Object {
	manifest, _ := e.checkOwnKind(wrapper.Ref, false).(*appsapi.Manifest)
	if wrapper.Ref.Namespace != appsapi.TemplateNamespace {
		e.fail(at("metadata", "namespace"), "a hub reads Manifests only in the namespace %s; use that", appsapi.TemplateNamespace)
	}
	if e.failures > 0 {
		return nil
	}
	if manifest.Payload != nil {
		l.sealed = append(l.sealed, sealedManifest{manifest, wrapper.Source, len(l.objects)})
		return nil
	}
	object := l.readObject(&entry{page: e.page, path: slices.Concat(e.path, at("template")), content: mapAt(e.content, "template")}, true)
	if object != nil {
		object.Source, object.ManifestName = wrapper.Source, manifest.Name
	}
	return object
}

var errPartMissing = errors.New("it is not in the input; add it, or give the object itself in place of its Manifest")

func (l *loader) part(name string) (*corev1.Secret, error) {
	if secret := l.parts[name]; secret != nil {
		return secret, nil
	}
	return nil, errPartMissing
}

func (l *loader) openPayloads() {
	inserted := 0
	for _, sealed := range l.sealed {
		template, err := content.OpenTemplate(sealed.manifest, l.part)
		if err != nil {
			l.fail(sealed.source, "Manifest %s: %v", sealed.manifest.Name, err)
			continue
		}
		if !l.fits(sealed.source, int64(len(template.JSON))) {
			return
		}
		l.room -= int64(len(template.JSON))
		p := &page{file: sealed.source}
		if object := l.readObject(&entry{page: p, content: template.Object}, true); object != nil {
			object.ManifestName = sealed.manifest.Name
			l.objects = slices.Insert(l.objects, sealed.index+inserted, object)
			inserted++
		}
		p.close(&l.report)
	}
}
