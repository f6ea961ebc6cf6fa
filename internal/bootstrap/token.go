// Package bootstrap makes the tokens with which clusters join in pull mode, and the proofs and seals of a registration.
//
// A token is one of a ServiceAccount that may only ask to join. It is bound to a Secret, so deleting that revokes it.
// The Secret holds what the token grants and its hash, but not the token.
package bootstrap

import (
	"crypto/hmac"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

const (
	// SecretType is the type of a token's Secret.
	SecretType corev1.SecretType = "clusters.clusternet.io/bootstrap-token"

	// These are stored, so they must never change.
	secretPrefix = "token-"
	keyRecord    = "token.json"
	version      = 1

	// remembered is far more than the requests that a hub handles at once.
	remembered = 64
)

// Grant is what an administrator decided about the clusters that join with a token.
type Grant struct {
	// Uses is how many may join. Zero means any number.
	Uses   int               `json:"uses"`
	Labels map[string]string `json:"labels,omitempty"`
	// Hub makes them child hubs.
	Hub bool `json:"hub,omitempty"`
	// Cluster, if set, is the only name that may join, even if it is in use. Namespace is that cluster's on the hub.
	Cluster   string `json:"cluster,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// Token is what the hub knows of one.
type Token struct {
	ID string `json:"id"`
	Grant
	Expires time.Time `json:"expires"`
	Used    int       `json:"used"`
}

// Record is the content of a token's Secret.
type Record struct {
	Version int `json:"version"`
	Token
	// Key is the token's hash.
	Key []byte `json:"key"`
	// Spenders are the last requests that used the token, so that one that is handled again does not count again.
	Spenders []types.UID `json:"spenders,omitempty"`
}

// SecretName names the Secret of the token with an ID.
func SecretName(id string) string { return secretPrefix + id }

// Parse reads a token's Secret.
func Parse(secret *corev1.Secret) (*Record, error) {
	r := &Record{}
	if secret.Type != SecretType || json.Unmarshal(secret.Data[keyRecord], r) != nil || r.Version != version {
		return nil, fmt.Errorf("the Secret %s/%s is no bootstrap token that this release can read", secret.Namespace, secret.Name)
	}
	r.ID = strings.TrimPrefix(secret.Name, secretPrefix)
	return r, nil
}

// Store writes the record into a Secret.
func (r *Record) Store(secret *corev1.Secret) error {
	r.Version = version
	text, err := json.Marshal(r)
	secret.Type, secret.Data = SecretType, map[string][]byte{keyRecord: text}
	return err
}

// Spent tells whether no more clusters may join.
func (t Token) Spent() bool { return t.Uses > 0 && t.Used >= t.Uses }

// Check says why the token does not cover a request, however often it has been used.
func (r *Record) Check(request *clustersapi.ClusterRegistrationRequestSpec, now time.Time) error {
	switch {
	case len(r.Key) == 0 || !hmac.Equal(request.Proof, proof(r.Key, request)):
		return errors.New("the request was not made with the bootstrap token that it names")
	case !now.Before(r.Expires):
		return Expired(r.ID, r.Expires)
	case r.Cluster != "" && r.Cluster != request.ClusterName:
		return fmt.Errorf("bootstrap token %s is for cluster %s alone; use that name, or %s", r.ID, r.Cluster, makeAnother)
	}
	return nil
}

// Spend counts a request once. It tells whether the record has to be stored.
func (r *Record) Spend(request types.UID) (changed bool, _ error) {
	if slices.Contains(r.Spenders, request) {
		return false, nil
	}
	if r.Spent() {
		return false, fmt.Errorf("bootstrap token %s is spent, as %d of %d clusters have joined with it; %s", r.ID, r.Used, r.Uses, makeAnother)
	}
	r.Used++
	r.Spenders = append(r.Spenders[max(0, len(r.Spenders)-remembered+1):], request)
	return true, nil
}

const makeAnother = "make another with 'atoll token create'"

// Expired is the refusal of a token whose time has passed.
func Expired(id string, at time.Time) error {
	return fmt.Errorf("bootstrap token %s expired at %s; %s", id, at.UTC().Format(time.RFC3339), makeAnother)
}

// Revoked is the refusal of a token that the hub does not know.
func Revoked(id string) error {
	return fmt.Errorf("bootstrap token %s was revoked, or is another hub's; %s", id, makeAnother)
}
