package store

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kindname"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/release"
)

const (
	pageSize = 500
	// parallelism bounds the requests that one command has under way.
	parallelism = 16
)

// Read returns the hub's templates and the objects that users write. It reads no Secret.
func Read(ctx context.Context, hub client.Reader) (*change.Hub, error) { return readExcept(ctx, hub) }

func readExcept(ctx context.Context, hub client.Reader, kinds ...string) (*change.Hub, error) {
	var manifests []*appsapi.Manifest
	objects := make([][]*unstructured.Unstructured, len(kindname.Atoll))
	err := forEach(kindname.Atoll, func(i int, resource kindname.Resource) (err error) {
		switch resource.Kind {
		case appsapi.KindRevision, appsapi.KindDescription, appsapi.KindPlacement, clustersapi.KindClusterRegistrationRequest, clustersapi.KindFitQuery:
		case appsapi.KindManifest:
			manifests, err = listManifests(ctx, hub)
		default:
			if !slices.Contains(kinds, resource.Kind) {
				objects[i], err = listOwn(ctx, hub, resource)
			}
		}
		return err
	})
	return change.NewHub(manifests, slices.Concat(objects...)), err
}

// ReadTemplates is like Read, but of Atoll's own objects it returns only the Subscriptions.
func ReadTemplates(ctx context.Context, hub client.Reader) (*change.Hub, error) {
	manifests, err := listManifests(ctx, hub)
	if err != nil {
		return nil, err
	}
	resource, _ := kindname.Own(appsapi.KindSubscription)
	subscriptions, err := listOwn(ctx, hub, resource)
	return change.NewHub(manifests, subscriptions), err
}

// OpenCRDs returns the hub's templates that define kinds.
func OpenCRDs(ctx context.Context, hub client.Reader, stored *change.Hub) []*fleet.Template {
	var definitions []*fleet.Template
	for _, head := range stored.Templates {
		if head.Ref.Group != crdKind.Group || head.Ref.Kind != crdKind.Kind {
			continue
		}
		// One that cannot be read must not keep an apply from replacing it.
		if template, err := OpenTemplate(ctx, hub, stored.Holders[head.Ref][0]); err == nil {
			definitions = append(definitions, template)
		}
	}
	return definitions
}

func listManifests(ctx context.Context, hub client.Reader) ([]*appsapi.Manifest, error) {
	return List[*appsapi.Manifest](ctx, hub, &appsapi.ManifestList{}, client.InNamespace(appsapi.TemplateNamespace))
}

// listOwn returns the objects of one of Atoll's kinds, just as the server has them.
func listOwn(ctx context.Context, hub client.Reader, resource kindname.Resource, options ...client.ListOption) ([]*unstructured.Unstructured, error) {
	empty := &plainList{}
	empty.SetGroupVersionKind(resource.GroupVersion().WithKind(resource.Kind + "List"))
	return List[*unstructured.Unstructured](ctx, hub, empty, options...)
}

// ReadState returns all that users wrote on the hub. Unless open is set it reads no Secret, and a template that
// lies in a payload is only its head. A Manifest that holds no identifiable template is passed over, as the hub does.
func ReadState(ctx context.Context, hub client.Reader, open bool) (fleet.State, error) {
	stored, state, err := ReadToShow(ctx, hub)
	state.OpenChartsWith(release.ArchiveOpener(Unpacker(ctx, hub)))
	if err != nil || !open {
		return state, err
	}
	return state, OpenHeads(ctx, hub, stored, state.Templates, func(appsapi.ObjectRef) bool { return true })
}

// OpenHeads replaces each template that is only the head of a stored one with the whole.
// One that is not needed stays a head if reading it is forbidden.
func OpenHeads(ctx context.Context, hub client.Reader, stored *change.Hub, templates []*fleet.Template, needed func(appsapi.ObjectRef) bool) error {
	return forEach(templates, func(i int, head *fleet.Template) (err error) {
		for _, manifest := range stored.Holders[head.Ref] {
			if manifest.Payload != nil && manifest.Payload.Digest == head.Digest && fleet.Digest(head.JSON) != head.Digest {
				templates[i], err = OpenTemplate(ctx, hub, manifest)
			}
		}
		if apierrors.IsForbidden(err) && !needed(head.Ref) {
			templates[i], err = head, nil
		}
		return err
	})
}

// OpenTemplate returns a Manifest's whole template.
func OpenTemplate(ctx context.Context, hub client.Reader, manifest *appsapi.Manifest) (*fleet.Template, error) {
	template, err := content.OpenTemplate(manifest, SecretReader(ctx, hub, manifest.Namespace))
	if err != nil {
		return nil, fmt.Errorf("read Manifest %s: %w", manifest.Name, err)
	}
	return template, nil
}

// SecretReader reads the payload Secrets of one namespace.
func SecretReader(ctx context.Context, hub client.Reader, namespace string) payload.SecretReader {
	return func(name string) (*corev1.Secret, error) {
		secret := &corev1.Secret{}
		return secret, hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret)
	}
}

// Unpacker opens payloads.
func Unpacker(ctx context.Context, hub client.Reader) release.Unpacker {
	return func(namespace string, stored appsapi.Payload) ([]byte, error) {
		return payload.Unpack(stored, SecretReader(ctx, hub, namespace))
	}
}

// forEach calls do for all items, several at a time. It starts no more calls once one has failed,
// and lets those under way finish, so that what was written is known.
func forEach[T any](items []T, do func(int, T) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(parallelism)
	for i, item := range items {
		group.Go(func() error {
			if err := failed.Err(); err != nil {
				return err // Wait returns the first error, which this never is
			}
			return do(i, item)
		})
	}
	return group.Wait()
}
