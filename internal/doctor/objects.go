package doctor

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/doctor/judge"
	"github.com/atoll-fleet/atoll/internal/kindname"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/store"
)

func (e *examination) readSubscriptions(ctx context.Context) {
	visit(ctx, e, judge.CheckSubscriptions, "Subscriptions", &appsapi.SubscriptionList{}, func(sub *appsapi.Subscription) {
		sub.ManagedFields, sub.Status.Clusters, sub.Status.BindingClusters = nil, nil, nil
		e.facts.Subscriptions = append(e.facts.Subscriptions, sub)
	}, client.InNamespace(e.namespace))
}

// readDescriptions keeps a few words of those that are not Ready, and nothing of the rest.
func (e *examination) readDescriptions(ctx context.Context) {
	type sample struct {
		changed metav1.MicroTime
		sources appsapi.Payload
	}
	newest := map[appsapi.SubscriptionRef]sample{}
	visit(ctx, e, judge.CheckSubscriptions, "Descriptions", &appsapi.DescriptionList{}, func(d *appsapi.Description) {
		ref := d.Spec.Subscription
		if e.namespace != "" && ref.Namespace != e.namespace {
			return
		}
		e.facts.Descriptions++
		e.see(appsapi.KindDescription, d, nil)
		if delivery, unready := deliveryOf(d); unready {
			e.facts.Deliveries = append(e.facts.Deliveries, delivery)
		}
		if known, seen := newest[ref]; len(d.Spec.Sources.Secrets) == 0 && (!seen || known.changed.Before(&d.Spec.Change.Time)) {
			newest[ref] = sample{d.Spec.Change.Time, d.Spec.Sources}
		}
	})
	// A newer release's format shows first in what was written last.
	e.facts.Unreadable = map[appsapi.SubscriptionRef]string{}
	for ref, last := range newest {
		text, err := payload.Unpack(last.sources, nil)
		if err == nil {
			_, err = content.DecodeSources(text)
		}
		if err != nil {
			e.facts.Unreadable[ref] = err.Error()
		}
	}
}

func deliveryOf(d *appsapi.Description) (_ judge.Delivery, unready bool) {
	delivery := judge.Delivery{Subscription: d.Spec.Subscription, Namespace: d.Namespace, Since: d.Spec.Change.Time.Time}
	ready := meta.FindStatusCondition(d.Status.Conditions, appsapi.ConditionReady)
	if ready == nil || d.Status.ObservedGeneration != d.Generation {
		return delivery, true
	}
	if delivery.Reason, delivery.Message = ready.Reason, ready.Message; ready.LastTransitionTime.After(delivery.Since) {
		delivery.Since = ready.LastTransitionTime.Time
	}
	return delivery, ready.Status != metav1.ConditionTrue
}

func (e *examination) readObjects(ctx context.Context) {
	const check = judge.CheckObjects
	visit(ctx, e, check, "Manifests", &appsapi.ManifestList{}, func(o *appsapi.Manifest) { e.see(appsapi.KindManifest, o, o.Status.Conditions) },
		client.InNamespace(appsapi.TemplateNamespace))
	visit(ctx, e, check, "Globalizations", &appsapi.GlobalizationList{}, func(o *appsapi.Globalization) { e.see(appsapi.KindGlobalization, o, o.Status.Conditions) })
	visit(ctx, e, check, "Localizations", &appsapi.LocalizationList{}, func(o *appsapi.Localization) { e.see(appsapi.KindLocalization, o, o.Status.Conditions) })
	visit(ctx, e, check, "HelmCharts", &appsapi.HelmChartList{}, func(o *appsapi.HelmChart) { e.see(appsapi.KindHelmChart, o, o.Status.Conditions) })

	ofClusters := map[string]bool{}
	for _, member := range e.facts.Members {
		ofClusters[member.Namespace] = true
	}
	for _, kind := range []schema.GroupVersionKind{
		clustersapi.GroupVersion.WithKind(clustersapi.KindManagedCluster), appsapi.GroupVersion.WithKind(appsapi.KindRevision),
		appsapi.GroupVersion.WithKind(appsapi.KindPlacement), corev1.SchemeGroupVersion.WithKind(kindNamespace),
	} {
		visit(ctx, e, check, kind.Kind+"s", store.MetadataListOf(kind), func(o *metav1.PartialObjectMetadata) {
			if kind.Kind != kindNamespace || ofClusters[o.Name] || strings.HasPrefix(o.Name, clustersapi.NamespacePrefix) {
				e.see(kind.Kind, o, nil)
			}
		})
	}
}

const kindNamespace = "Namespace"

// see notes an object that is being deleted, or that is not Ready.
func (e *examination) see(kind string, object metav1.Object, conditions []metav1.Condition) {
	found := judge.Object{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), Resource: "namespace", Finalizers: object.GetFinalizers()}
	if deleted := object.GetDeletionTimestamp(); deleted != nil {
		found.Deleted = deleted.Time
	} else if ready := meta.FindStatusCondition(conditions, appsapi.ConditionReady); ready != nil && ready.Status == metav1.ConditionFalse {
		found.Reason, found.Message = ready.Reason, ready.Message
	} else {
		return
	}
	if i := slices.IndexFunc(kindname.Atoll, func(r kindname.Resource) bool { return r.Kind == kind }); i >= 0 {
		found.Resource = kindname.Atoll[i].Plural() + "." + kindname.Atoll[i].Group
	}
	e.facts.Objects = append(e.facts.Objects, found)
}
