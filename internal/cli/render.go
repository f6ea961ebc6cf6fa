package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/preview"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/spelling"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

type renderOptions struct {
	input     inputFlags
	output    outputFlag
	clusters  []string
	strict    bool
	outputDir string
}

func newRenderCommand(a *app) *cobra.Command {
	var o renderOptions
	cmd := &cobra.Command{
		Use:     "render [-f FILE]... [--cluster NAME]...",
		GroupID: groupPreview,
		Short:   "Print the objects that each cluster gets, with its overrides applied",
		Long: `Print the objects that each cluster gets, in an order that 'kubectl apply' takes.

With -f or -k only those files are read, and otherwise the hub. In files, the clusters
are the ManagedClusters, and without a Subscription every template goes to every cluster.
All overrides count, whatever their policy. A divided workload has the cluster's share as its
replicas, unless only the hub's scheduler can know that. A Helm chart is expanded as by
'helm template --skip-tests'. The output holds Secrets' values.`,
		Example: `  # What one cluster gets, from files alone
  atoll render -f app/ -f overrides/ --cluster east

  # One file for each cluster; fail on any warning
  atoll render -R -f fleet/ --output-dir rendered --strict

  # What all members would get if they were synced now
  atoll render -o json`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.check(cmd.Flags()); err != nil {
				return err
			}
			return a.render(cmd.Context(), &o)
		},
	}
	o.input.addTo(cmd)
	o.output.addTo(cmd)
	a.charts.addTo(cmd)
	cmd.Flags().StringSliceVar(&o.clusters, "cluster", nil, "render only this cluster (repeatable)")
	cmd.Flags().BoolVar(&o.strict, "strict", false, "fail on any warning")
	cmd.Flags().StringVar(&o.outputDir, "output-dir", "", "write CLUSTER.yaml for each cluster into this folder")
	return cmd
}

func (o *renderOptions) check(flags *pflag.FlagSet) error {
	if flags.Changed("cluster") && len(o.clusters) == 0 {
		return usagef("--cluster needs a name; leave it out for all clusters")
	}
	if flags.Changed("output-dir") && (o.outputDir == "" || o.output.format == formatJSON) {
		return usagef("--output-dir needs a folder, and writes only YAML")
	}
	for _, name := range o.clusters {
		if err := checkClusterFlag(name); err != nil {
			return err
		}
	}
	return nil
}

func checkClusterFlag(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return usagef("--cluster %q is not a cluster's name, which has only lower-case letters, digits, hyphens and dots", name)
	}
	return nil
}

func (a *app) render(ctx context.Context, o *renderOptions) error {
	defer collectLessOften()()
	result, warnings, err := a.previewFor(ctx, o)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		a.warnf("%s", warning)
	}
	refused := o.strict && len(warnings) > 0
	switch {
	case o.output.format == formatJSON:
		err = printJSON(a.out, newRenderReport(result, warnings))
	case refused:
		// Nothing is printed, so that a pipe into kubectl applies nothing.
	case o.outputDir != "":
		err = a.writeRendered(o.outputDir, result.Clusters, len(o.clusters) == 0)
	default:
		err = printRendered(a.out, result.Clusters)
	}
	errs := []error{err}
	for _, note := range result.Errors {
		errs = append(errs, errors.New(note.String()))
	}
	if refused {
		errs = append(errs, errors.New("--strict allows no warnings"))
	}
	return errors.Join(errs...)
}

// previewFor reads the files or the hub, and returns the preview with all warnings.
func (a *app) previewFor(ctx context.Context, o *renderOptions) (_ *preview.Preview, warnings []string, err error) {
	fromFiles := o.input.given()
	options := preview.Options{Clusters: o.clusters, ImplySubscription: fromFiles, Now: time.Now()}
	var state fleet.State
	if fromFiles {
		set, err := a.load(&o.input)
		if err != nil {
			return nil, nil, err
		}
		if state, warnings = set.State(), set.Warnings; len(state.Clusters)+len(o.clusters) == 0 {
			return nil, nil, errors.New("the input has no cluster to render for; pass --cluster NAME, or add a ManagedCluster, which needs only metadata.name")
		}
		for _, name := range o.clusters {
			a.noteStandIn(state, name)
		}
		a.newShelf(ctx, nil, set).Stock(ctx, state, standIns(state, o.clusters...)...)
		if len(state.Templates) == 0 {
			warnings = append(warnings, "the input has no templates, so there is nothing to render; add the application's manifests with -f, and -R for subfolders")
		}
	} else if state, err = a.readFleet(ctx, o.clusters, &options); err != nil {
		return nil, nil, err
	}
	result := preview.Render(state, options)
	for _, note := range result.Notes {
		fmt.Fprintln(a.errOut, "note: "+oneLine(note.String()))
	}
	for _, note := range result.Warnings {
		if loaded := note.Topic == preview.TemplateField || note.Topic == preview.Unsupported; !fromFiles || !loaded {
			warnings = append(warnings, note.String())
		}
	}
	return result, warnings, nil
}

// noteStandIn points out what may be a typo. It is no warning, since naming a new cluster is allowed.
func (a *app) noteStandIn(state fleet.State, name string) {
	if _, err := clusterNamed(state, name); err != nil && len(state.Clusters) > 0 {
		fmt.Fprintf(a.errOut, "note: the input has no ManagedCluster %s, so it stands for a cluster with no labels but its name\n", name)
		if owner := namespaceOwner(state, name); owner != "" {
			fmt.Fprintf(a.errOut, "note: %s is the namespace of cluster %s; did you mean --cluster %[2]s?\n", name, owner)
		}
	}
}

func clusterNamed(state fleet.State, name string) (fleet.Cluster, error) {
	var names []string
	for _, cluster := range state.Clusters {
		if cluster.Name == name {
			return cluster, nil
		}
		names = append(names, cluster.Name)
	}
	advice := spelling.Advice(name, names, "'atoll clusters' lists them")
	if owner := namespaceOwner(state, name); owner != "" {
		advice = "that is the namespace of cluster " + owner + ", so use --cluster " + owner
	}
	return fleet.NamedCluster(name), fmt.Errorf("the hub has no cluster %s; %s", name, advice)
}

func namespaceOwner(state fleet.State, namespace string) string {
	for _, cluster := range state.Clusters {
		if cluster.Namespace == namespace {
			return cluster.Name
		}
	}
	return ""
}

// readFleet returns the hub's state, which must have the given clusters, and puts into options where Subscriptions are now.
func (a *app) readFleet(ctx context.Context, clusters []string, options *preview.Options) (state fleet.State, err error) {
	hub, err := a.hubClient()
	if err != nil {
		return state, fmt.Errorf("without -f the hub is read, but %w", err)
	}
	if state, err = store.ReadState(ctx, hub, true); err != nil {
		return state, err
	}
	for _, name := range clusters {
		if _, err := clusterNamed(state, name); err != nil {
			return state, err
		}
	}
	if len(state.Clusters) == 0 {
		return state, errors.New("the hub has no cluster to render for; add one with 'atoll join', or render files with -f")
	}
	a.newShelf(ctx, hub).Stock(ctx, state)
	a.noteSimulated(slices.DeleteFunc(slices.Clone(state.Clusters), func(c fleet.Cluster) bool { return len(clusters) > 0 && !slices.Contains(clusters, c.Name) })...)
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(appsapi.GroupVersion.WithKind(appsapi.KindDescription + "List"))
	descriptions, err := store.List[*metav1.PartialObjectMetadata](ctx, hub, list)
	exists := map[client.ObjectKey]bool{}
	for _, description := range descriptions {
		exists[client.ObjectKeyFromObject(description)] = true
	}
	options.Placed = func(sub appsapi.SubscriptionRef, cluster fleet.Cluster) bool {
		return exists[client.ObjectKey{Namespace: cluster.Namespace, Name: fleet.DescriptionName(sub)}]
	}
	if err == nil {
		options.Records, err = readPlacing(ctx, hub, state)
	}
	return state, err
}

// readPlacing returns the records of the Subscriptions whose clusters and shares depend on them.
func readPlacing(ctx context.Context, hub client.Reader, state fleet.State) (map[appsapi.SubscriptionRef]release.Records, error) {
	return readAllRecords(ctx, hub, slices.DeleteFunc(slices.Clone(state.Subscriptions), func(sub *appsapi.Subscription) bool { return !preview.Places(sub) }))
}

// renderReport is the output of -o json.
type renderReport struct {
	Clusters []renderedCluster `json:"clusters"`
	Warnings []string          `json:"warnings"`
	Errors   []string          `json:"errors,omitempty"`
	Notes    []string          `json:"notes,omitempty"`
}

type renderedCluster struct {
	Name       string            `json:"name"`
	Namespace  string            `json:"namespace"`
	Objects    []json.RawMessage `json:"objects"`
	Incomplete bool              `json:"incomplete,omitempty"`
}

func newRenderReport(result *preview.Preview, warnings []string) renderReport {
	report := renderReport{Warnings: append([]string{}, warnings...)}
	for _, cluster := range result.Clusters {
		objects := make([]json.RawMessage, len(cluster.Objects))
		for i, object := range cluster.Objects {
			objects[i] = object.JSON()
		}
		report.Clusters = append(report.Clusters, renderedCluster{cluster.Name, cluster.Namespace, objects, cluster.Incomplete})
	}
	for _, note := range result.Errors {
		report.Errors = append(report.Errors, note.String())
	}
	for _, note := range result.Notes {
		report.Notes = append(report.Notes, note.String())
	}
	return report
}

func printRendered(w io.Writer, clusters []preview.Cluster) (err error) {
	var text []byte
	encoded := yamlCache{}
	for _, cluster := range clusters {
		if text, err = encoded.documents(text[:0], cluster); err != nil {
			return err
		}
		if _, err := w.Write(text); err != nil {
			return err
		}
	}
	return nil
}

// yamlCache encodes the parts of an object once, however many clusters share them.
type yamlCache yamljson.Cache

// documents appends a cluster's objects to text, each under a comment that names the cluster.
func (c yamlCache) documents(text []byte, cluster preview.Cluster) ([]byte, error) {
	header := "---\n# Cluster: " + joinCells(cluster.Name)
	if cluster.Incomplete {
		header += " (incomplete: an error kept some of its objects out)"
	}
	header += "\n"
	for _, object := range cluster.Objects {
		if text = append(text, header...); object.Release != nil { // as with Helm, the object may not name that namespace
			text = fmt.Appendf(text, "# Release: %s/%s\n", object.Release.Spec.TargetNamespace, object.Release.Chart.Name)
		}
		var err error
		if text, err = yamljson.Cache(c).Append(text, object.Content); err != nil {
			return nil, fmt.Errorf("encode %s: %w", object.Ref, err)
		}
	}
	return text, nil
}
