package cli

import (
	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/load"
)

// inputFlags name the files that a command reads.
type inputFlags struct {
	paths     []string
	recursive bool
	kustomize string
}

func (f *inputFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.paths, "filename", "f", nil, "a YAML or JSON file, a folder of them, or - for standard input (repeatable)")
	flags.BoolVarP(&f.recursive, "recursive", "R", false, "also read the subfolders of a folder")
	flags.StringVarP(&f.kustomize, "kustomize", "k", "", "a folder with a kustomization to build")
	_ = cmd.MarkFlagFilename("filename", "yaml", "yml", "json", "tgz") // the flag exists
}

func (f *inputFlags) given() bool { return len(f.paths) > 0 || f.kustomize != "" }

// load reads the input. Printing its warnings is left to the caller.
func (a *app) load(f *inputFlags) (*load.Set, error) {
	return a.loadWith(f, load.Options{})
}

// loadWith is load for a command that has options beyond the flags.
func (a *app) loadWith(f *inputFlags, options load.Options) (*load.Set, error) {
	if !f.given() {
		return nil, usagef("name the input with -f FILE, -f FOLDER, -f - or -k FOLDER")
	}
	options.Paths, options.Recursive, options.Kustomize = f.paths, f.recursive, f.kustomize
	options.Namespace, options.Stdin = a.namespace, a.in
	return load.Load(options)
}
