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
)

// The groups of 'atoll --help'.
const (
	groupPreview    = "preview"
	groupDistribute = "distribute"
	groupRun        = "run"
)

// app is what every command is given.
type app struct {
	in          io.Reader
	out, errOut io.Writer
	connection
	charts chartFlags
}

// Main runs a command line and returns its exit status.
func Main(args []string, in io.Reader, out, errOut io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	a := &app{in: in, out: out, errOut: errOut}
	a.serverWarnings = rest.NewWarningWriter(errOut, rest.WarningWriterOptions{Deduplicate: true})
	root := newRoot(a, args[0])
	root.SetArgs(args[1:])
	// Whatever cobra refuses before it runs a command is wrong usage.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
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
	fmt.Fprintln(errOut, "error:", printable(withRemedy(err).Error()))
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
		Use:           "atoll",
		Short:         "Distribute applications to fleets of Kubernetes clusters, each with its own differences",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if plugin, ok := strings.CutPrefix(strings.TrimSuffix(filepath.Base(program), ".exe"), "kubectl-"); ok {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl " + plugin}
	}
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.errOut)
	a.addFlags(root.PersistentFlags())
	root.AddGroup(
		&cobra.Group{ID: groupPreview, Title: "Look before you change:"},
		&cobra.Group{ID: groupDistribute, Title: "Distribute:"},
		&cobra.Group{ID: groupRun, Title: "Run:"},
	)
	for _, newCommand := range commands {
		root.AddCommand(newCommand(a))
	}
	return root
}

// usageError makes the exit status 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func (a *app) warnf(format string, args ...any) {
	fmt.Fprintln(a.errOut, "warning:", printable(fmt.Sprintf(format, args...)))
}
