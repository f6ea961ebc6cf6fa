package wire

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-fleet/atoll/internal/fit"
)

const (
	// maxScript leaves room for the answers within etcd's limit.
	maxScript   = 768 << 10
	maxUnpacked = 64 << 20
)

var errLongScript = fmt.Errorf("the questions for its agent take more than %d MiB before compression; let fewer Dynamic Subscriptions select the cluster", maxUnpacked>>20)

// Script is the questions of one round, each as JSON.
type Script [][]byte

// EncodeQuestion leaves out the time, for which the agent has a clock of its own. So equal rounds ask equal questions.
func EncodeQuestion(question fit.Question) ([]byte, error) {
	question.Now = time.Time{}
	return json.Marshal(question)
}

// Pack returns the value for a FitQuery's spec.
func (s Script) Pack() ([]byte, error) {
	if len(s) == 0 {
		return nil, nil
	}
	text := bytes.Join(s, []byte("\n"))
	if len(text) > maxUnpacked {
		return nil, errLongScript
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	if _, err := compressor.Write(text); err != nil {
		return nil, err
	}
	if err := compressor.Close(); err != nil {
		return nil, err
	}
	if packed.Len() > maxScript {
		return nil, fmt.Errorf("the questions for its agent take more than %d KiB; let fewer Dynamic Subscriptions select the cluster", maxScript>>10)
	}
	return packed.Bytes(), nil
}

// UnpackScript reads what Pack returned.
func UnpackScript(packed []byte) (Script, error) {
	if len(packed) == 0 {
		return nil, nil
	}
	decompressor, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(decompressor, maxUnpacked+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxUnpacked {
		return nil, errLongScript
	}
	return bytes.Split(text, []byte("\n")), nil
}

// Questions decodes the script.
func (s Script) Questions() ([]fit.Question, error) {
	questions := make([]fit.Question, len(s))
	for i, line := range s {
		if err := json.Unmarshal(line, &questions[i]); err != nil {
			return nil, err
		}
	}
	return questions, nil
}

// ParseAnswers reads the answers in a FitQuery's status.
func ParseAnswers(text string) ([]fit.Answer, error) {
	var answers []fit.Answer
	if text == "" {
		return nil, nil
	}
	err := json.Unmarshal([]byte(text), &answers)
	return answers, err
}

// Vet keeps an answer within what the question allows: an agent can speak only of the claims that it was told of,
// and name as victims only those that may give way. claims holds all that it has been told in this round.
func Vet(answer fit.Answer, question fit.Question, claims map[fit.Key]fit.Claim) fit.Answer {
	vetted := fit.Answer{Room: max(0, answer.Room), Why: Plain(answer.Why)}
	counted := map[fit.Key]int32{}
	for _, stuck := range answer.Stuck {
		if replicas := min(stuck.Replicas, claims[stuck.Key].Replicas-counted[stuck.Key]); replicas > 0 {
			counted[stuck.Key] += replicas
			vetted.Stuck = append(vetted.Stuck, fit.Stuck{Key: stuck.Key, Replicas: replicas, Why: Plain(stuck.Why)})
		}
	}
	for _, key := range answer.Arriving {
		if _, told := claims[key]; told {
			vetted.Arriving = append(vetted.Arriving, key)
		}
	}
	bid := question.Bid
	if bid == nil {
		return vetted
	}
	taken := map[fit.Key]int32{}
	for _, victim := range answer.Victims {
		claim := claims[victim.Key]
		if taken[victim.Key]++; bid.Ceiling == nil || !claim.Preemptible || claim.Priority > *bid.Ceiling || taken[victim.Key] > claim.Replicas || isNoName(victim.Pod) || isNoName(victim.Node) {
			return fit.Answer{Why: "its agent named a victim that may not give way"}
		}
	}
	if len(answer.Seats) != int(max(0, min(vetted.Room, bid.Want))) || slices.ContainsFunc(answer.Seats, isNoName) {
		return fit.Answer{Why: "its agent did not name a node for each replica"}
	}
	vetted.Victims, vetted.Seats = answer.Victims, answer.Seats
	return vetted
}

// isNoName tells whether a text is too long or too odd to be the name of a pod or a node.
func isNoName(text string) bool {
	return len(text) > validation.DNS1123SubdomainMaxLength || Plain(text) != text
}
