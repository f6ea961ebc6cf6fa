package cli

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/bootstrap"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/load"
	"github.com/atoll-fleet/atoll/internal/store"
)

// quietHub returns a client that neither prints nor asks anything.
func (a *app) quietHub() (client.Reader, error) {
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	if config.WarningHandler = (rest.NoWarnings{}); config.ExecProvider != nil {
		config.ExecProvider.StdinUnavailable = true
	}
	return store.Connect(config)
}

// listQuietly returns nothing if the hub is away or refuses.
func listQuietly[T client.Object](ctx context.Context, a *app, empty client.ObjectList, options ...client.ListOption) []T {
	hub, err := a.quietHub()
	if err != nil {
		return nil
	}
	objects, _ := store.List[T](ctx, hub, empty, options...)
	return objects
}

func (a *app) listMetadata(ctx context.Context, kind schema.GroupVersionKind, options ...client.ListOption) []*metav1.PartialObjectMetadata {
	return listQuietly[*metav1.PartialObjectMetadata](ctx, a, store.MetadataListOf(kind), options...)
}

func namesOf(objects []*metav1.PartialObjectMetadata) []string {
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = object.Name
	}
	return names
}

// stateOfFiles returns the input of a command that will read its files in place of the hub.
func (a *app) stateOfFiles(cmd *cobra.Command) (state fleet.State, instead bool) {
	flags := cmd.Flags()
	// A flag that the command lacks counts as empty.
	paths, _ := flags.GetStringArray("filename")
	recursive, _ := flags.GetBool("recursive")
	kustomize, _ := flags.GetString("kustomize")
	input := inputFlags{paths: paths, recursive: recursive, kustomize: kustomize}
	if !input.given() || cmd.Name() != "render" && cmd.Name() != "explain" && !flags.Changed("from") && !flags.Changed("from-kustomize") {
		return fleet.State{}, false
	}
	input.paths = without(paths, []string{"-"}) // standard input is the user's keyboard now
	if set, err := a.loadWith(&input, load.Options{}); err == nil {
		state = set.State()
	}
	return state, true
}

var (
	clusterKind      = clustersapi.GroupVersion.WithKind(clustersapi.KindManagedCluster)
	subscriptionKind = appsapi.GroupVersion.WithKind(appsapi.KindSubscription)
)

func (a *app) clusterNames(ctx context.Context, cmd *cobra.Command, _ []string) (names []string) {
	state, ofFiles := a.stateOfFiles(cmd)
	if !ofFiles {
		return namesOf(a.listMetadata(ctx, clusterKind))
	}
	for _, cluster := range state.Clusters {
		names = append(names, cluster.Name)
	}
	return names
}

func (a *app) simulatedClusterNames(ctx context.Context, _ *cobra.Command, _ []string) []string {
	return namesOf(a.listMetadata(ctx, clusterKind, client.MatchingLabels{clustersapi.LabelSimulated: "true"}))
}

// clusterLabels lists KEY=VALUE, but for the labels that only name one cluster.
func (a *app) clusterLabels(ctx context.Context, _ *cobra.Command, _ []string) (pairs []string) {
	for _, cluster := range a.listMetadata(ctx, clusterKind) {
		for key, value := range cluster.Labels {
			if key != clustersapi.LabelClusterName && key != clustersapi.LabelClusterID {
				pairs = append(pairs, key+"="+value)
			}
		}
	}
	return pairs
}

// subscriptionNames lists those of the namespace and, without -n, the others as NAMESPACE/NAME.
func (a *app) subscriptionNames(ctx context.Context, cmd *cobra.Command, args []string) []string {
	names := a.subscriptionNamesHere(ctx, cmd, args) // apart, for somebody who may list only these
	if a.namespace == "" {
		for _, sub := range a.listMetadata(ctx, subscriptionKind) {
			if sub.Namespace != a.namespaceOrDefault() {
				names = append(names, sub.Namespace+"/"+sub.Name)
			}
		}
	}
	return names
}

func (a *app) subscriptionNamesHere(ctx context.Context, _ *cobra.Command, _ []string) []string {
	return namesOf(a.listMetadata(ctx, subscriptionKind, client.InNamespace(a.namespaceOrDefault())))
}

// namespaceNames adds the namespaces of templates, which need not exist on the hub.
func (a *app) namespaceNames(ctx context.Context, cmd *cobra.Command, _ []string) (names []string) {
	templates, ofFiles := a.templateRefs(ctx, cmd)
	for _, ref := range templates {
		names = append(names, ref.Namespace)
	}
	if ofFiles {
		return names
	}
	for _, sub := range a.listMetadata(ctx, subscriptionKind) { // for somebody who may not list Namespaces
		names = append(names, sub.Namespace)
	}
	return append(names, namesOf(a.listMetadata(ctx, corev1.SchemeGroupVersion.WithKind("Namespace")))...)
}

// namedSubscription returns nil unless the first argument names one that can be read.
func (a *app) namedSubscription(ctx context.Context, args []string) *appsapi.Subscription {
	hub, err := a.quietHub()
	if err != nil || len(args) == 0 {
		return nil
	}
	sub, err := getSubscription(ctx, hub, a.subscriptionRef(args[0]))
	if err != nil {
		return nil
	}
	return sub
}

func (a *app) stageNames(ctx context.Context, _ *cobra.Command, args []string) (names []string) {
	if sub := a.namedSubscription(ctx, args); sub != nil && sub.Spec.Rollout != nil {
		for _, stage := range sub.Spec.Rollout.Stages {
			names = append(names, stage.Name)
		}
	}
	return names
}

func (a *app) revisionNumbers(ctx context.Context, _ *cobra.Command, args []string) (numbers []string) {
	if len(args) == 0 {
		return nil
	}
	ref := a.subscriptionRef(args[0])
	for _, name := range namesOf(a.listMetadata(ctx, appsapi.GroupVersion.WithKind(appsapi.KindRevision), client.InNamespace(ref.Namespace))) {
		number, err := strconv.ParseInt(name[strings.LastIndexAny(name, "-.")+1:], 10, 64)
		if err == nil && name == fleet.RevisionName(ref.Name, number) {
			numbers = append(numbers, strconv.FormatInt(number, 10))
		}
	}
	return numbers
}

func (a *app) tokenIDs(ctx context.Context, _ *cobra.Command, _ []string) (ids []string) {
	if hub, err := a.quietHub(); err == nil {
		tokens, _ := bootstrap.List(ctx, hub)
		for _, token := range tokens {
			ids = append(ids, token.ID)
		}
	}
	return ids
}

func (a *app) contextNames(context.Context, *cobra.Command, []string) []string {
	return contextsIn(a.kubeconfig)
}

func memberContextNames(_ context.Context, cmd *cobra.Command, _ []string) []string {
	if path, err := cmd.Flags().GetString("member-kubeconfig"); err == nil && path != "" {
		return contextsIn(path)
	}
	return nil
}

// contextsIn reads the usual kubeconfig files if path is empty.
func contextsIn(path string) []string {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	config, err := rules.Load()
	if err != nil {
		return nil
	}
	return slices.Collect(maps.Keys(config.Contexts))
}
