package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/datadir"
)

func newBackupCommand(a *app) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "backup --data-dir DIR FILE",
		Short: "Write all data of an embedded hub to a file",
		Long: `Write all data of an embedded hub to a file, as it was at one moment. The hub may be running.

The file is not encrypted. It holds the hub's keys, its Secrets and the
members' credentials. It replaces an earlier backup only once it is whole.`,
		Example:           "  atoll backup --data-dir /var/lib/atoll hub.backup",
		GroupID:           groupRun,
		Args:              arguments(1, 1, "name one file to write the backup to"),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			if dir == "" || args[0] == "" || args[0] == "-" {
				return usagef("name the data directory and the file to write; a backup does not go to standard output")
			}
			summary, err := datadir.Backup(cmd.Context(), dir, args[0])
			if err != nil {
				return err
			}
			fmt.Fprintf(a.out, "Wrote %d keys, as of revision %d, to %s. It holds credentials: keep it private.\n", summary.Keys, summary.Revision, args[0])
			return nil
		},
	}
	addDataDirFlag(cmd, &dir, "the hub's data directory")
	return cmd
}
