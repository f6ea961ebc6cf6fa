package token

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	clocktesting "k8s.io/utils/clock/testing"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

type spec = authenticationv1.TokenRequestSpec

// fixture has the account team/ci and the Secret team/key.
type fixture struct {
	testing.TB
	*Service
	client *fake.Clientset
	time   *clocktesting.FakeClock
}

func newFixture(tb testing.TB) fixture {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		tb.Fatal(err)
	}
	client := fake.NewClientset(
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci", UID: "account"}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "key", UID: "secret"}})
	clock := clocktesting.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	return fixture{tb, New(func() *ecdsa.PrivateKey { return key }, client, clock), client, clock}
}

func (f fixture) issue(asked spec) string {
	f.Helper()
	answer, err := f.Issue(f.Context(), "team", "ci", asked)
	if err != nil {
		f.Fatal(err)
	}
	return answer.Status.Token
}

func (f fixture) check(token string, audiences ...string) error {
	f.Helper()
	_, ok, err := f.AuthenticateToken(authenticator.WithAudiences(f.Context(), audiences), token)
	if ok != (err == nil) {
		f.Fatalf("accepted is %t, with the error %v", ok, err)
	}
	return err
}

func boundTo(kind, name string) spec {
	return spec{BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: kind, Name: name}}
}

func TestATokenWorksUntilItExpires(t *testing.T) {
	f := newFixture(t)
	start, token := f.time.Now(), f.issue(spec{})
	for _, c := range []struct {
		after time.Duration
		want  bool
	}{{-time.Minute, true}, {0, true}, {time.Hour - time.Second, true}, {time.Hour, false}} {
		f.time.SetTime(start.Add(c.after))
		if err := f.check(token); (err == nil) != c.want {
			t.Errorf("after %s: got %v", c.after, err)
		}
	}
}

func TestAudiences(t *testing.T) {
	f := newFixture(t)
	plain, other := f.issue(spec{}), f.issue(spec{Audiences: []string{"vault", "mesh"}})
	got := []bool{f.check(plain) == nil, f.check(plain, "vault") == nil, f.check(other) == nil, f.check(other, Audience) == nil, f.check(other, "db", "mesh") == nil}
	if want := []bool{true, false, false, false, true}; !slices.Equal(got, want) {
		t.Errorf("accepted: got %v, want %v", got, want)
	}
}

func TestRevocation(t *testing.T) {
	accounts, secrets := corev1.SchemeGroupVersion.WithResource("serviceaccounts"), corev1.SchemeGroupVersion.WithResource("secrets")
	for name, revoke := range map[string]func(clienttesting.ObjectTracker) error{
		"account deleted": func(o clienttesting.ObjectTracker) error { return o.Delete(accounts, "team", "ci") },
		"Secret deleted":  func(o clienttesting.ObjectTracker) error { return o.Delete(secrets, "team", "key") },
		"account made anew": func(o clienttesting.ObjectTracker) error {
			return o.Update(accounts, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci", UID: "new"}}, "team")
		},
		"Secret held by a finalizer": func(o clienttesting.ObjectTracker) error {
			return o.Update(secrets, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "key", UID: "secret", DeletionTimestamp: ptr.To(metav1.Now())}}, "team")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			used, unused := f.issue(boundTo("Secret", "key")), f.issue(boundTo("Secret", "key"))
			if err := errors.Join(f.check(used), revoke(f.client.Tracker()), f.check(used)); err != nil {
				t.Fatalf("a token in use must outlive its account for a moment: %v", err)
			}
			if err := f.check(unused); !errors.Is(err, ErrRevoked) {
				t.Errorf("a token never used: got %v", err)
			}
			f.time.Step(10 * time.Second)
			if err := f.check(used); !errors.Is(err, ErrRevoked) {
				t.Errorf("after ten seconds: got %v", err)
			}
			if f.client.ClearActions(); f.check(used) == nil || len(f.client.Actions()) > 0 {
				t.Errorf("a revoked token must be refused from memory; requests: %v", f.client.Actions())
			}
		})
	}
}

func TestAFailedLookupRefusesWithoutRevoking(t *testing.T) {
	f := newFixture(t)
	token, down := f.issue(spec{}), true
	f.client.PrependReactor("get", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return down, nil, apierrors.NewServiceUnavailable("etcd is away")
	})
	if err := f.check(token); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("while down: got %v", err)
	}
	if down = false; f.check(token) != nil {
		t.Error("the token is still refused")
	}
}

func TestChecksComeToNeedNoRequests(t *testing.T) {
	f := newFixture(t)
	go f.Run(t.Context())
	token := f.issue(boundTo("Secret", "key"))
	testenv.Eventually(t, func() error {
		f.time.Step(trustFor)
		f.client.ClearActions()
		if err := f.check(token); err != nil || len(f.client.Actions()) > 0 {
			return fmt.Errorf("requests: %v, error: %w", f.client.Actions(), err)
		}
		return nil
	})
}

func TestForgeriesAreRefused(t *testing.T) {
	f := newFixture(t)
	good, other := f.issue(spec{}), f.issue(spec{ExpirationSeconds: ptr.To(maxSeconds)})
	verified, err := f.verify(good)
	if err != nil {
		t.Fatal(err)
	}
	sign := func(method jwt.SigningMethod, content claims, key any) string {
		text, err := jwt.NewWithClaims(method, content).SignedString(key)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	public, _ := f.key().PublicKey.Bytes()
	endless := verified.claims
	endless.ExpiresAt = nil
	for name, token := range map[string]string{
		"not a JWT":                      "a.b.c",
		"cut short":                      good[:len(good)-4],
		"another server's":               newFixture(t).issue(spec{}),
		"another token's signature":      other[:strings.LastIndex(other, ".")] + good[strings.LastIndex(good, "."):],
		"unsigned":                       sign(jwt.SigningMethodNone, verified.claims, jwt.UnsafeAllowNoneSignatureType),
		"with the public key as secret":  sign(jwt.SigningMethodHS256, verified.claims, public),
		"well signed, but never expires": sign(jwt.SigningMethodES256, endless, f.key()),
	} {
		if f.check(token) == nil {
			t.Errorf("accepted: %s", name)
		}
	}
	if f.key = newFixture(t).key; f.check(good) == nil {
		t.Error("a remembered token is accepted after the key has changed")
	}
}

func TestBadRequests(t *testing.T) {
	f := newFixture(t)
	stale := boundTo("Secret", "key")
	stale.BoundObjectRef.UID = "earlier"
	for name, c := range map[string]struct {
		account string
		spec    spec
		want    metav1.StatusReason
	}{
		"too short":         {"ci", spec{ExpirationSeconds: ptr.To[int64](599)}, metav1.StatusReasonInvalid},
		"too long":          {"ci", spec{ExpirationSeconds: ptr.To[int64](1 << 62)}, metav1.StatusReasonInvalid},
		"bound to a pod":    {"ci", boundTo("Pod", "web"), metav1.StatusReasonInvalid},
		"a path as a name":  {"ci", boundTo("Secret", "../key"), metav1.StatusReasonInvalid},
		"no such Secret":    {"ci", boundTo("Secret", "other"), metav1.StatusReasonNotFound},
		"no such account":   {"other", spec{}, metav1.StatusReasonNotFound},
		"an earlier Secret": {"ci", stale, metav1.StatusReasonConflict},
	} {
		if _, err := f.Issue(t.Context(), "team", c.account, c.spec); apierrors.ReasonForError(err) != c.want {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

// BenchmarkAuthenticate has ten thousand tokens take turns, each after its ten seconds of trust.
func BenchmarkAuthenticate(b *testing.B) {
	f := newFixture(b)
	go f.Run(b.Context())
	tokens := make([]string, 10_000)
	for i := range tokens {
		tokens[i] = f.issue(spec{ExpirationSeconds: ptr.To(maxSeconds)})
		_ = f.check(tokens[i])
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		f.time.Step(trustFor)
		if _, _, err := f.AuthenticateToken(b.Context(), tokens[i%len(tokens)]); err != nil {
			b.Fatal(err)
		}
	}
}
