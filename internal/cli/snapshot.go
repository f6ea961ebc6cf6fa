package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/atomicfile"
	"github.com/atoll-fleet/atoll/internal/snapshot"
)

func newSnapshotCommand(a *app) *cobra.Command {
	var (
		source snapshotFlags
		output outputFlag
		path   string
	)
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Save a cluster's nodes and pods for plan and pressure",
		Long: `Save what 'atoll plan' and 'atoll pressure' need of a cluster: its nodes, pods, namespaces, priority
classes, disruption budgets and limit ranges, and the pods' usage if the cluster serves it.

Only the fields that those commands read are kept. Environment values, commands, arguments, probes
and free-form annotations are not; names, labels and images are. Nothing in the cluster is changed.`,
		Example: `  atoll snapshot > cluster.json
  atoll snapshot --cluster east --output-file east.json.gz
  atoll snapshot --snapshot from-kubectl.json -o yaml   # strip an existing one`,
		GroupID: groupPreview,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			name, compressed := strings.CutSuffix(strings.ToLower(path), ".gz")
			asYAML := output.format == formatYAML || output.format == "" && (filepath.Ext(name) == ".yaml" || filepath.Ext(name) == ".yml")
			write := func(w io.Writer) error { return a.writeSnapshot(cmd.Context(), &source, w, asYAML) }
			switch {
			case path == "" || path == "-":
				return write(a.out)
			case compressed:
				return replaceFile(path, func(w io.Writer) error {
					zipped := gzip.NewWriter(w)
					if err := write(zipped); err != nil {
						return err
					}
					return zipped.Close()
				})
			}
			return replaceFile(path, write)
		},
	}
	source.addTo(cmd)
	output.addTo(cmd)
	cmd.Flags().StringVar(&path, "output-file", "", "the file to write, whole or not at all; a name with .yaml or .gz chooses that format")
	return cmd
}

func (a *app) writeSnapshot(ctx context.Context, source *snapshotFlags, w io.Writer, asYAML bool) error {
	newWriter := snapshot.NewJSONWriter
	if asYAML {
		newWriter = snapshot.NewYAMLWriter
	}
	writer := newWriter(w)
	if err := a.readSnapshot(ctx, source, writer.Write); err != nil {
		return err
	}
	return writer.Close()
}

func replaceFile(path string, write func(io.Writer) error) error {
	err := atomicfile.Replace(path, write)
	if errors.Is(err, atomicfile.ErrNotRegular) {
		return fmt.Errorf("%w; name one, or leave out --output-file to write to standard output", err)
	}
	return err
}
