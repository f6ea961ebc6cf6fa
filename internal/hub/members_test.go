package hub

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/place"
)

// oneAnswer observes clusters that all answer alike.
type oneAnswer struct{ err error }

func (*oneAnswer) Watch([]string)             {}
func (*oneAnswer) Changes() <-chan struct{}   { return nil }
func (o *oneAnswer) Member(string) fit.Member { return o }

func (o *oneAnswer) Answer(context.Context, fit.Question) (fit.Answer, error) {
	return fit.Answer{}, o.err
}

func TestAClusterThatIsReadAnewHoldsUpPreemptionOnlyForAWhile(t *testing.T) {
	observed := &oneAnswer{}
	m := &members{observers: observed, patience: time.Minute}
	demands, then := []*place.Demand{{Candidates: []place.Candidate{{Name: "a"}}}}, time.Now().Add(-2*time.Minute)
	m.watch(t.Context(), demands, then)
	observed.err = fit.ErrWarming
	if m.watch(t.Context(), demands, then) {
		t.Error("rounds wait for it")
	}
	if _, err := m.get("a").Answer(t.Context(), fit.Question{}); err == nil || errors.Is(err, fit.ErrWarming) {
		t.Errorf("two minutes later it answers %v", err)
	}
}
