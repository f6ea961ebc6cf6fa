package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kindname"
	"github.com/atoll-fleet/atoll/internal/preview"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/spelling"
)

// explainReport is the output of -o json.
type explainReport struct {
	Object  appsapi.ObjectRef `json:"object"`
	Cluster string            `json:"cluster"`
	// Chart is set for a HelmChart, whose values are under /values, and for an object of one.
	Chart *explainedChart `json:"chart,omitempty"`
	// Subscription, Revision and Pending come only from a hub.
	Subscription string           `json:"subscription,omitempty"`
	Revision     int64            `json:"revision,omitempty"`
	Fields       []explainedField `json:"fields"`
	Skipped      []render.Skip    `json:"skipped"`
	Pending      *preview.Pending `json:"pending,omitempty"`
	// Held and Waiting say, in words, that a rollback or a rollout keeps the cluster on its Revision.
	Held    string `json:"held,omitempty"`
	Waiting string `json:"waiting,omitempty"`
}

type explainedChart struct {
	HelmChart appsapi.ObjectRef `json:"helmChart"`
	Name      string            `json:"name"`
	Version   string            `json:"version"`
	Digest    string            `json:"digest"`
}

type explainedField struct {
	render.Field
	Pending bool `json:"pending,omitempty"`
}

// objectQuery is an object as the user named it. An empty namespace is any.
type objectQuery struct{ kind, namespace, name string }

func newExplainCommand(a *app) *cobra.Command {
	var (
		input   inputFlags
		output  outputFlag
		cluster string
	)
	cmd := &cobra.Command{
		Use:     "explain KIND/NAME --cluster NAME [-f FILE]...",
		GroupID: groupPreview,
		Short:   "Show who set each overridden field of an object, and whom that beat",
		Long: `Show each field of an object that an override touched: its value, who set it, and whom that beat.

With -f or -k only those files are read. Otherwise the answer is about what the hub last
gave the cluster, followed by what is pending. Secrets' values are masked.

For a HelmChart it shows the values, under /values. An object inside a chart is named like any other.`,
		Example: `  # Why does east run seven replicas?
  atoll explain deploy/web -n shop --cluster east

  # Who set each value of a Helm release?
  atoll explain helmchart/db -n shop --cluster east

  # The first question again, from files, before they are applied
  atoll explain deploy/web --cluster east -f app/ -f overrides/ -o json`,
		Args:              arguments(1, 2, "name one object as KIND/NAME, such as deployment/web"),
		ValidArgsFunction: a.completeObjects(objectArguments{delivered: true}),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			query := objectQuery{namespace: a.namespace}
			if query.kind, query.name, _ = strings.Cut(strings.Join(args, "/"), "/"); query.kind == "" || query.name == "" || strings.Contains(query.name, "/") {
				return usagef("name the object as KIND/NAME, such as deployment/web, and its namespace with -n")
			}
			if err := checkClusterFlag(cluster); err != nil {
				return err
			}
			var report *explainReport
			if input.given() {
				report, err = a.explainFiles(cmd.Context(), &input, query, cluster)
			} else {
				report, err = a.explainRunning(cmd.Context(), query, cluster)
			}
			if err != nil {
				return err
			}
			if output.structured() {
				return output.print(a.out, report)
			}
			return report.print(a.out)
		},
	}
	input.addTo(cmd)
	output.addTo(cmd)
	a.charts.addTo(cmd)
	cmd.Flags().StringVar(&cluster, "cluster", "", "the cluster whose object to explain")
	_ = cmd.MarkFlagRequired("cluster") // the flag exists
	return cmd
}

func (a *app) explainFiles(ctx context.Context, input *inputFlags, query objectQuery, clusterName string) (*explainReport, error) {
	set, err := a.load(input)
	if err != nil {
		return nil, err
	}
	for _, warning := range set.Warnings {
		a.warnf("%s", warning)
	}
	state := set.State()
	a.noteStandIn(state, clusterName)
	cluster, _ := clusterNamed(state, clusterName) // files need not have it
	a.newShelf(ctx, nil, set).Stock(ctx, state, cluster)
	var candidates []preview.Inputs
	for _, t := range state.Templates {
		candidates = append(candidates, preview.Inputs{Template: t, Cluster: cluster, Overrides: state.Overrides})
	}
	found, err := query.locate(candidates)
	if err != nil {
		return nil, fmt.Errorf("the input has %w", err)
	}
	ref := found.fed.Template.Ref
	options := preview.Options{ImplySubscription: true, Now: time.Now()}
	if !preview.Gives(state, options, cluster, ref) {
		a.warnf("no Subscription gives %s to cluster %s; this is what it would get. Cause: %s", ref, cluster.Name, preview.Unselected(state, options, cluster, ref))
	}
	share := preview.ShareOf(state, options, cluster, ref)
	if share != nil && share.Undecided {
		fmt.Fprintf(a.errOut, "note: Subscription %s divides its replicas by room, so a share beats the count shown here; 'atoll plan --fleet' shows the shares\n", share.Subscription)
	}
	found.object.Share = share
	explained, err := found.object.Explain()
	if err != nil {
		return nil, fmt.Errorf("cluster %s: %w", cluster.Name, err)
	}
	return a.newExplainReport(found, explained, nil), nil
}

// newExplainReport also warns of the explanation's conflicts and of the faults that overrides brought.
func (a *app) newExplainReport(found located, explained *render.Explanation, pending *preview.Pending) *explainReport {
	for _, conflict := range explained.Conflicts {
		a.warnf("%s", render.DescribeConflict(conflict.Loser, conflict.Winner, conflict.Field()))
	}
	for _, warning := range explained.Warnings {
		if warning.Override != (fleet.OverrideID{}) {
			a.warnf("%s", warning.Message)
		}
	}
	report := &explainReport{Object: found.object.Template.Ref, Cluster: found.object.Cluster.Name, Fields: []explainedField{}, Skipped: explained.Skipped, Pending: pending}
	if pin := found.fed.Pin(); pin.Digest != "" {
		report.Chart = &explainedChart{found.fed.Template.Ref, pin.Chart, pin.Resolved, pin.Digest}
	}
	for _, field := range explained.Fields {
		report.Fields = append(report.Fields, explainedField{field, pending.Touches(field.Path)})
	}
	return report
}

func refsOf(templates []*fleet.Template) []appsapi.ObjectRef {
	refs := make([]appsapi.ObjectRef, len(templates))
	for i, t := range templates {
		refs[i] = t.Ref
	}
	return refs
}

func templateOf(templates []*fleet.Template, ref appsapi.ObjectRef) *fleet.Template {
	if i := slices.IndexFunc(templates, func(t *fleet.Template) bool { return t.Ref == ref }); i >= 0 {
		return templates[i]
	}
	return nil
}

// located is an object that a query names. Fed is what a feed picks for it: itself, or its chart.
type located struct{ object, fed preview.Inputs }

// locate looks inside charts only for what is no template. Its error continues "... has".
func (q objectQuery) locate(candidates []preview.Inputs) (located, error) {
	var refs []appsapi.ObjectRef
	fed := map[appsapi.ObjectRef]preview.Inputs{}
	add := func(ref appsapi.ObjectRef, in preview.Inputs) {
		if _, listed := fed[ref]; !listed {
			refs, fed[ref] = append(refs, ref), in
		}
	}
	for _, in := range candidates {
		add(in.Template.Ref, in)
	}
	if ref, err := q.find(refs); err == nil {
		return located{fed[ref], fed[ref]}, nil
	}
	var failures []error
	for _, in := range candidates {
		objects, err := in.Objects()
		for _, object := range objects {
			add(object.Ref, in)
		}
		failures = append(failures, err)
	}
	ref, err := q.find(refs)
	if err != nil {
		return located{}, errors.Join(append([]error{err}, failures...)...)
	}
	object, _, err := fed[ref].Inside(ref)
	return located{object, fed[ref]}, err
}

// find returns the one object that the query names. Its error continues "... has".
func (q objectQuery) find(among []appsapi.ObjectRef) (appsapi.ObjectRef, error) {
	groupKinds := kindname.Resolve(q.kind, among)
	var found []appsapi.ObjectRef
	var names []string
	advice := ""
	for _, ref := range among {
		switch {
		case !slices.Contains(groupKinds, schema.GroupKind{Group: ref.Group, Kind: ref.Kind}):
		case ref.Name != q.name:
			names = append(names, ref.Name)
		case q.namespace != "" && ref.Namespace != "" && ref.Namespace != q.namespace:
			advice = "there is one in namespace " + ref.Namespace
		case !slices.Contains(found, ref):
			found = append(found, ref)
		}
	}
	// As in kubectl, no namespace means the default one; but an object that is only elsewhere is found too.
	inDefault := slices.DeleteFunc(slices.Clone(found), func(ref appsapi.ObjectRef) bool { return ref.Namespace != metav1.NamespaceDefault })
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(inDefault) == 1:
		return inDefault[0], nil
	case len(found) > 1:
		var choices []string
		for _, ref := range found {
			choices = append(choices, strings.TrimSuffix(kindname.Qualified(ref.Group, ref.Kind)+"/"+ref.Name+" -n "+ref.Namespace, " -n "))
		}
		return appsapi.ObjectRef{}, errors.New("several such objects; name one of " + strings.Join(choices, ", "))
	case len(groupKinds) == 0:
		var present []string
		for _, ref := range among {
			present = append(present, ref.Kind)
		}
		slices.Sort(present)
		if advice = "give the application's manifests to 'atoll apply', or to this command with -f"; len(present) > 0 {
			advice = "name one of its kinds: " + strings.Join(slices.Compact(present), ", ")
		}
		return appsapi.ObjectRef{}, fmt.Errorf("no template of kind %q; %s", q.kind, advice)
	default:
		return appsapi.ObjectRef{}, fmt.Errorf("no %s %s; %s", groupKinds[0].Kind, path.Join(q.namespace, q.name), cmp.Or(advice, spelling.Advice(q.name, names, "check the name")))
	}
}
