package progress

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestLine(t *testing.T) {
	for _, c := range []struct {
		done, total, width int
		elapsed            time.Duration
		want               string
	}{
		{5, 10, 24, 0, "Reading [====    ] 5/10"},
		{12, 10, 25, 0, "Reading [========] 12/10"},
		{500, 0, 80, 2500 * time.Millisecond, "Reading 500 (2s)"},
		{5, 10, 15, 0, "Reading 5/10"},
		{5, 10, 5, 0, "Read"},
	} {
		if got := line("Reading", c.done, c.total, c.elapsed, c.width); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestOnlySlowWorkIsDrawnAndNothingIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		ctx := With(t.Context(), &Bar{out: &out, delay: delay, width: func() int { return 12 }})
		pass := func(d time.Duration) { time.Sleep(d); synctest.Wait() }

		quick := Begin(ctx, "quick")
		pass(delay / 2)
		quick.End()
		first, second := Begin(ctx, "first"), Begin(ctx, "second")
		first.Set(1, 2)
		pass(delay)
		fmt.Fprintln(Above(ctx, nil), "news")
		first.End()
		pass(interval)
		second.End()
		second.End()
		pass(time.Minute)
		if want := erase + "first 1/2" + erase + "news\n" + erase + "second" + erase; out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	})
}

func TestAFileGetsNoBar(t *testing.T) {
	t.Setenv("TERM", "xterm")
	file, err := os.Create(t.TempDir() + "/log")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close() //nolint:errcheck // it has no content
	ctx := With(t.Context(), New(file))
	task := Begin(ctx, "work")
	task.Set(1, 2)
	task.End()
	if task != nil || Above(ctx, file) != file {
		t.Error("a file is taken for a terminal")
	}
}
