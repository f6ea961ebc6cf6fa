package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/progress"
)

// addBar gives a command a progress bar at a terminal. Those that run servers have logs there instead.
func (a *app) addBar(cmd *cobra.Command) {
	if cmd.GroupID != groupPreview && cmd.GroupID != groupDistribute && cmd.GroupID != groupSteer && cmd.Name() != "clusters" {
		return
	}
	if bar := progress.New(a.errOut); bar != nil {
		cmd.SetContext(progress.With(cmd.Context(), bar))
		a.serverWarnings = rest.NewWarningWriter(bar, rest.WarningWriterOptions{Deduplicate: true})
	}
}
