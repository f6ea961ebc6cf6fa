// Package shell writes completion scripts. They ask the program for every answer, so one script suits every release.
package shell

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// Names lists the shells that there is a script for.
var Names = []string{"bash", "zsh", "fish", "powershell"}

// WriteCompletion writes the script that completes atoll in the named shell.
func WriteCompletion(w io.Writer, name string) error {
	program := &cobra.Command{Use: "atoll"}
	switch name {
	case "bash":
		return program.GenBashCompletionV2(w, true)
	case "zsh":
		return program.GenZshCompletion(w)
	case "fish":
		return program.GenFishCompletion(w, true)
	case "powershell":
		return program.GenPowerShellCompletionWithDesc(w)
	}
	return fmt.Errorf("there is no completion for %q; use one of %s", name, strings.Join(Names, ", "))
}
