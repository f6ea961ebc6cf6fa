// Package demo tells a short story on a hub and three simulated clusters, by running Atoll's own commands.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/go-logr/logr"

	"github.com/atoll-fleet/atoll/internal/up"
)

const members = 3

// Options say how the story is told.
type Options struct {
	Out io.Writer
	// Terminal says that a person is watching, who gets pauses.
	Terminal, Colored bool
	// Exit ends the demo with the story, and leaves out the pauses.
	Exit bool
	// NewLog makes the hub's log, which goes to a file.
	NewLog func(io.Writer) logr.Logger
	// Dashboard serves one for the hub until ctx ends, and returns its link. It is not called with Exit.
	Dashboard func(ctx context.Context, kubeconfig string) (link string, err error)
	// Open is given that link once it is printed.
	Open func(link string)
}

// Run tells the story and then, unless told to exit, keeps the hub up until ctx ends. It leaves nothing behind.
func Run(ctx context.Context, options Options) (err error) {
	dir, err := os.MkdirTemp("", "atoll-demo-")
	if err != nil {
		return fmt.Errorf("make the demo's folder: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	s := &stage{page: page{out: watchedWriter{options.Out, interrupt}, styled: options.Colored, paced: options.Terminal && !options.Exit}}
	if s.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if s.program, err = furnish(s.dir); err != nil {
		return fmt.Errorf("fill the demo's folder: %w", err)
	}
	log, err := os.Create(filepath.Join(dir, "hub.log"))
	if err != nil {
		return err
	}
	defer log.Close() //nolint:errcheck // it is about to be removed

	s.title("Atoll distributes applications to fleets of Kubernetes clusters.")
	s.text("This demo starts a real hub and three simulated clusters in one process, so no container runs.", "Your own kubeconfig and clusters are not touched.")
	running, stop := context.WithCancel(ctx)
	defer stop()
	hub, err := up.Start(running, up.Options{
		DataDir: filepath.Join(s.dir, "data"), Listen: "127.0.0.1:0", Sandbox: members, Controllers: true, Log: options.NewLog(log),
	})
	if err != nil {
		return unlessInterrupted(ctx, err)
	}
	ended := make(chan error)
	go func() {
		err := hub.Wait()
		stop()
		ended <- err
	}()

	s.kubeconfig = hub.Kubeconfig()
	if err = unlessInterrupted(ctx, s.tell(running)); err == nil {
		err = s.conclude(running, options)
	}
	stop()
	return errors.Join(<-ended, err)
}

// unlessInterrupted replaces whatever an interruption broke.
func unlessInterrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return errors.New("the demo was interrupted")
	}
	return err
}

func (s *stage) tell(ctx context.Context) error {
	if err := s.awaitMembers(ctx); err != nil {
		return err
	}
	for _, step := range story() {
		if err := step(ctx, s); err != nil {
			return err
		}
	}
	s.pause(ctx, readingTime)
	return ctx.Err()
}

// conclude waits for ctx to end, unless told to exit.
func (s *stage) conclude(ctx context.Context, options Options) error {
	s.text("")
	s.title("Try it yourself")
	if options.Exit {
		s.text("Without --exit the hub stays up, and the demo ends with a dashboard and commands to try on it.")
		return nil
	}
	link, err := options.Dashboard(ctx, s.kubeconfig)
	if err != nil {
		return fmt.Errorf("start the dashboard: %w", err)
	}
	setup := append([]string{"The hub stays up. In another terminal:"}, shellSetup(s.dir, s.kubeconfig)...)
	for _, block := range append([][]string{setup}, suggestions()...) {
		s.text(block[0])
		for _, command := range block[1:] {
			s.text(indent + s.style(cyan, command))
		}
	}
	s.text("", "The dashboard shows it all as it happens. This link works once: "+s.style(cyan, link))
	s.text("", "Ctrl-C stops the demo and removes its folder. For a hub that lasts: atoll up --data-dir DIR --sandbox 3")
	options.Open(link)
	<-ctx.Done()
	s.text("", "Stopping, and removing the demo's folder.")
	return nil
}
