package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/version"
)

func newVersionCommand(a *app) *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Show which build of Atoll this is",
		Long:  "Show this program's version, its commit, and the releases of Kubernetes and Go that it was built with. No cluster is asked.",
		Example: `  atoll version
  atoll version -o json`,
		GroupID: groupProgram,
		Args:    noArguments,
		RunE: func(*cobra.Command, []string) error {
			info := version.Get()
			if output.structured() {
				return output.print(a.out, info)
			}
			t := newTable(a.out)
			t.row("Version:", info.Version)
			t.row("Commit:", cmp.Or(info.Commit, "not recorded"))
			t.row("Kubernetes libraries:", cmp.Or(info.Kubernetes, "not recorded"))
			t.row("Go:", info.Go)
			t.row("Platform:", info.Platform)
			return t.flush()
		},
	}
	output.addTo(cmd)
	return cmd
}
