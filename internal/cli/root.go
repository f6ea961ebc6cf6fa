// Package cli is Atoll's command line. Commands parse flags, call other packages and print.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/atoll-fleet/atoll/internal/version"
)

// The groups of 'atoll --help'.
const (
	groupPreview    = "preview"
	groupDistribute = "distribute"
	groupSteer      = "steer"
	groupMembers    = "members"
	groupRun        = "run"
	groupProgram    = "program"
)

// app is what every command is given.
type app struct {
	in          io.Reader
	out, errOut io.Writer
	connection
	charts chartFlags
	color  colorFlag
}

// Main runs a command line and returns its exit status.
func Main(args []string, in io.Reader, out, errOut io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	a := &app{in: in, out: out, errOut: errOut}
	a.serverWarnings = rest.NewWarningWriter(errOut, rest.WarningWriterOptions{Deduplicate: true})
	root := newRoot(a, args[0])
	root.SetArgs(commandLine(args))
	// Whatever cobra refuses before it runs a command is wrong usage.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := checkFlags(cmd)
		started = err == nil
		a.addBar(cmd)
		if cmd.Name() != "hub" && cmd.Name() != "up" {
			silenceLibraries()
		}
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if errors.Is(err, errDiffers) {
		return 1
	}
	fmt.Fprintln(errOut, a.tint(errOut, ansiRed, "error:"), printable(withRemedy(err).Error()))
	if _, wrongUsage := errors.AsType[usageError](err); wrongUsage || !started {
		fmt.Fprintf(errOut, "See '%s --help'.\n", cmd.CommandPath())
		return 2
	}
	if cmd.Name() == "diff" { // as with kubectl, its 1 means differences
		return 2
	}
	return 1
}

// silenceLibraries keeps log lines out of commands, which report what matters themselves.
var silenceLibraries = sync.OnceFunc(func() {
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
})

func newRoot(a *app, program string) *cobra.Command {
	root := &cobra.Command{
		Use:   "atoll",
		Short: "Distribute applications to fleets of Kubernetes clusters, each with its own differences",
		Long: `Distribute applications to fleets of Kubernetes clusters, each with its own differences.

Results go to standard output, and warnings and progress to standard error.
The exit status is 0 for success, 1 for failure and 2 for wrong usage.`,
		Example: `  # See it work, with no cluster
  atoll demo

  # Send a folder of manifests to the clusters in Europe, and follow it
  atoll subscribe shop -f shop/ --clusters region=eu
  atoll status shop

  # Look at a change before you make it
  atoll diff -f shop/`,
		Version:       version.Get().Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.errOut)
	root.SetFlagErrorFunc(suggestFlag)
	root.SetVersionTemplate("atoll {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version") // cobra's own would take -v, which means --verbosity
	root.PersistentFlags().BoolP("help", "h", false, "show the command's help")
	root.PersistentFlags().Var(&a.color, "color", "when to use colour: always, never, or auto, which is at a terminal unless NO_COLOR is set (default auto)")
	a.addFlags(root.PersistentFlags())
	root.AddGroup(
		&cobra.Group{ID: groupPreview, Title: "Look before you change:"},
		&cobra.Group{ID: groupDistribute, Title: "Distribute:"},
		&cobra.Group{ID: groupSteer, Title: "Follow and steer a Subscription:"},
		&cobra.Group{ID: groupMembers, Title: "Manage the members:"},
		&cobra.Group{ID: groupRun, Title: "Run and look after Atoll:"},
		&cobra.Group{ID: groupProgram, Title: "About this program:"},
	)
	for _, newCommand := range commands {
		root.AddCommand(newCommand(a))
	}
	addHelp(root)
	a.addFlagCompletions(root)
	if plugin, ok := strings.CutPrefix(programName(program), "kubectl-"); ok {
		runAsPlugin(root, plugin)
	}
	return root
}

func programName(path string) string { return strings.TrimSuffix(filepath.Base(path), ".exe") }

// usageError makes the exit status 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func (a *app) warnf(format string, args ...any) {
	fmt.Fprintln(a.errOut, a.tint(a.errOut, ansiYellow, "warning:"), printable(fmt.Sprintf(format, args...)))
}
