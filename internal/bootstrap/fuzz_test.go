package bootstrap

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/membership"
)

// An accepted file is stored in the member, so it must hold no credential but the token, and no message may quote that.
func FuzzKubeconfigHoldsOnlyTheToken(f *testing.F) {
	part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	claims := part(`{"exp":2000000000,"kubernetes.io":{"namespace":"` + clustersapi.AgentsNamespace + `","secret":{"name":"token-abc"}}}`)
	sound, err := Kubeconfig(membership.Endpoint{Server: "https://hub.example:6443", CA: "authority"}, part(`{"alg":"RS256"}`)+"."+claims+"."+part("signature"))
	if _, _, readErr := Read(bytes.NewReader(sound)); err != nil || readErr != nil {
		f.Fatal(err, readErr)
	}
	f.Add(sound)
	for _, other := range []string{"password: x", "client-key: key.pem", "auth-provider: {name: oidc, config: {refresh-token: x}}", "as: admin"} {
		f.Add(bytes.Replace(sound, []byte("    token:"), []byte("    "+other+"\n    token:"), 1))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		invitation, text, err := Read(bytes.NewReader(raw))
		if err != nil {
			if strings.Contains(err.Error(), claims) {
				t.Fatalf("the error quotes the token: %v", err)
			}
			return
		}
		file, err := clientcmd.Load(text)
		if err != nil || len(file.AuthInfos) != 1 || !strings.HasPrefix(strings.ToLower(invitation.Hub.Server), "https://") || invitation.Hub.Insecure {
			t.Fatalf("accepted with server %q (error %v)", invitation.Hub.Server, err)
		}
		for _, user := range file.AuthInfos {
			if user.Token != invitation.Text {
				t.Fatal("kubectl would send another token")
			}
			user.Token, user.Extensions = "", nil
			if rest, _ := json.Marshal(user); string(rest) != "{}" {
				t.Fatalf("the user also has %s", rest)
			}
		}
	})
}
