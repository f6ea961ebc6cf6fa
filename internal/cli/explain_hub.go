package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/preview"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/store"
)

// delivery is a Description with the Revision that it was rendered from.
type delivery struct {
	description *appsapi.Description
	revision    *appsapi.Revision
}

// explainRunning renders again what the cluster's Description records, and compares that with the hub's state.
func (a *app) explainRunning(ctx context.Context, query objectQuery, clusterName string) (*explainReport, error) {
	hub, err := a.hubClient()
	if err != nil {
		return nil, fmt.Errorf("without -f the hub is read, but %w", err)
	}
	state, err := store.ReadState(ctx, hub, false)
	if err != nil {
		return nil, err
	}
	cluster, err := clusterNamed(state, clusterName)
	if err != nil {
		return nil, err
	}
	a.noteSimulated(cluster)
	deliveries, err := a.readDeliveries(ctx, hub, cluster)
	if err != nil {
		return nil, err
	}
	var delivered []appsapi.ObjectRef
	for _, d := range deliveries {
		delivered = append(delivered, d.revision.Spec.Objects...)
	}
	placed := func(sub appsapi.SubscriptionRef, _ fleet.Cluster) bool {
		return slices.ContainsFunc(deliveries, func(d delivery) bool { return d.description.Spec.Subscription == sub })
	}
	options := preview.Options{Placed: placed, Now: time.Now()}
	if options.Records, err = readPlacing(ctx, hub, state); err != nil {
		return nil, err
	}
	giverOf := func(ref appsapi.ObjectRef) delivery {
		return deliveries[slices.IndexFunc(deliveries, func(d delivery) bool { return slices.Contains(d.revision.Spec.Objects, ref) })]
	}
	// Payloads are opened only for the template that is named or, failing that, for the charts.
	suspects := slices.DeleteFunc(slices.Clone(delivered), func(ref appsapi.ObjectRef) bool { return ref.Kind != appsapi.KindHelmChart })
	if ref, err := query.find(delivered); err == nil {
		suspects = []appsapi.ObjectRef{ref}
	}
	candidates := make([]preview.Inputs, len(suspects))
	for i, ref := range suspects {
		if candidates[i], err = giverOf(ref).inputs(ctx, hub, ref); err != nil {
			return nil, fmt.Errorf("read what Subscription %s gave cluster %s: %w", giverOf(ref).description.Spec.Subscription, cluster.Name, err)
		}
	}
	found, err := query.locate(candidates)
	if _, unknown := query.find(refsOf(state.Templates)); err != nil && unknown != nil && len(candidates) > 0 {
		return nil, fmt.Errorf("the hub has %w; the charts of cluster %s have %w", unknown, cluster.Name, err)
	} else if err != nil {
		return nil, whyNotRunning(state, options, cluster, query)
	}
	ref, running := found.fed.Template.Ref, found.object
	d := giverOf(ref)
	explained, err := running.Explain()
	if err != nil {
		return nil, err
	}
	pending := preview.Withdrawn()
	if preview.Gives(state, options, cluster, ref) {
		template, err := wholeTemplate(ctx, hub, templateOf(state.Templates, ref), found.fed.Template)
		if err != nil {
			return nil, err
		}
		state.Templates[slices.IndexFunc(state.Templates, func(t *fleet.Template) bool { return t.Ref == ref })] = template
		current := preview.Inputs{Template: template, Cluster: cluster, Overrides: state.Overrides, Share: preview.ShareOf(state, options, cluster, ref)}
		pending = found.pending(current, explained)
	}
	if doubt := d.doubt(); doubt != "" {
		a.warnf("cluster %s may not run this yet: %s; see 'atoll status'", cluster.Name, doubt)
	}
	report := a.newExplainReport(found, explained, pending)
	report.Subscription, report.Revision = d.description.Spec.Subscription.String(), d.description.Spec.Revision
	if report.Held, report.Waiting, err = whyKeptBack(ctx, hub, state, d.description.Spec.Subscription, cluster.Name); err != nil {
		a.warnf("whether cluster %s is held or waits is not known: %v", cluster.Name, err)
	}
	return report, nil
}

// pending takes the current inputs of what is fed.
func (l located) pending(current preview.Inputs, explained *render.Explanation) *preview.Pending {
	if l.object.Template == l.fed.Template {
		return preview.Compare(l.object, current, explained)
	}
	inside, stays, err := current.Inside(l.object.Template.Ref)
	switch {
	case err != nil:
		return &preview.Pending{Causes: []string{"its chart or the chart's values changed"}, Fields: []render.Field{}, Error: err.Error()}
	case !stays:
		return preview.Withdrawn()
	}
	return preview.Compare(l.object, inside, explained)
}

// whyNotRunning explains a query that names no single object among those that the cluster was given.
func whyNotRunning(state fleet.State, options preview.Options, cluster fleet.Cluster, query objectQuery) error {
	ref, err := query.find(refsOf(state.Templates))
	switch {
	case err != nil:
		return fmt.Errorf("the hub has %w", err)
	case !preview.Gives(state, options, cluster, ref):
		return fmt.Errorf("cluster %s does not run %s: %s", cluster.Name, ref, preview.Unselected(state, options, cluster, ref))
	}
	return fmt.Errorf("cluster %s does not run %s; 'atoll status' shows what holds it back, and 'atoll render --cluster %[1]s' what the cluster would get", cluster.Name, ref)
}

// readDeliveries returns a cluster's Descriptions, first those that stay and, among these, the oldest,
// since an object that several of them share is its first owner's.
func (a *app) readDeliveries(ctx context.Context, hub client.Reader, cluster fleet.Cluster) ([]delivery, error) {
	descriptions, err := store.List[*appsapi.Description](ctx, hub, &appsapi.DescriptionList{}, client.InNamespace(cluster.Namespace))
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(descriptions, func(a, b *appsapi.Description) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	var staying, leaving []delivery
	for _, description := range descriptions {
		sub := description.Spec.Subscription
		key := client.ObjectKey{Namespace: sub.Namespace, Name: fleet.RevisionName(sub.Name, description.Spec.Revision)}
		d := delivery{description, &appsapi.Revision{}}
		switch err := hub.Get(ctx, key, d.revision); {
		case client.IgnoreNotFound(err) != nil:
			return nil, err
		case err != nil:
			a.warnf("Revision %s is gone, so the objects of Subscription %s cannot be explained; 'atoll sync' makes a new one", key, sub)
		case description.Spec.Remove:
			leaving = append(leaving, d)
		default:
			staying = append(staying, d)
		}
	}
	return append(staying, leaving...), nil
}

func (d delivery) inputs(ctx context.Context, hub client.Reader, ref appsapi.ObjectRef) (in preview.Inputs, err error) {
	text, err := payload.Unpack(d.revision.Spec.Payload, store.SecretReader(ctx, hub, d.revision.Namespace))
	if err != nil {
		return in, err
	}
	revision, err := content.DecodeRevision(text)
	if err != nil {
		return in, err
	}
	if text, err = payload.Unpack(d.description.Spec.Sources, store.SecretReader(ctx, hub, d.description.Namespace)); err != nil {
		return in, err
	}
	sources, err := content.DecodeSources(text)
	if err != nil {
		return in, err
	}
	in = preview.Inputs{Template: templateOf(revision.Templates, ref), Cluster: sources.Cluster, Overrides: append(revision.Globalizations, sources.Localizations...)}
	if share := plan.ShareOf(d.description.Spec.Shares, ref); share != nil {
		in.Share = &preview.Share{Subscription: d.description.Spec.Subscription, Share: *share}
	}
	if in.Template == nil {
		return in, fmt.Errorf("%w: Revision %s lists %s but does not hold it", payload.ErrDamaged, d.revision.Name, ref)
	}
	if chart := in.Template.Chart; chart != nil {
		chart.Pins, chart.Open = slices.Concat(sources.Pins, chart.Pins), release.ArchiveOpener(store.Unpacker(ctx, hub))
	}
	return in, nil
}

// doubt says why the member may not have what its Description holds.
func (d delivery) doubt() string {
	status := d.description.Status
	ready := meta.FindStatusCondition(status.Conditions, appsapi.ConditionReady)
	switch {
	case ready == nil || status.ObservedGeneration != d.description.Generation:
		return "it has not confirmed its last change"
	case ready.Reason == appsapi.ReasonDeliveryFailed || ready.Reason == appsapi.ReasonSuspended:
		return ready.Message
	}
	return ""
}

// wholeTemplate returns the template of a head. It reads payloads only if it must.
func wholeTemplate(ctx context.Context, hub client.Reader, head, running *fleet.Template) (*fleet.Template, error) {
	switch head.Digest {
	case fleet.Digest(head.JSON):
		return head, nil
	case running.Digest:
		return running, nil
	}
	state, err := store.ReadState(ctx, hub, true)
	if whole := templateOf(state.Templates, head.Ref); whole != nil || err != nil {
		return whole, err
	}
	return nil, fmt.Errorf("%s was deleted just now; try again", head.Ref)
}
