package agent

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/inbox"
	"github.com/atoll-fleet/atoll/internal/wire"
)

const (
	// recheckInterval bounds the time between answers, since a replica becomes stuck without any event.
	recheckInterval = 5 * time.Second
	// restTime separates two answers to the same questions, as pods in a large cluster never rest.
	restTime = 100 * time.Millisecond
)

// answer keeps the status of the cluster's FitQuery true. Nodes and pods are watched only while there is one.
func (s *session) answer(ctx context.Context) {
	defer s.lookout.Want(false)
	var (
		uid     types.UID
		written clustersapi.FitQueryStatus
	)
	for failures := 0; ctx.Err() == nil; {
		queries := s.queries.all()
		i := slices.IndexFunc(queries, func(q *clustersapi.FitQuery) bool { return q.Name == clustersapi.AgentAccount })
		if s.lookout.Want(i >= 0); i < 0 {
			s.asked.Await(ctx, time.Hour)
			continue
		}
		query, began := queries[i], time.Now()
		if reasked := s.reasked.Swap(false); query.UID != uid {
			uid, written = query.UID, query.Status
		} else if reasked && written != query.Status {
			written = clustersapi.FitQueryStatus{}
		}
		status, recheck := respond(ctx, s.lookout.Member(), query, began)
		took := time.Since(began)
		if status != written && !s.away.Load() {
			if written = status; s.writeAnswers(ctx, query, status) != nil {
				written, recheck = clustersapi.FitQueryStatus{}, backOff(failures, recheckInterval)
				failures++
			} else {
				failures = 0
			}
		}
		select {
		case <-ctx.Done():
		case <-s.asked:
		case <-time.After(recheck):
		case <-s.moved:
			s.asked.Await(ctx, max(restTime, 2*took))
		}
	}
}

func (s *session) writeAnswers(ctx context.Context, query *clustersapi.FitQuery, status clustersapi.FitQueryStatus) error {
	ctx, cancel := context.WithTimeout(ctx, s.beatTimeout())
	defer cancel()
	err := inbox.ReplaceStatus(ctx, s.hub, &clustersapi.FitQuery{ObjectMeta: metav1.ObjectMeta{Namespace: query.Namespace, Name: query.Name}}, query.UID, status)
	if err != nil {
		s.Log.V(1).Info("Cannot write the answers about room; will retry", "error", err.Error())
	}
	return err
}

// respond puts the questions to the member in order, and says when time alone may change the answers.
func respond(ctx context.Context, member fit.Member, query *clustersapi.FitQuery, now time.Time) (_ clustersapi.FitQueryStatus, recheck time.Duration) {
	recheck = recheckInterval
	script, err := wire.UnpackScript(query.Spec.Questions)
	var questions []fit.Question
	if err == nil {
		questions, err = script.Questions()
	}
	if err != nil {
		err = errors.New("its agent cannot read the hub's questions; upgrade the agent")
	} else if len(questions) == 0 {
		_, err = member.Answer(ctx, fit.Question{})
	}
	answers := make([]fit.Answer, len(questions))
	for i := 0; i < len(questions) && err == nil; i++ {
		if questions[i].Complete {
			questions[i].Now, recheck = now, min(recheck, max(questions[i].Patience/4, restTime))
		}
		answers[i], err = member.Answer(ctx, questions[i])
	}
	var text []byte
	if err == nil {
		text, err = json.Marshal(answers)
	}
	status := clustersapi.FitQueryStatus{ObservedGeneration: query.Generation, State: clustersapi.FitReady, Answers: string(text)}
	if errors.Is(err, fit.ErrWarming) {
		status.State = clustersapi.FitWarming
	} else if err != nil {
		status.State, status.Message = clustersapi.FitStale, condition.Clip(err.Error())
	}
	return status, recheck
}
