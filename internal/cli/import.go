package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/clusternet"
	"github.com/atoll-fleet/atoll/internal/load"
	"github.com/atoll-fleet/atoll/internal/preview"
)

func newImportCommand(a *app) *cobra.Command {
	var (
		dir   string
		adopt bool
	)
	cmd := &cobra.Command{
		Use:   "import clusternet --output-dir DIR",
		Short: "Turn what a Clusternet hub holds into files",
		Long: `Write the templates, Subscriptions, HelmCharts and overrides of the kubeconfig's Clusternet hub
into DIR/apps, for 'atoll apply', and its clusters into DIR/clusters. That hub is only read.

It then renders the files, and says where a member would get something other than it has now.
The files hold the values of Secret templates.`,
		Example: `  atoll import clusternet --context old --output-dir fleet
  atoll render -R -f fleet
  atoll apply -R -f fleet/apps --context new   # once the clusters have joined`,
		GroupID:   groupRun,
		ValidArgs: []string{"clusternet"},
		Args:      cobra.MatchAll(arguments(1, 1, "say what to import, as in 'atoll import clusternet'"), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if dir == "" {
				return usagef("name a new folder for the files with --output-dir")
			}
			if a.namespace != "" {
				return usagef("the whole hub is imported; leave out --namespace")
			}
			return a.importClusternet(cmd.Context(), dir, adopt)
		},
	}
	cmd.Flags().StringVar(&dir, "output-dir", "", "the folder to write, which must be new or empty")
	cmd.Flags().BoolVar(&adopt, "adopt", true, "set spec.adopt, so that Subscriptions take over what Clusternet delivered")
	return cmd
}

func (a *app) importClusternet(ctx context.Context, dir string, adopt bool) error {
	if err := clusternet.CheckFolder(dir); err != nil {
		return err
	}
	server, err := a.hubClient()
	if err != nil {
		return err
	}
	hub, err := clusternet.Read(ctx, server)
	if err != nil {
		return err
	}
	imported := clusternet.Convert(hub, adopt)
	for _, warning := range imported.Warnings {
		a.warnf("%s", warning)
	}
	files, err := imported.Files()
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return errors.New("this Clusternet hub holds nothing to import; check --context")
	}
	if err := clusternet.WriteFolder(dir, files); err != nil {
		return fmt.Errorf("write the files: %w", err)
	}
	fmt.Fprintf(a.out, "Wrote %d files to %s: templates (%d), Subscriptions, HelmCharts and overrides (%d), clusters (%d).\n",
		len(files), printable(dir), len(imported.Templates), len(imported.Own), len(imported.Clusters))
	if err := a.reviewImport(dir, imported, hub); err != nil {
		return fmt.Errorf("the files are written, but need these corrections; check them again with 'atoll render -R -f %s':\n%w", dir, err)
	}
	fmt.Fprintf(a.out, "Next, stop Clusternet, have every cluster join as its file in %s says, and run: atoll apply -R -f %s\n",
		printable(filepath.Join(dir, clusternet.ClustersDir)), printable(filepath.Join(dir, clusternet.AppsDir)))
	return nil
}

// reviewImport reads the files back as 'atoll apply' will, so that each fault comes with its file and line.
func (a *app) reviewImport(dir string, imported *clusternet.Import, hub clusternet.Hub) error {
	set, err := load.Load(load.Options{Paths: []string{filepath.Clean(dir) + string(filepath.Separator)}, Recursive: true})
	if err != nil {
		return err
	}
	for _, warning := range set.Warnings {
		a.warnf("%s", warning)
	}
	result := clusternet.Preview(set.State(), time.Now())
	for _, note := range result.Notes {
		fmt.Fprintln(a.errOut, "note: "+oneLine(note.String()))
	}
	for _, note := range result.Warnings {
		if loaded := note.Topic == preview.TemplateField || note.Topic == preview.Unsupported; !loaded {
			a.warnf("%s", note)
		}
	}
	comparison := imported.Compare(hub[appsapi.KindDescription], result.Clusters)
	fmt.Fprintf(a.out, "Objects in members that would stay as Clusternet delivered them: %d. Charts are not compared.\n", comparison.Same)
	for _, line := range comparison.Lines() {
		fmt.Fprintln(a.out, " ", printable(line))
	}
	var errs []error
	for _, note := range result.Errors {
		errs = append(errs, errors.New(note.String()))
	}
	return errors.Join(errs...)
}
