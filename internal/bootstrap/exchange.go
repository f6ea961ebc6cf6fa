package bootstrap

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/crypto/curve25519"
	"golang.org/x/crypto/nacl/box"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/membership"
)

// KeySize is the length of an agent's private key, and of its public one.
const KeySize = 32

// Ticket is a token as an agent holds it.
type Ticket struct {
	Text, ID string
	Expires  time.Time
}

// ParseTicket reads a token's own claims. Only the hub can verify them.
func ParseTicket(text string) (Ticket, error) {
	var claims struct {
		jwt.RegisteredClaims
		Bound struct {
			Namespace string `json:"namespace"`
			Secret    struct {
				Name string `json:"name"`
			} `json:"secret"`
		} `json:"kubernetes.io"`
	}
	_, _, err := jwt.NewParser().ParseUnverified(text, &claims)
	id, named := strings.CutPrefix(claims.Bound.Secret.Name, secretPrefix)
	if err != nil || !named || claims.Bound.Namespace != clustersapi.AgentsNamespace || claims.ExpiresAt == nil {
		return Ticket{}, errors.New("its token is not a bootstrap token")
	}
	return Ticket{Text: text, ID: id, Expires: claims.ExpiresAt.Time}, nil
}

func keyOf(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// proof stands in for the token, which would be readable in the request. All tokens are of one account.
func proof(key []byte, r *clustersapi.ClusterRegistrationRequestSpec) []byte {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%q %q %q %t %q %x", r.ClusterName, r.ClusterID, r.SyncMode, r.Simulated, r.Token, r.PublicKey)
	return mac.Sum(nil)
}

// PrivateKey opens the credentials that are sealed for one agent. It also tells that agent from another with the same name.
type PrivateKey [KeySize]byte

// NewPrivateKey returns a random key.
func NewPrivateKey() (key PrivateKey) {
	_, _ = rand.Read(key[:]) // it never fails
	return key
}

func (k PrivateKey) public() *[KeySize]byte {
	var public [KeySize]byte
	curve25519.ScalarBaseMult(&public, (*[KeySize]byte)(&k))
	return &public
}

// Sign completes a request.
func (t Ticket) Sign(request *clustersapi.ClusterRegistrationRequestSpec, key PrivateKey) {
	request.Token, request.PublicKey = t.ID, key.public()[:]
	request.Proof = proof(keyOf(t.Text), request)
}

// Seal makes a token readable to the holder of a private key alone.
func Seal(token membership.Token, publicKey []byte) ([]byte, error) {
	if len(publicKey) != KeySize {
		return nil, fmt.Errorf("a public key has %d bytes, not %d", KeySize, len(publicKey))
	}
	text, err := json.Marshal(sealed{token.Value, int64(token.Expires.Sub(token.Issued).Seconds())})
	if err != nil {
		return nil, err
	}
	return box.SealAnonymous(nil, text, (*[KeySize]byte)(publicKey), rand.Reader)
}

// sealed gives a duration, since the agent's clock may differ from the hub's.
type sealed struct {
	Token   string `json:"token"`
	Seconds int64  `json:"seconds"`
}

// Open reads what Seal returned a moment ago.
func (k PrivateKey) Open(credential []byte, now time.Time) (membership.Token, error) {
	var content sealed
	text, opened := box.OpenAnonymous(nil, credential, k.public(), (*[KeySize]byte)(&k))
	if !opened || json.Unmarshal(text, &content) != nil {
		return membership.Token{}, errors.New("the hub's answer is not sealed for this agent")
	}
	return membership.Token{Value: content.Token, Issued: now, Expires: now.Add(time.Duration(content.Seconds) * time.Second)}, nil
}
