package agent

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
)

// flaky throttles the first read of each of the agent's own objects, and loses the reply to the first write.
type flaky struct {
	next http.RoundTripper
	seen *sync.Map
}

func (f flaky) RoundTrip(r *http.Request) (*http.Response, error) {
	if _, again := f.seen.LoadOrStore(r.Method+r.URL.Path, true); again || r.Method == http.MethodGet && !strings.Contains(r.URL.Path, membership.AccountNamespace) {
		return f.next.RoundTrip(r)
	}
	if r.Method == http.MethodGet {
		answer := httptest.NewRecorder()
		answer.WriteHeader(http.StatusTooManyRequests)
		return answer.Result(), nil
	}
	response, err := f.next.RoundTrip(r)
	if err == nil {
		err = errors.Join(errors.New("the reply was lost"), response.Body.Close())
	}
	return nil, err
}

func TestAStartingAgentOutlastsItsMembersHiccups(t *testing.T) {
	member := embedded.Start(t, apiserver.Config{})
	config, seen := rest.CopyConfig(member.Config), &sync.Map{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return flaky{next, seen} })
	a, err := New(config, Options{Name: "edge"})
	if err != nil {
		t.Fatal(err)
	}
	if err := a.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "needs --bootstrap-kubeconfig") {
		t.Errorf("the agent ended with %v, and not for want of a token", err)
	}
	if _, err := member.Client.CoreV1().Secrets(membership.AccountNamespace).Get(t.Context(), manifests.CredentialSecret, metav1.GetOptions{}); err != nil {
		t.Errorf("it has stored no key: %v", err)
	}
}
