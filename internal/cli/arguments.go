package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/atoll-fleet/atoll/internal/spelling"
)

// noArguments checks the arguments of a command that has only flags and subcommands.
func noArguments(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.HasSubCommands():
		var names []string
		for _, sub := range cmd.Commands() {
			names = append(names, sub.Name())
		}
		return fmt.Errorf("unknown command %q for %q; %s", args[0], cmd.CommandPath(), spelling.Advice(args[0], names, "use one of "+strings.Join(names, ", ")))
	case cmd.Flags().Lookup("filename") != nil:
		return fmt.Errorf("each file or folder needs its own -f; did you mean -f %s?", args[0])
	}
	return fmt.Errorf("'%s' takes no arguments, and was given %q", cmd.CommandPath(), args[0])
}

// arguments checks that there are from least to most of them. Advice says what they are.
func arguments(least, most int, advice string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return errors.New(advice)
		}
		return nil
	}
}

// oneCluster checks the arguments of a command on one member.
var oneCluster = arguments(1, 1, "name one cluster; 'atoll clusters' lists them")

// checkFlags refuses what is wrong in any command.
func checkFlags(cmd *cobra.Command) error {
	if flag := cmd.Flags().Lookup("timeout"); flag != nil {
		if timeout, err := time.ParseDuration(flag.Value.String()); err == nil && timeout < 0 {
			return errors.New("--timeout must not be negative")
		}
	}
	return errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

// suggestFlag adds the flag that was probably meant to an error about an unknown one.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, is := errors.AsType[*pflag.NotExistError](err)
	if !is {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if meant := spelling.Nearest(unknown.GetSpecifiedName(), names); meant != "" {
		return fmt.Errorf("%w; did you mean --%s?", err, meant)
	}
	return err
}
