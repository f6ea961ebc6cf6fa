package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// Problems go at the end of the file, so that the lines that they name stay where they are.
const (
	editHeader    = "# Save to apply your changes, or empty the file to cancel.\n# If it opens again, see the problems at its end.\n"
	problemsStart = "# Not applied, because:\n"
)

func newEditCommand(a *app) *cobra.Command {
	var query queryFlags
	var write writeFlags
	cmd := &cobra.Command{
		Use:   "edit (KIND NAME | KIND/NAME)",
		Short: "Edit a template or one of Atoll's objects",
		Long: `Open the object in $KUBE_EDITOR, else $EDITOR, and check the result as 'atoll apply' checks a file.
An invalid edit opens again with its problems. One that cannot be applied is kept in a file that only you can read.`,
		Example:           "  atoll edit deploy web -n shop\n  KUBE_EDITOR='code --wait' atoll edit sub/shop -n shop",
		GroupID:           groupDistribute,
		ValidArgsFunction: a.completeObjects(objectArguments{}),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := a.startRewriting(cmd.Context(), args, &query)
			if err != nil {
				return err
			}
			return r.edit(cmd.Context(), &write)
		},
	}
	query.addTo(cmd)
	write.addTo(cmd)
	return cmd
}

func (r *rewriting) edit(ctx context.Context, write *writeFlags) error {
	original, err := yamljson.Marshal(r.original.Object)
	if err != nil {
		return err
	}
	original = append([]byte(editHeader), original...)
	file, err := os.CreateTemp("", "atoll-edit-*.yaml")
	if err != nil {
		return err
	}
	path := file.Name()
	if err := file.Close(); err != nil {
		return err
	}
	prepared, err := r.editUntilValid(ctx, path, original)
	if prepared != nil {
		err = r.commit(ctx, prepared, write)
	}
	if edited, _ := os.ReadFile(path); err != nil && len(edited) > 0 && !bytes.Equal(edited, original) { // no file, nothing to keep
		r.warnf("your version is kept in %s", path)
		return err
	}
	_ = os.Remove(path) // at worst it stays in the temporary folder, readable by its owner
	if err != nil || prepared == nil {
		return err
	}
	return r.awaitConcerned(ctx, r.hub, prepared, write)
}

// editUntilValid returns nothing if the edit was cancelled. It gives up when a round solves no problem.
func (r *rewriting) editUntilValid(ctx context.Context, path string, original []byte) (*store.Change, error) {
	var lastProblems string
	for shown := original; ; {
		if err := os.WriteFile(path, shown, 0o600); err != nil {
			return nil, err
		}
		if err := r.runEditor(path); err != nil {
			return nil, err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if value, err := yamljson.Parse(text); bytes.Equal(text, original) || err == nil && value == nil {
			fmt.Fprintln(r.errOut, "The edit was cancelled; nothing was changed.")
			return nil, nil
		}
		if r.stored, err = store.Read(ctx, r.hub); err != nil {
			return nil, err
		}
		prepared, err := r.prepare(ctx, text, path)
		if errors.Is(err, change.ErrConflict) {
			return nil, fmt.Errorf("%w; edit it again", err)
		}
		// The same problems twice mean that the user has given up.
		if _, invalid := errors.AsType[store.InputError](err); !invalid || err.Error() == lastProblems {
			return prepared, err
		}
		lastProblems = err.Error()
		shown = withProblems(text, lastProblems)
	}
}

// withProblems replaces the comments that list a text's problems, and nothing that the user wrote.
func withProblems(text []byte, problems string) []byte {
	const prefix = "#| "
	var kept []byte
	for line := range bytes.Lines(text) {
		if !bytes.HasPrefix(line, []byte(prefix)) && strings.TrimSpace(string(line)) != strings.TrimSpace(problemsStart) {
			kept = append(kept, line...)
		}
	}
	if !bytes.HasSuffix(kept, []byte("\n")) {
		kept = append(kept, '\n')
	}
	return append(kept, problemsStart+prefix+strings.ReplaceAll(printable(problems), "\n", "\n"+prefix)+"\n"...)
}

func (r *rewriting) runEditor(path string) error {
	editor := cmp.Or(strings.TrimSpace(os.Getenv("KUBE_EDITOR")), strings.TrimSpace(os.Getenv("EDITOR")))
	// The variable is a command line, as for Git; the file's name is passed apart from it.
	words := []string{"sh", "-c", cmp.Or(editor, "vi") + ` "$1"`, "sh"}
	if runtime.GOOS == "windows" {
		words = strings.Fields(cmp.Or(editor, "notepad"))
	}
	command := exec.Command(words[0], slices.Concat(words[1:], []string{path})...)
	command.Stdin, command.Stdout, command.Stderr = r.in, r.out, r.errOut
	if err := command.Run(); err != nil {
		return fmt.Errorf("the editor failed (%w), so nothing was changed; $KUBE_EDITOR or $EDITOR chooses it", err)
	}
	return nil
}
