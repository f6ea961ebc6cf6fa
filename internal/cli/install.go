package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/store"
)

func newInstallCommand(a *app) *cobra.Command {
	var crdsOnly, dryRun bool
	cmd := &cobra.Command{
		Use:   "install --crds-only",
		Short: "Prepare a cluster to be a hub",
		Long: `Install or update Atoll's CustomResourceDefinitions and the namespace that holds templates,
and wait until they can be used. Running it again changes nothing.`,
		Example: `  atoll install --crds-only

  # Print the objects instead, for Git or for kubectl.
  atoll install --crds-only --dry-run`,
		GroupID: groupRun,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !crdsOnly {
				return errors.New("this release only runs the hub outside the cluster; use 'atoll install --crds-only', then 'atoll hub'")
			}
			objects, err := store.Installation()
			if err != nil {
				return err
			}
			if dryRun {
				return printObjects(a.out, formatYAML, objects)
			}
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			outcomes, err := store.Install(cmd.Context(), hub, objects)
			for _, outcome := range outcomes {
				fmt.Fprintln(a.out, outcome)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&crdsOnly, "crds-only", false, "install only what a hub that runs outside the cluster needs")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the objects as YAML and change nothing")
	return cmd
}
