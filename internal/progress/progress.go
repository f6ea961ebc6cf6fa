// Package progress shows on one line of a terminal what a command is busy with.
//
// A context carries the Bar, so code that reports progress needs no parameter for it, and costs nothing without one.
package progress

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/atoll-fleet/atoll/internal/terminal"
)

const (
	// delay keeps quick commands free of flicker.
	delay    = 400 * time.Millisecond
	interval = 100 * time.Millisecond
	erase    = "\r\x1b[K"
)

// Bar draws the oldest open Task, and leaves nothing behind once the last has ended.
type Bar struct {
	out   io.Writer
	width func() int
	delay time.Duration

	mutex sync.Mutex
	tasks []*Task
	timer *time.Timer
	// drawn is what the line holds now. Once it has held anything, the command is known to be slow.
	drawn string
	slow  bool
}

// New returns nil unless w is a terminal that can erase a line.
func New(w io.Writer) *Bar {
	if !terminal.Steerable(w) {
		return nil
	}
	return &Bar{out: w, delay: delay, width: func() int { return cmp.Or(terminal.Width(w), 80) }}
}

type key struct{}

// With returns a context whose Tasks are drawn by bar, or not at all if that is nil.
func With(ctx context.Context, bar *Bar) context.Context { return context.WithValue(ctx, key{}, bar) }

// Write passes whole lines to the terminal, above the bar.
func (b *Bar) Write(text []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.show("")
	return b.out.Write(text)
}

// Above returns what to write lines for w to while a Task is open.
func Above(ctx context.Context, w io.Writer) io.Writer {
	if bar, _ := ctx.Value(key{}).(*Bar); bar != nil {
		return bar
	}
	return w
}

func (b *Bar) show(text string) {
	if text != b.drawn {
		b.drawn, b.slow = text, true
		_, _ = io.WriteString(b.out, erase+text) // progress is not worth failing for
	}
}

func (b *Bar) tick() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if len(b.tasks) > 0 {
		t := b.tasks[0]
		b.show(line(t.title, t.done, t.total, time.Since(t.began), b.width()))
		b.timer.Reset(interval)
	}
}

// Task is one piece of work. Its methods do nothing if it is nil.
type Task struct {
	bar         *Bar
	title       string
	began       time.Time
	done, total int
}

// Begin opens a Task, which must end before anything is printed but through Above. The title must be ASCII.
func Begin(ctx context.Context, title string) *Task {
	b, _ := ctx.Value(key{}).(*Bar)
	if b == nil {
		return nil
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	t := &Task{bar: b, title: title, began: time.Now()}
	if b.tasks = append(b.tasks, t); len(b.tasks) == 1 {
		wait := b.delay
		if b.slow {
			wait = min(wait, interval)
		}
		b.timer = time.AfterFunc(wait, b.tick)
	}
	return t
}

// Set says how far the work has come. A total of 0 is one that is not known.
func (t *Task) Set(done, total int) {
	if t == nil {
		return
	}
	t.bar.mutex.Lock()
	defer t.bar.mutex.Unlock()
	t.done, t.total = done, total
}

// End may be called more than once.
func (t *Task) End() {
	if t == nil {
		return
	}
	b := t.bar
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.tasks = slices.DeleteFunc(b.tasks, func(other *Task) bool { return other == t }); len(b.tasks) == 0 {
		b.timer.Stop()
		b.show("")
	}
}
