package tenure

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

type record = resourcelock.LeaderElectionRecord

// store is a Lease whose holder is called "me". With lost set, a write is carried out and reported as failed.
type store struct {
	resourcelock.Interface
	record record
	lost   error
}

func (*store) Identity() string { return "me" }

func (s *store) Get(context.Context) (*record, []byte, error) { return new(s.record), nil, nil }

func (s *store) Update(_ context.Context, r record) error {
	s.record = r
	return s.lost
}

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func lease(holder string, second int) record {
	return record{HolderIdentity: holder, LeaseDurationSeconds: 15, RenewTime: metav1.NewTime(start.Add(time.Duration(second) * time.Second))}
}

func renew(t *testing.T, l *Lock, second int) {
	t.Helper()
	if err := l.Update(t.Context(), lease("me", second)); err != nil {
		t.Fatal(err)
	}
}

func holder(t *testing.T, l *Lock) string {
	t.Helper()
	got, _, err := l.Get(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return got.HolderIdentity
}

func TestWritesStopWhenTheLeaseRunsOut(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	s, now := &store{}, start
	l := New(s)
	l.now = func() time.Time { return now }
	expect := func(ctx context.Context, when, method string, want error) {
		t.Helper()
		request, _ := http.NewRequestWithContext(ctx, method, server.URL, nil) // its parts are valid
		response, err := Guard(server.Client().Transport).RoundTrip(request)
		if err == nil {
			err = response.Body.Close()
		}
		if !errors.Is(err, want) {
			t.Errorf("%s, a %s gives %v, want %v", when, method, err, want)
		}
	}
	fenced := l.Fence(t.Context())
	expect(fenced, "before the election", http.MethodPatch, ErrLapsed)
	renew(t, l, 0)
	now = start.Add(14 * time.Second)
	expect(fenced, "within the Lease", http.MethodPatch, nil)
	now = start.Add(15 * time.Second)
	expect(fenced, "after a pause", http.MethodDelete, ErrLapsed)
	expect(fenced, "after a pause", http.MethodGet, nil)
	expect(t.Context(), "outside a fence", http.MethodDelete, nil)
	renew(t, l, 15)
	expect(fenced, "after a renewal", http.MethodPost, nil)
	s.record = lease("other", 16)
	holder(t, l)
	expect(fenced, "when another is seen to lead", http.MethodPost, ErrLapsed)
}

func TestWorkStartsAfreshAfterARestoreAndNotAfterALostReply(t *testing.T) {
	s := &store{}
	l := New(s)
	terms := make(chan context.Context)
	renew(t, l, 10)
	go l.Run(t.Context(), func(term context.Context) error { //nolint:errcheck // it ends with the test
		terms <- term
		<-term.Done()
		return term.Err()
	})
	first := <-terms

	s.lost = errors.New("no reply")
	if err := l.Update(t.Context(), lease("me", 12)); !errors.Is(err, s.lost) {
		t.Fatalf("a lost reply gives %v", err)
	}
	if holder(t, l); first.Err() != nil {
		t.Fatal("a lost reply ended the work")
	}

	s.record, s.lost = lease("me", 8), nil
	if holder(t, l); first.Err() == nil {
		t.Fatal("the work goes on after a restore")
	}
	renew(t, l, 14)
	if second := <-terms; second.Err() != nil {
		t.Error("the second term has ended")
	}
}

func TestARestoredLeaseDoesNotMakeAStandbyLeadAtOnce(t *testing.T) {
	s := &store{record: lease("me", 0)}
	l := New(s)
	if got := holder(t, l); got != "me" {
		t.Errorf("a restarted process sees the holder %q, and so waits for its own Lease", got)
	}
	s.record = lease("other", 20)
	holder(t, l)
	s.record = lease("me", 0)
	if holder(t, l) == "me" {
		t.Error("the standby takes a restored Lease for its own")
	}
	renew(t, l, 40)
	if got := holder(t, l); got != "me" {
		t.Errorf("after taking over it sees the holder %q", got)
	}
}
