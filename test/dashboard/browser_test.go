// Package dashboard tests the dashboard of the built binary, in Chromium.
package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

const screenWidth, screenHeight = 1440, 900

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

var linkPattern = regexp.MustCompile(`http://127\.0\.0\.1:\d+/#token=\w+\n`)

// awaitLink returns the link that a process printed as its nth, from 1.
func awaitLink(tb testing.TB, process *testenv.Process, n int) (link string) {
	tb.Helper()
	testenv.Eventually(tb, func() error {
		links := linkPattern.FindAllString(process.Log(), -1)
		if len(links) < n {
			return fmt.Errorf("no link %d in:\n%s", n, process.LogTail())
		}
		link = strings.TrimSpace(links[n-1])
		return nil
	})
	return link
}

// tab is a page in a browser. A script's error, or anything that the content policy blocks, fails the test.
type tab struct {
	tb     testing.TB
	ctx    context.Context
	origin string
}

func newTab(tb testing.TB) *tab {
	tb.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(tb, "chromium")), chromedp.StartTimeout(testenv.Deadline),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stopTab := chromedp.NewContext(allocator)
	var listening sync.WaitGroup
	tb.Cleanup(func() {
		stopTab()
		stopBrowser()
		listening.Wait()
	})
	must(tb, chromedp.Do(ctx, chromedp.EmulateViewport(screenWidth, screenHeight)))
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			// The browser logs each refusal by the dashboard, which the page explains.
			if !strings.HasPrefix(message.Text, "Failed to load resource") {
				tb.Errorf("the browser's console has: %s", message.Text)
			}
		}
	})
	return &tab{tb: tb, ctx: ctx}
}

// in returns the tab for a subtest.
func (t tab) in(tb testing.TB) *tab {
	t.tb = tb
	return &t
}

func (t *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.tb.Helper()
	ctx, cancel := context.WithTimeout(t.ctx, testenv.Deadline)
	defer cancel()
	must(t.tb, chromedp.Do(ctx, steps...))
}

func (t *tab) follow(link string) {
	t.tb.Helper()
	t.origin, _, _ = strings.Cut(link, "/#")
	t.do(chromedp.Navigate("about:blank"), chromedp.Navigate(link))
	t.await(`location.hash === "" && document.querySelector("main") !== null`)
}

func (t *tab) open(path string) { t.tb.Helper(); t.do(chromedp.Navigate(t.origin + path)) }

// press sends each character with its key, as a keyboard does, so that the page can keep it from being typed.
func (t *tab) press(keys string) {
	t.tb.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := *events[0], *events[len(events)-1]
		if len(events) == 3 {
			down.Text = events[1].Text
		}
		for _, event := range []input.DispatchKeyEventParams{down, up} {
			_, err := chromedp.Call(t.ctx, input.DispatchKeyEvent, event)
			must(t.tb, err)
		}
	}
}

func evaluate[T any](t *tab, script string) (T, error) {
	ctx, cancel := context.WithTimeout(t.ctx, testenv.Deadline)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

func (t *tab) value(script string) string {
	t.tb.Helper()
	value, err := evaluate[string](t, script)
	must(t.tb, err)
	return value
}

func literal(text string) string {
	encoded, _ := json.Marshal(text) // any string can be encoded
	return string(encoded)
}

func (t *tab) await(condition string) {
	t.tb.Helper()
	testenv.Eventually(t.tb, func() error {
		if holds, err := evaluate[bool](t, "Boolean("+condition+")"); err != nil || holds {
			return err
		}
		return fmt.Errorf("not true: %s\nof %s: %s", condition, t.value("location.href"), strings.Fields(t.value("document.body.innerText")))
	})
}

func (t *tab) click(selector string) {
	t.tb.Helper()
	t.await("document.querySelector(" + literal(selector) + ")")
	t.do(chromedp.Click(chromedp.CSS(selector)))
}

// shows waits until the elements that a selector finds have all the texts, with white space as single spaces.
func (t *tab) shows(selector string, texts ...string) {
	t.tb.Helper()
	testenv.Eventually(t.tb, func() error {
		shown, err := evaluate[string](t, "[...document.querySelectorAll("+literal(selector)+")].map((e) => e.innerText).join(' ').replace(/\\s+/g, ' ')")
		for _, text := range texts {
			if err == nil && !strings.Contains(shown, text) {
				return fmt.Errorf("%s lacks %q, and has %q; the page is: %s", selector, text, shown, strings.Fields(t.value("document.body.innerText")))
			}
		}
		return err
	})
}

func (t *tab) settle() { t.tb.Helper(); t.await(`document.querySelector("[aria-busy=true]") === null`) }
