// Package keys makes, renews and encodes a server's keys and certificates. It takes the time as an argument and does no I/O.
package keys

import (
	"crypto/ecdsa"
	"crypto/rand"
	"fmt"
	"time"
)

// Set is what all servers that share one store must agree on.
type Set struct {
	CA    Pair
	Admin Pair
	// Token signs ServiceAccount tokens.
	Token *ecdsa.PrivateKey
}

// New makes a set from nothing.
func New(now time.Time) (Set, error) {
	var s Set
	key, err := newKey()
	if err != nil {
		return Set{}, err
	}
	if s.CA, err = newCA("atoll-ca-"+rand.Text(), key, now.Add(-backdate), now); err != nil {
		return Set{}, err
	}
	if s.Token, err = newKey(); err != nil {
		return Set{}, err
	}
	return s.RevokeAdmin(now)
}

// Renew replaces the certificates that are due. Those they replace work until they expire.
func (s Set) Renew(now time.Time) (renewed Set, changed bool, err error) {
	if old := s.CA.Certificate; Due(old, now) {
		// The start never moves forward, or a clock that was wrong for a moment would void the CA for everybody.
		from := now.Add(-backdate)
		if old.NotBefore.Before(from) {
			from = old.NotBefore
		}
		if s.CA, err = newCA(old.Subject.CommonName, s.CA.Key, from, now); err != nil {
			return Set{}, false, fmt.Errorf("renew the certificate authority: %w", err)
		}
		changed = true
	}
	if old := s.Admin.Certificate; Due(old, now) {
		if s.Admin, err = s.CA.newAdmin(old.Subject.SerialNumber, now); err != nil {
			return Set{}, false, fmt.Errorf("renew the administrator's certificate: %w", err)
		}
		changed = true
	}
	return s, changed, nil
}

// RevokeAdmin gives the administrator a new certificate, and ends all earlier ones.
func (s Set) RevokeAdmin(now time.Time) (Set, error) {
	var err error
	if s.Admin, err = s.CA.newAdmin(rand.Text(), now); err != nil {
		return Set{}, fmt.Errorf("make the administrator's certificate: %w", err)
	}
	return s, nil
}
