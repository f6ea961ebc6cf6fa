package pull

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/wake"
	"github.com/atoll-fleet/atoll/internal/wire"
)

// answerTimeout is the longest that an agent holds up a round. Later rounds pass it over until it has answered.
const answerTimeout = 3 * time.Second

var errUnanswered = errors.New("its agent has not answered the last question")

// Remote puts the scheduler's questions to one agent. The questions of the last round stand in the FitQuery, and the
// agent keeps their answers current. So a round that asks the same as the last costs no write and no wait.
type Remote struct {
	queries   *queries
	namespace string
	wanted    atomic.Bool
	updated   wake.Signal

	mu sync.Mutex
	// script is what the FitQuery with this UID and generation asks.
	uid        types.UID
	generation int64
	script     wire.Script
	// asked counts the questions of this round, and claims holds what they told.
	asked  int
	claims map[fit.Key]fit.Claim
	// answers were parsed from this text.
	text    string
	answers []fit.Answer
}

// Want says whether the scheduler may ask about the cluster.
func (r *Remote) Want(wanted bool) {
	if r.wanted.Swap(wanted) != wanted {
		r.queries.queue.Add(r.namespace)
	}
}

// Member returns the Remote itself.
func (r *Remote) Member() fit.Member { return r }

// Distant makes it a fit.Distant.
func (*Remote) Distant() {}

// Answer takes a question that is empty, that begins a round by being complete, or that follows one.
func (r *Remote) Answer(ctx context.Context, question fit.Question) (fit.Answer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.read(ctx); err != nil {
		return fit.Answer{}, err
	}
	if !question.Complete && question.Ask == nil && question.Bid == nil && len(question.Claims) == 0 {
		return fit.Answer{}, nil
	}
	encoded, err := wire.EncodeQuestion(question)
	if err != nil {
		return fit.Answer{}, err
	}
	script := r.script
	if question.Complete {
		if r.claims != nil { // what the last round did not ask would be answered for ever
			script = script[:min(r.asked, len(script))]
		}
		r.asked, r.claims = 0, map[fit.Key]fit.Claim{}
	}
	if r.claims == nil || r.asked > len(script) {
		return fit.Answer{}, stale(errors.New("its FitQuery was changed during the round"))
	}
	if r.asked == len(script) || !bytes.Equal(script[r.asked], encoded) {
		script = append(slices.Clip(script[:r.asked]), encoded)
	}
	r.asked++
	if len(script) != len(r.script) || !bytes.Equal(r.script[r.asked-1], encoded) {
		if err := r.put(ctx, script); err != nil {
			return fit.Answer{}, err
		}
	}
	if len(r.answers) != len(r.script) || r.asked > len(r.answers) {
		return fit.Answer{}, stale(errors.New("its agent's answers do not match the questions"))
	}
	for _, claim := range question.Claims {
		r.claims[claim.Key] = claim
	}
	return wire.Vet(r.answers[r.asked-1], question, r.claims), nil
}

func stale(cause error) error { return fmt.Errorf("%w: %w", fit.ErrStale, cause) }

// read takes the answers from the cache, or says why there are none.
func (r *Remote) read(ctx context.Context) error {
	if err := r.queries.trouble(r.namespace); err != nil {
		return stale(err)
	}
	query, err := r.queries.cached(ctx, r.namespace)
	if err != nil {
		return stale(err)
	}
	if query == nil {
		return fit.ErrWarming
	}
	if query.UID != r.uid || query.Generation > r.generation {
		// Not this process's write. A script that cannot be read is replaced by the next question.
		r.script, _ = wire.UnpackScript(query.Spec.Questions)
		r.uid, r.generation, r.claims = query.UID, query.Generation, nil
	}
	switch status := query.Status; {
	case status.State == "" || status.State == clustersapi.FitWarming:
		return fit.ErrWarming
	case status.ObservedGeneration != r.generation:
		return stale(errUnanswered)
	case status.State != clustersapi.FitReady:
		return errors.New(wire.Plain(status.Message))
	case status.Answers != r.text:
		if r.answers, err = wire.ParseAnswers(status.Answers); err != nil {
			r.answers = nil
		}
		r.text = status.Answers
	}
	return nil
}

// put writes a script and waits for its answers.
func (r *Remote) put(ctx context.Context, script wire.Script) error {
	packed, err := script.Pack()
	if err != nil {
		return err
	}
	patch, err := json.Marshal(map[string]any{"spec": clustersapi.FitQuerySpec{Questions: packed}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	query := emptyQuery(r.namespace)
	if err := r.queries.client.Patch(ctx, query, client.RawPatch(types.MergePatchType, patch)); err != nil {
		// The error's own text varies, and would rewrite the status in each round.
		return stale(fmt.Errorf("the hub cannot write its FitQuery (%s)", cmp.Or(apierrors.ReasonForError(err), "no answer")))
	}
	r.uid, r.generation, r.script = query.UID, query.Generation, script
	for {
		if err := r.read(ctx); !errors.Is(err, errUnanswered) || ctx.Err() != nil {
			if err == nil && r.claims == nil {
				return stale(errors.New("its FitQuery was changed during the round"))
			}
			return err
		}
		r.updated.Await(ctx, answerTimeout)
	}
}
