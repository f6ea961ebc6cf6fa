package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/dashboard"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/preview"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
)

// Explain takes the objects from the Description, and their origins from rendering what it records again.
func (s *dashboardSource) Explain(ctx context.Context, ref appsapi.SubscriptionRef, name string) (*dashboard.Delivery, error) {
	cluster, err := s.member(ctx, name)
	if err != nil {
		return nil, err
	}
	result := &dashboard.Delivery{}
	deliveries, err := s.warningTo(&result.Notices).readDeliveries(ctx, s.hub, cluster)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(deliveries, func(d delivery) bool { return d.description.Spec.Subscription == ref })
	if i < 0 {
		return result, nil
	}
	d := deliveries[i]
	result.Revision, result.Report = d.description.Spec.Revision, d.description.Status
	if doubt := d.doubt(); doubt != "" {
		result.Notices = append(result.Notices, fmt.Sprintf("cluster %s may not run this yet: %s", name, doubt))
	}
	if result.Objects, err = s.explainAll(ctx, d); err != nil {
		return nil, fmt.Errorf("read what Subscription %s gave cluster %s: %w", ref, name, err)
	}
	return result, nil
}

func (s *dashboardSource) explainAll(ctx context.Context, d delivery) (objects []dashboard.Object, _ error) {
	unpack := store.Unpacker(ctx, s.hub)
	frozen, err := release.Thaw(d.revision, unpack)
	if err != nil {
		return nil, err
	}
	contents, err := deliveredContents(d.description, unpack)
	if err != nil {
		return nil, err
	}
	add := func(in preview.Inputs, chart *appsapi.ObjectRef) {
		if content := contents[in.Template.Ref]; content != nil {
			objects = append(objects, s.explainOne(in, chart, content))
		}
	}
	var in preview.Inputs
	for i, template := range frozen.Templates {
		// All of a Description's objects have the same overrides, so only a chart needs more than the first reading.
		if i == 0 || template.Chart != nil {
			if in, err = d.inputs(ctx, s.hub, template.Ref); err != nil {
				return nil, err
			}
		}
		if template.Chart == nil {
			in.Template, in.Share = template, nil
			if share := plan.ShareOf(d.description.Spec.Shares, template.Ref); share != nil {
				in.Share = &preview.Share{Subscription: d.description.Spec.Subscription, Share: *share}
			}
			add(in, nil)
			continue
		}
		if chart := contents[template.Ref]; chart != nil {
			chart["spec"].(map[string]any)["repo"] = in.Pin().Repository
		}
		add(in, &template.Ref)
		inside, err := in.Objects()
		if err != nil {
			return nil, err
		}
		for _, object := range inside {
			add(preview.Inputs{Template: object, Cluster: in.Cluster, Overrides: in.Overrides}, &template.Ref)
		}
	}
	return objects, nil
}

func (s *dashboardSource) explainOne(in preview.Inputs, chart *appsapi.ObjectRef, content map[string]any) dashboard.Object {
	object := dashboard.Object{Ref: in.Template.Ref, Chart: chart, Content: content}
	explained, err := in.Explain()
	if err != nil {
		object.Notices = []string{"its origins are not known: " + err.Error()}
		return object
	}
	object.Fields, object.Skipped = explained.Fields, explained.Skipped
	s.warningTo(&object.Notices).newExplainReport(located{in, in}, explained, nil) // for its warnings
	return object
}

// deliveredContents returns a Description's objects with their shares, and a HelmChart for each release.
func deliveredContents(d *appsapi.Description, unpack release.Unpacker) (map[appsapi.ObjectRef]map[string]any, error) {
	objects, err := release.Delivered(d, unpack)
	if err != nil {
		return nil, err
	}
	releases, err := releasesOf(d, unpack)
	if err != nil {
		return nil, err
	}
	contents := map[appsapi.ObjectRef]map[string]any{}
	for _, object := range objects {
		if !fleet.IsSecret(object.Ref) { // a Secret's own text tells which values went into it
			object = object.Steady()
		}
		contents[object.Ref] = runtime.DeepCopyJSON(object.Content)
	}
	for _, r := range releases {
		if contents[r.Chart], err = chartContent(r); err != nil {
			return nil, err
		}
	}
	return contents, plan.OverlayAll(slices.Collect(maps.Values(contents)), d.Spec.Shares)
}

func chartContent(r *fleet.Release) (map[string]any, error) {
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&r.Spec)
	content := map[string]any{
		"apiVersion": appsapi.GroupVersion.String(), "kind": appsapi.KindHelmChart,
		"metadata": map[string]any{"namespace": r.Chart.Namespace, "name": r.Chart.Name}, "spec": spec,
	}
	for key, value := range map[string]map[string]string{"labels": r.Labels, "annotations": r.Annotations} {
		if len(value) > 0 {
			content["metadata"].(map[string]any)[key] = value
		}
	}
	if len(r.Values) > 0 {
		content["values"] = r.Values
	}
	return content, err
}
