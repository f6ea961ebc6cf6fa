package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/datadir"
)

func newRestoreCommand(a *app) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "restore FILE --data-dir DIR",
		Short: "Make a new data directory for an embedded hub from a backup",
		Long: `Make a new data directory for an embedded hub from a backup.

The whole file is checked first, and no data is ever overwritten. Stop the old
hub before you start the new one: two hubs must not share a member.`,
		Example:           "  atoll restore hub.backup --data-dir /var/lib/atoll\n  atoll up --data-dir /var/lib/atoll",
		GroupID:           groupRun,
		Args:              arguments(1, 1, "name one file that 'atoll backup' wrote"),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			if dir == "" {
				return usagef("--data-dir is empty; name a new or empty folder")
			}
			summary, err := datadir.Restore(cmd.Context(), args[0], dir)
			if err != nil {
				return err
			}
			fmt.Fprintf(a.out, "Restored %d keys, as of %s. Once the old hub has stopped, start this one:\n\n  atoll up --data-dir %s\n",
				summary.Keys, summary.Time.Format(time.RFC3339), shellWord(dir))
			return nil
		},
	}
	addDataDirFlag(cmd, &dir, "a new or empty folder")
	return cmd
}
