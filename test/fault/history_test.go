package fault

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/atoll-fleet/atoll/test/fault/model"
)

// history puts events in one order, checks each, and saves it as a line of JSON.
type history struct {
	t *testing.T

	mu      sync.Mutex
	file    *json.Encoder
	checker *model.Checker
}

func newHistory(t *testing.T, path string) *history {
	file := must(os.Create(path))(t)
	t.Cleanup(func() { check(t, file.Close()) })
	return &history{t: t, file: json.NewEncoder(file), checker: model.NewChecker()}
}

func (h *history) add(event model.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	event.Time = time.Now()
	h.checker.Observe(event)
	if err := h.file.Encode(event); err != nil {
		h.t.Error(err)
	}
}

func (h *history) note(format string, args ...any) {
	h.add(model.Event{Kind: model.Note, Text: fmt.Sprintf(format, args...)})
}

func (h *history) unsettled() []model.Violation {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.checker.Unsettled()
}

func (h *history) verdict() ([]model.Violation, model.Tally) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.checker.Violations), h.checker.Tally
}

// recheck holds a saved history against the model.
func recheck(t *testing.T, path string) []model.Violation {
	file := must(os.Open(path))(t)
	defer file.Close() //nolint:errcheck // it is only read
	var events []model.Event
	for lines := json.NewDecoder(file); lines.More(); {
		var event model.Event
		check(t, lines.Decode(&event))
		events = append(events, event)
	}
	return model.Check(events)
}
