package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-fleet/atoll/internal/snapshot"
)

// snapshotFlags say where a command finds a cluster's nodes and pods.
type snapshotFlags struct {
	paths   []string
	cluster string
	// classes may be named by a hand-written snapshot's pods, beside the snapshot's own.
	classes []*schedulingv1.PriorityClass
	// withoutMetrics spares a live cluster the request for PodMetrics.
	withoutMetrics bool
}

func (f *snapshotFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.paths, "snapshot", nil, "a file of nodes and pods, or - for standard input, in place of the kubeconfig's cluster (repeatable; the later file wins)")
	flags.Func("cluster", "the `name` of a member of the hub to read, in place of the kubeconfig's cluster", func(name string) error {
		// A script's unset variable must not mean the hub itself.
		if f.cluster = name; name == "" {
			return errors.New("it needs the name of a member")
		}
		return nil
	})
	_ = cmd.MarkFlagFilename("snapshot", "json", "yaml", "yml", "gz") // the flag exists
	cmd.MarkFlagsMutuallyExclusive("snapshot", "cluster")
}

// readSnapshot passes each object to visit once, from the files, the member or the kubeconfig's cluster.
func (a *app) readSnapshot(ctx context.Context, f *snapshotFlags, visit func(runtime.Object) error) error {
	reader := &snapshot.Reader{Visit: visit, Classes: f.classes, Warn: func(message string) { a.warnf("%s", message) }}
	if len(f.paths) == 0 {
		if err := a.readCluster(ctx, f, reader); err != nil {
			return err
		}
		return reader.Finish()
	}
	reader.Visit = a.notingSimulatedSnapshot(visit) // a live cluster says so itself
	// The reader keeps the first object of a name.
	for _, path := range slices.Backward(f.paths) {
		if err := a.readSnapshotFile(ctx, path, reader); err != nil {
			return err
		}
	}
	if reader.Nodes() == 0 {
		return fmt.Errorf("the snapshot has no nodes (read from %s); take one with 'atoll snapshot', or add what 'kubectl get nodes -o json' prints", strings.Join(f.paths, ", "))
	}
	return reader.Finish()
}

func (a *app) readSnapshotFile(ctx context.Context, path string, reader *snapshot.Reader) error {
	switch path {
	case "":
		return usagef("--snapshot needs the name of a file, or - for standard input")
	case "-":
		return reader.Read(ctx, a.in, "<stdin>")
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("--snapshot: %w", err)
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return errors.Join(fmt.Errorf("%s is a folder; give --snapshot once for each file", path), file.Close())
	}
	return errors.Join(reader.Read(ctx, file, path), file.Close())
}
