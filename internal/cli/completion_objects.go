package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/kindname"
	"github.com/atoll-fleet/atoll/internal/store"
)

// objectArguments describes a command that takes KIND NAME or KIND/NAME.
type objectArguments struct {
	// many is set if it takes several kinds and names.
	many bool
	// delivered is set if it is about what clusters get: templates and HelmCharts, in any namespace unless -n is given.
	delivered bool
}

func (a *app) completeObjects(takes objectArguments) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		slashed := len(args) > 0 && strings.Contains(args[0], "/")
		if !takes.many && (slashed || len(args) > 1) {
			return offer(nil, typed)
		}
		names, directive := completingEach(func(ctx context.Context, cmd *cobra.Command, args []string) []string {
			switch kind, _, hasSlash := strings.Cut(typed, "/"); {
			case len(args) > 0 && !slashed:
				return a.objectNames(ctx, cmd, takes, strings.Split(args[0], ","))
			case hasSlash:
				return decorated(kind+"/", a.objectNames(ctx, cmd, takes, []string{kind}), "")
			case slashed || takes.delivered:
				return decorated("", a.kindNames(ctx, cmd, takes), "/")
			case takes.many:
				return afterCommas(a.kindNames(ctx, cmd, takes), typed)
			}
			return a.kindNames(ctx, cmd, takes)
		})(cmd, args, typed)
		if len(names) > 0 && strings.HasSuffix(names[0], "/") {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		return names, directive
	}
}

func decorated(prefix string, names []string, suffix string) []string {
	for i, name := range names {
		names[i] = prefix + name + suffix
	}
	return names
}

// templateRefs lists the templates that the command will find.
func (a *app) templateRefs(ctx context.Context, cmd *cobra.Command) (refs []appsapi.ObjectRef, ofFiles bool) {
	state, ofFiles := a.stateOfFiles(cmd)
	if !ofFiles {
		manifests := listQuietly[*appsapi.Manifest](ctx, a, &appsapi.ManifestList{}, client.InNamespace(appsapi.TemplateNamespace))
		state.Templates = change.NewHub(manifests, nil).Templates
	}
	for _, template := range state.Templates {
		refs = append(refs, template.Ref)
	}
	return refs, ofFiles
}

func (a *app) kindNames(ctx context.Context, cmd *cobra.Command, takes objectArguments) (names []string) {
	refs, ofFiles := a.templateRefs(ctx, cmd)
	kinds := map[schema.GroupKind]appsapi.ObjectRef{}
	for _, ref := range refs {
		kinds[schema.GroupKind{Group: ref.Group, Kind: ref.Kind}] = ref
	}
	samples := slices.Collect(maps.Values(kinds))
	for kind := range kinds {
		name := strings.ToLower(kind.Kind)
		if !slices.Equal(kindname.Resolve(name, samples), []schema.GroupKind{kind}) {
			name = kindname.Qualified(kind.Group, kind.Kind)
		}
		names = append(names, name)
	}
	for _, own := range kindname.Atoll {
		if !ofFiles && (!takes.delivered || own.Kind == appsapi.KindHelmChart) {
			names = append(names, strings.ToLower(own.Kind))
		}
	}
	if takes.many {
		names = append(names, store.AllKinds)
	}
	return names
}

func (a *app) objectNames(ctx context.Context, cmd *cobra.Command, takes objectArguments, kinds []string) (names []string) {
	// A flag that the command lacks counts as false.
	everywhere, _ := cmd.Flags().GetBool("all-namespaces")
	asTemplate, _ := cmd.Flags().GetBool("as-template")
	_, ofFiles := a.stateOfFiles(cmd)
	for _, kind := range kinds {
		q := store.Query{Kind: kind, Namespace: a.namespace, AllNamespaces: everywhere || takes.delivered && a.namespace == "", AsTemplate: asTemplate || ofFiles}
		if resource, own := q.Own(); own {
			names = append(names, namesOf(a.listMetadata(ctx, resource.GroupVersionKind, client.InNamespace(q.Scope())))...)
			continue
		}
		refs, _ := a.templateRefs(ctx, cmd)
		meant, scope := kindname.Resolve(kind, refs), q.Scope()
		for _, ref := range refs {
			if (kind == store.AllKinds || slices.Contains(meant, schema.GroupKind{Group: ref.Group, Kind: ref.Kind})) && (scope == "" || ref.Namespace == "" || ref.Namespace == scope) {
				names = append(names, ref.Name)
			}
		}
	}
	return names
}
