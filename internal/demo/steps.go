package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/atoll-fleet/atoll/internal/forecast"
)

// stage is what steps share.
type stage struct {
	page
	dir, program, kubeconfig string
	chapters                 int
	// foretold is the pod of the last plan.
	foretold forecast.Pod
}

// step is one line of the story.
type step func(context.Context, *stage) error

func chapter(title string, lines ...string) step {
	return func(ctx context.Context, s *stage) error {
		if s.chapters++; s.chapters > 1 {
			s.pause(ctx, readingTime-glanceTime)
		}
		s.text("")
		s.title(fmt.Sprintf("%d. %s", s.chapters, title))
		s.text(lines...)
		return s.afterText(ctx, len(lines))
	}
}

func say(lines ...string) step {
	return func(ctx context.Context, s *stage) error {
		s.text("")
		s.text(lines...)
		return s.afterText(ctx, len(lines))
	}
}

// atoll runs a command, whose arguments hold no spaces, and shows all that it prints.
func atoll(args string) step { return atollExiting(0, args) }

// atollExiting is atoll for a command that must end with the given status.
func atollExiting(status int, args string) step {
	return func(ctx context.Context, s *stage) error {
		s.prompt("$ atoll " + args)
		output := &indenter{out: s.out}
		err := s.run(ctx, args, output, output)
		if exit, exited := errors.AsType[*exec.ExitError](err); err != nil && (!exited || exit.ExitCode() != status) {
			return err
		}
		if err == nil && status != 0 {
			return fmt.Errorf("atoll %s succeeded, but should have ended with status %d", args, status)
		}
		return s.afterText(ctx, 1)
	}
}

func (s *stage) afterText(ctx context.Context, lines int) error {
	for range lines {
		s.pause(ctx, glanceTime)
	}
	return ctx.Err()
}

func (s *stage) run(ctx context.Context, args string, out, errOut io.Writer) error {
	cmd := exec.CommandContext(ctx, s.program, strings.Fields(args)...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "KUBECONFIG="+s.kubeconfig)
	cmd.Stdout, cmd.Stderr = out, errOut
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("atoll %s: %w", args, err)
	}
	return nil
}

// output runs a command out of sight.
func (s *stage) output(ctx context.Context, args string) ([]byte, error) {
	var out, messages bytes.Buffer
	if err := s.run(ctx, args, &out, &messages); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, &messages)
	}
	return out.Bytes(), nil
}
