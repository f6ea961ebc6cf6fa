package keys

import (
	"bytes"
	"crypto/x509"
	"errors"
	"strings"
	"testing"
	"time"
)

const day = 24 * time.Hour

func epoch() time.Time { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// trusts reports whether a client that holds ca accepts what server would serve at that time.
func trusts(ca Pair, server Set, host string, now time.Time) bool {
	roots := x509.NewCertPool()
	roots.AddCert(ca.Certificate)
	_, err := must(server.Serving([]string{"hub.example.com", "192.0.2.7"}, now)).Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now, DNSName: host})
	return err == nil
}

func accepts(server Set, client Pair, now time.Time) bool {
	_, err := server.VerifyClient(client.Certificate, now)
	return err == nil
}

func TestRenew(t *testing.T) {
	first := must(New(epoch()))
	for _, c := range []struct {
		name              string
		after             time.Duration
		newCA, newAdmin   bool
		oldCA, oldAdminOK bool
	}{
		{name: "at once", oldCA: true, oldAdminOK: true},
		{name: "before half a year", after: 182 * day, oldCA: true, oldAdminOK: true},
		{name: "after half a year", after: 183 * day, newAdmin: true, oldCA: true, oldAdminOK: true},
		{name: "after a stop of two years", after: 2 * year, newAdmin: true, oldCA: true},
		{name: "after ten years", after: 10*year + day, newCA: true, newAdmin: true, oldCA: true},
		{name: "after a stop that outlasts the CA", after: 21 * year, newCA: true, newAdmin: true},
		{name: "with the clock a little back", after: -time.Minute, oldCA: true, oldAdminOK: true},
		{name: "with the clock a year back", after: -year, newCA: true, newAdmin: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			now := epoch().Add(c.after)
			next, changed, err := first.Renew(now)
			if err != nil {
				t.Fatal(err)
			}
			expect := func(what string, got, want bool) {
				if t.Helper(); got != want {
					t.Errorf("%s: got %t, want %t", what, got, want)
				}
			}
			expect("changed", changed, c.newCA || c.newAdmin)
			expect("new CA", !next.CA.Certificate.Equal(first.CA.Certificate), c.newCA)
			expect("new administrator", !next.Admin.Certificate.Equal(first.Admin.Certificate), c.newAdmin)
			expect("the old CA trusts the server", trusts(first.CA, next, "localhost", now), c.oldCA)
			expect("the old administrator is accepted", accepts(next, first.Admin, now), c.oldAdminOK)
			expect("the new CA trusts the server", trusts(next.CA, next, "localhost", now), true)
			expect("the new administrator is accepted", accepts(next, next.Admin, now), true)
			expect("same token key", next.Token.Equal(first.Token), true)
			_, again, _ := next.Renew(now)
			expect("a second renewal changes something", again, false)
		})
	}
}

func TestACopyOfTheKubeconfigLastsHalfAYear(t *testing.T) {
	const step = 26 * day
	var copies []Set
	set := must(New(epoch()))
	for now := epoch(); now.Before(epoch().Add(25 * year)); now = now.Add(step) {
		var err error
		if set, _, err = set.Renew(now); err != nil {
			t.Fatal(err)
		}
		copies = append(copies, set)
		if old := copies[max(0, len(copies)-1-int(182*day/step))]; !accepts(set, old.Admin, now) {
			t.Fatalf("%s: an administrator's certificate copied 182 days ago is refused", now)
		}
		if old := copies[max(0, len(copies)-1-int(10*year/step))]; !trusts(old.CA, set, "localhost", now) {
			t.Fatalf("%s: a CA copied ten years ago does not trust the server", now)
		}
	}
}

func TestAClockThatWasWrongForAMomentLeavesTheCAValid(t *testing.T) {
	wrong, _, err := must(New(epoch())).Renew(epoch().Add(50 * year))
	if err != nil || !trusts(wrong.CA, wrong, "localhost", epoch()) {
		t.Fatalf("the CA is not valid at the right time (error: %v)", err)
	}
}

func TestServingNamesOnlyLoopbackAndTheHosts(t *testing.T) {
	set := must(New(epoch()))
	for host, want := range map[string]bool{"localhost": true, "127.0.0.1": true, "::1": true, "hub.example.com": true, "192.0.2.7": true, "example.com": false, "192.0.2.8": false} {
		if got := trusts(set.CA, set, host, epoch()); got != want {
			t.Errorf("%s: trusted is %t", host, got)
		}
	}
}

func TestVerifyClientRefuses(t *testing.T) {
	first := must(New(epoch()))
	renewed, _, _ := first.Renew(epoch().Add(200 * day))
	now := epoch().Add(201 * day)
	set := must(renewed.RevokeAdmin(now))
	if !accepts(set, set.Admin, now) {
		t.Fatal("the new administrator is refused")
	}
	foreign := must(New(now))
	for name, client := range map[string]Pair{
		"the revoked certificate":     renewed.Admin,
		"the one that it had renewed": first.Admin,
		"the server's certificate":    {Certificate: must(set.Serving(nil, now)).Leaf},
		"the CA's certificate":        set.CA,
		"another CA's, of the series": must(foreign.CA.newAdmin(set.Admin.Certificate.Subject.SerialNumber, now)),
	} {
		if accepts(set, client, now) {
			t.Errorf("%s is accepted", name)
		}
	}
	if accepts(set, set.Admin, now.Add(year+time.Second)) {
		t.Error("the current certificate is accepted after it has expired")
	}
}

func TestDecode(t *testing.T) {
	set, other := must(New(epoch())), must(New(epoch()))
	good := must(set.Encode())
	if again := must(must(Decode(good)).Encode()); !bytes.Equal(again, good) {
		t.Errorf("the record changed from %s to %s", good, again)
	}
	for _, c := range []struct{ record, want string }{
		{"", "unexpected end"},
		{string(good[:len(good)/2]), "unexpected end"},
		{`{}`, "unknown format 0"},
		{`{"format":1}`, "certificate authority"},
		{string(must(Set{Pair{set.CA.Certificate, other.CA.Key}, set.Admin, set.Token}.Encode())), "the key is not the certificate's"},
		{string(must(Set{set.CA, other.Admin, set.Token}.Encode())), "administrator's certificate"},
	} {
		if _, err := Decode([]byte(c.record)); err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrNewerFormat) {
			t.Errorf("%.30q: got %v, want %q", c.record, err, c.want)
		}
	}
	if _, err := Decode([]byte(`{"caKey":{"kind":"other"},"format":2}`)); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("format 2: got %v", err)
	}
}
