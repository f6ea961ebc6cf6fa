package release

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/render"
)

// Describe returns the Description as the step leaves it, and the Secrets that it needs. A Target needs its Revision by now.
func (in *Input) Describe(step *Step) (*appsapi.Description, []*corev1.Secret, error) {
	d := step.Description.DeepCopy()
	if d == nil {
		d = &appsapi.Description{ObjectMeta: metav1.ObjectMeta{Namespace: step.Cluster.Namespace, Name: fleet.DescriptionName(fleet.RefTo(in.Subscription))}}
	}
	metav1.SetMetaDataLabel(&d.ObjectMeta, appsapi.LabelSubscription, fleet.SubscriptionLabel(fleet.RefTo(in.Subscription)))
	d.Spec.DeliveryPolicy, d.Spec.Retain, d.Spec.Shares, d.Spec.FailedOver = step.Policy, step.Retain, step.Shares, step.FailedOver
	if step.Action == Restamp {
		d.Spec.Inputs = step.Target.Record
	}
	if step.Action != Move {
		d.Spec.Remove = d.Spec.Remove || step.Action == Remove
		return d, nil, nil
	}
	target := step.Target
	objects, err := in.packObjects(target.Render(), target.HasSecrets())
	if err != nil {
		return d, nil, err
	}
	encoded, err := content.EncodeSources(target.Sources(target.Cluster))
	if err != nil {
		return d, nil, err
	}
	sources, err := payload.Pack(encoded, false)
	if err != nil {
		return d, nil, err
	}
	var forObjects, forSources, forHistory []*corev1.Secret
	if target.IsChange(&d.Spec, objects.Digest) {
		if forHistory, err = in.extendHistory(d, target); err != nil {
			return d, nil, err
		}
	}
	d.Spec.Subscription, d.Spec.Revision, d.Spec.Inputs, d.Spec.Remove = fleet.RefTo(in.Subscription), target.Revision, target.Record, false
	d.Spec.Hub = step.Cluster.Hub()
	d.Spec.Payload, forObjects = objects.For(ownerOf(appsapi.KindDescription, d))
	d.Spec.Sources, forSources = sources.For(ownerOf(appsapi.KindDescription, d))
	return d, slices.Concat(forObjects, forSources, forHistory), nil
}

func (in *Input) extendHistory(d *appsapi.Description, target *Target) (secrets []*corev1.Secret, err error) {
	var history History
	if d.Spec.Revision != 0 {
		history, err = ReadHistory(d, in.Unpack)
	}
	if apierrors.IsNotFound(err) || errors.Is(err, payload.ErrDamaged) {
		history = nil // what is lost for good must not stop every later change
	} else if err != nil {
		return nil, err
	}
	d.Spec.Change, history = history.Extend(d.Spec.Change.Number, target, in.Now)
	d.Spec.EarlierCharts = nil
	for _, change := range history {
		d.Spec.EarlierCharts = digestsOf(d.Spec.EarlierCharts, change.Sources.Pins)
	}
	d.Spec.History = nil
	if len(history) == 0 {
		return nil, nil
	}
	encoded, err := content.EncodeHistory(history)
	if err != nil {
		return nil, err
	}
	packed, err := payload.Pack(encoded, false)
	if err != nil {
		return nil, err
	}
	stored, secrets := packed.For(ownerOf(appsapi.KindDescription, d))
	d.Spec.History = &stored
	return secrets, nil
}

func (in *Input) packObjects(rendered render.Result, secret bool) (payload.Packed, error) {
	if len(rendered.Failures) > 0 { // the plan rules this out, but no objects must never pass for an empty application
		return payload.Packed{}, errors.New(rendered.Failures[0].Message)
	}
	encoded, err := Encode(rendered)
	if err != nil {
		return payload.Packed{}, err
	}
	if packed, known := in.packed[fleet.Digest(encoded)]; known {
		return packed, nil
	}
	packed, err := payload.Pack(encoded, secret)
	if err != nil {
		return packed, err
	}
	if in.packed == nil || len(in.packed) >= maxSharedPayloads {
		in.packed = map[string]payload.Packed{}
	}
	in.packed[packed.Digest] = packed
	return packed, nil
}

// Encode returns a Description's content. A chart's objects are no part of it, since Helm makes them in the member.
func Encode(rendered render.Result) ([]byte, error) {
	objects := make([][]byte, 0, len(rendered.Objects))
	for _, object := range rendered.Objects {
		if object.Release == nil {
			objects = append(objects, object.JSON())
		}
	}
	return content.EncodeDelivery(objects, rendered.Releases)
}

// Delivered returns the objects that a Description holds, its charts' included.
func Delivered(d *appsapi.Description, unpack Unpacker) (objects []*render.Object, err error) {
	text, err := unpack(d.Namespace, d.Spec.Payload)
	if err != nil {
		return nil, err
	}
	contents, err := content.DecodeObjects(text)
	if err != nil {
		return nil, err
	}
	for _, object := range contents {
		ref, err := fleet.RefOf(object)
		if err != nil {
			return nil, err
		}
		objects = append(objects, &render.Object{Ref: ref, Content: object})
	}
	releases, err := content.DecodeReleases(text)
	for _, release := range releases {
		expanded, err := render.Expand(release, ArchiveOpener(unpack))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", release.Chart, err)
		}
		objects = append(objects, expanded...)
	}
	return objects, err
}

// maxSharedPayloads bounds memory in a fleet where no two clusters are alike.
const maxSharedPayloads = 64

func ownerOf(kind string, object metav1.Object) payload.Owner {
	return payload.Owner{
		Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(),
		Labels: map[string]string{appsapi.LabelSubscription: object.GetLabels()[appsapi.LabelSubscription]},
	}
}
