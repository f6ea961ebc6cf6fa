package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-fleet/atoll/internal/store"
)

// queryFlags narrow down the objects that arguments such as "deploy web" or "deploy/web" name.
type queryFlags struct {
	selector                  string
	allNamespaces, asTemplate bool
}

func (f *queryFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.asTemplate, "as-template", false, "look for Atoll's kinds among the templates")
}

// addSelectorsTo adds the flags of commands that take many objects.
func (f *queryFlags) addSelectorsTo(cmd *cobra.Command) {
	f.addTo(cmd)
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "only the objects that match this label selector, such as app=web")
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
}

// queries reads KIND[,KIND]... [NAME]... or KIND/NAME...
func (a *app) queries(args []string, flags *queryFlags) ([]store.Query, error) {
	selector, err := labels.Parse(flags.selector)
	if err != nil {
		return nil, usagef("--selector: %v", err)
	}
	if len(args) == 0 {
		return nil, usagef("name a kind, as in 'deployment web' or 'deployment/web'")
	}
	var queries []store.Query
	add := func(kind, name string) {
		queries = append(queries, store.Query{
			Kind: kind, Name: name, Namespace: a.namespace, AllNamespaces: flags.allNamespaces, Labels: selector, AsTemplate: flags.asTemplate,
		})
	}
	slashed := strings.Contains(args[0], "/")
	for _, arg := range args {
		kind, name, has := strings.Cut(arg, "/")
		if has != slashed || kind == "" || has && (name == "" || strings.Contains(name, "/")) {
			return nil, usagef("%q does not fit; write KIND NAME... or KIND/NAME..., with the namespace in -n", arg)
		}
		if slashed {
			add(kind, name)
		}
	}
	if slashed {
		return queries, nil
	}
	kinds := strings.Split(args[0], ",")
	if slices.Contains(kinds, "") {
		return nil, usagef("%q has an empty kind; write several as in deploy,svc", args[0])
	}
	for _, kind := range kinds {
		for _, name := range args[1:] {
			add(kind, name)
		}
		if len(args) == 1 {
			add(kind, "")
		}
	}
	return queries, nil
}
