package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/patch"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// The values of --type.
const (
	strategicPatch = "strategic"
	mergePatch     = "merge"
	jsonPatch      = "json"
)

func newPatchCommand(a *app) *cobra.Command {
	var query queryFlags
	var write writeFlags
	var text, file, patchType string
	cmd := &cobra.Command{
		Use:   "patch (KIND NAME | KIND/NAME) (-p PATCH | --patch-file FILE)",
		Short: "Change fields of a template or of one of Atoll's objects",
		Long:  `The patch is JSON or YAML. The result is checked as 'atoll apply' checks a file.`,
		Example: `  atoll patch deploy web -n shop -p '{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"nginx:1.29"}]}}}}'
  atoll patch sub shop -n shop -p '{"spec":{"suspend":true}}'
  atoll patch cm settings --type json -p '[{"op":"remove","path":"/data/debug"}]'`,
		GroupID:           groupDistribute,
		ValidArgsFunction: a.completeObjects(objectArguments{}),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Contains([]string{"", strategicPatch, mergePatch, jsonPatch}, patchType) {
				return usagef("--type must be strategic, merge or json")
			}
			value, err := a.readPatch(text, file)
			if err != nil {
				return err
			}
			mutate := func(r *rewriting) (any, error) { return applyPatch(r.original, patchType, value) }
			return a.rewrite(cmd.Context(), args, &query, &write, mutate, nil)
		},
	}
	query.addTo(cmd)
	write.addTo(cmd)
	cmd.Flags().StringVarP(&text, "patch", "p", "", "the patch")
	cmd.Flags().StringVar(&file, "patch-file", "", "a file that holds the patch, or - for standard input")
	cmd.Flags().StringVar(&patchType, "type", "", "strategic, merge or json (default: strategic for built-in kinds, else merge)")
	_ = cmd.RegisterFlagCompletionFunc("type", completeWords(strategicPatch, mergePatch, jsonPatch)) // the flag exists
	cmd.MarkFlagsOneRequired("patch", "patch-file")
	cmd.MarkFlagsMutuallyExclusive("patch", "patch-file")
	return cmd
}

func (a *app) readPatch(text, file string) (any, error) {
	source, content := "--patch", []byte(text)
	if file != "" {
		in := a.in
		if file != "-" {
			opened, err := os.Open(file)
			if err != nil {
				return nil, err
			}
			defer func() { _ = opened.Close() }() // it was only read
			in = opened
		}
		var err error
		if content, err = io.ReadAll(io.LimitReader(in, patch.MaxBytes+1)); err != nil {
			return nil, err
		}
		source = file
	}
	if len(content) > patch.MaxBytes {
		return nil, fmt.Errorf("%s: the patch is over the limit of %d MiB", source, patch.MaxBytes>>20)
	}
	value, err := yamljson.Parse(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return value, nil
}

func applyPatch(object *unstructured.Unstructured, patchType string, value any) (any, error) {
	if patchType == jsonPatch {
		operations, err := patch.ParseJSON(value)
		if err != nil {
			return nil, err
		}
		// As in overrides, replace may set what a cluster would have filled in.
		result, _, err := operations.Apply(object.Object, func(path patch.Pointer) bool { return kinds.HasField(object.GetAPIVersion(), object.GetKind(), path) })
		return result, err
	}
	fields, isMap := value.(map[string]any)
	if !isMap {
		return nil, fmt.Errorf("the patch must be a map of fields, not %s; a list of operations needs --type json", patch.TypeName(value))
	}
	goType, builtIn := kinds.GoType(object.GetAPIVersion(), object.GetKind())
	switch {
	case patchType != mergePatch && builtIn:
		result, _, err := patch.Strategic(object.Object, fields, goType)
		return result, err
	case patchType == strategicPatch:
		return nil, errors.New("its kind has no known merge keys; use --type merge")
	}
	result, _ := patch.Merge(object.Object, fields)
	return result, nil
}
