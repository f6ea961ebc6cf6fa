package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/kindname"
	"github.com/atoll-fleet/atoll/internal/store"
)

func newGetCommand(a *app) *cobra.Command {
	var flags queryFlags
	var output outputFlag
	cmd := &cobra.Command{
		Use:   "get (KIND[,KIND]... [NAME]... | KIND/NAME...)",
		Short: "Show templates by their own kind and name, and Atoll's kinds",
		Long: `Kinds are spelled as for kubectl. 'all' stands for the templates of every kind.
This shows what the hub stores; 'atoll status' shows what the clusters run.`,
		Example: `  # Every template, and the Subscriptions that feed on it.
  atoll get all -A

  atoll get deploy my-nginx -n foo -o yaml
  atoll get deploy my-nginx -n foo -o jsonpath='{.spec.replicas}'
  atoll get sub,glob,loc -A`,
		GroupID:           groupDistribute,
		ValidArgsFunction: a.completeObjects(objectArguments{many: true}),
		RunE: func(cmd *cobra.Command, args []string) error {
			queries, err := a.queries(args, &flags)
			if err != nil {
				return err
			}
			for i, q := range queries {
				// Only here: to a command that writes, the word may well mean templates of a custom kind named Cluster.
				if strings.TrimSuffix(strings.ToLower(q.Kind), "s") == "cluster" && !q.AsTemplate {
					queries[i].Kind = "mcls"
				}
			}
			g := &getter{app: a, output: output}
			if g.hub, err = a.hubClient(); err != nil {
				return err
			}
			return g.run(cmd.Context(), queries)
		},
	}
	flags.addSelectorsTo(cmd)
	output.addTo(cmd, formatJSON, formatYAML, formatName, formatWide, formatJSONPath)
	return cmd
}

type getter struct {
	*app
	hub    client.Client
	output outputFlag
	// stored is nil unless templates are asked for.
	stored *change.Hub
	// missing has an error for each name that was not found.
	missing []error
	// simulated names the simulated clusters that were shown.
	simulated []string
}

func (g *getter) run(ctx context.Context, queries []store.Query) (err error) {
	if slices.ContainsFunc(queries, func(q store.Query) bool { _, own := q.Own(); return !own }) {
		if g.stored, err = store.ReadTemplates(ctx, g.hub); err != nil {
			return err
		}
	}
	if g.output.structured() || g.output.format == formatName {
		err = g.printWhole(ctx, queries)
	} else {
		err = g.printTables(ctx, queries)
	}
	slices.Sort(g.simulated)
	g.noteSimulatedNames(slices.Compact(g.simulated)...)
	return errors.Join(append(g.missing, err)...)
}

// shows takes note of an object of Atoll's own kinds that is printed.
func (g *getter) shows(kind string, object metav1.Object) {
	if kind == "ManagedCluster" && object.GetLabels()[clustersapi.LabelSimulated] == "true" {
		g.simulated = append(g.simulated, object.GetName())
	}
}

// foundNothing is a failure only where a name or an unknown kind was given, as in kubectl.
func (g *getter) foundNothing(ctx context.Context, q store.Query) {
	if text := store.Nothing(ctx, g.hub, g.stored, q); q.Name != "" || q.CheckKind(g.stored) != nil {
		g.missing = append(g.missing, errors.New(text))
	} else if !g.output.structured() {
		fmt.Fprintln(g.errOut, printable(text))
	}
}

func (g *getter) find(ctx context.Context, q store.Query) ([]store.Found, error) {
	found, err := store.Select(ctx, g.hub, g.stored, q)
	if err == nil && len(found) == 0 {
		g.foundNothing(ctx, q)
	}
	return found, err
}

func (g *getter) printWhole(ctx context.Context, queries []store.Query) error {
	var objects []*unstructured.Unstructured
	for _, q := range queries {
		found, err := g.find(ctx, q)
		if err != nil {
			return err
		}
		for _, f := range found {
			object := f.Object
			if object != nil {
				g.shows(f.Ref.Kind, object)
			}
			switch {
			case g.output.format == formatName:
				fmt.Fprintln(g.out, printable(kindname.Qualified(f.Ref.Group, f.Ref.Kind)+"/"+f.Ref.Name))
				continue
			case object != nil:
				object.SetManagedFields(nil)
			default:
				if object, err = f.Whole(ctx, g.hub); err != nil {
					return err
				}
			}
			objects = append(objects, object)
		}
	}
	oneName := len(queries) == 1 && queries[0].Name != ""
	switch {
	case g.output.format == formatName || len(g.missing) > 0 && len(objects) == 0:
		return nil
	case oneName && len(objects) == 1 && !queries[0].AllNamespaces && queries[0].Kind != store.AllKinds:
		return g.output.print(g.out, objects[0].Object)
	}
	return g.output.print(g.out, asList(objects))
}
