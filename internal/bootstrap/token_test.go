package bootstrap

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/membership"
)

func TestAProofCoversTheWholeRequest(t *testing.T) {
	now := time.Now()
	record := &Record{Token: Token{ID: "id", Expires: now.Add(time.Hour)}, Key: keyOf("text")}
	for name, c := range map[string]struct {
		text   string
		change func(*clustersapi.ClusterRegistrationRequestSpec)
	}{
		"":              {"text", func(*clustersapi.ClusterRegistrationRequestSpec) {}},
		"another token": {"other", func(*clustersapi.ClusterRegistrationRequestSpec) {}},
		"name":          {"text", func(r *clustersapi.ClusterRegistrationRequestSpec) { r.ClusterName = "west" }},
		"ID":            {"text", func(r *clustersapi.ClusterRegistrationRequestSpec) { r.ClusterID = "2" }},
		"mode":          {"text", func(r *clustersapi.ClusterRegistrationRequestSpec) { r.SyncMode = clustersapi.Dual }},
		"key":           {"text", func(r *clustersapi.ClusterRegistrationRequestSpec) { r.PublicKey = NewPrivateKey().public()[:] }},
	} {
		request := &clustersapi.ClusterRegistrationRequestSpec{ClusterName: "east", ClusterID: "1", SyncMode: clustersapi.Pull}
		Ticket{Text: c.text, ID: "id"}.Sign(request, NewPrivateKey())
		if c.change(request); (record.Check(request, now) == nil) != (name == "") {
			t.Errorf("changed %q: got %v", name, record.Check(request, now))
		}
	}
}

func TestARequestSpendsOneUseHoweverOftenItIsHandled(t *testing.T) {
	record := &Record{Token: Token{Grant: Grant{Uses: 2}}}
	var got []string
	for _, request := range []types.UID{"a", "a", "b", "a", "c"} {
		changed, err := record.Spend(request)
		got = append(got, fmt.Sprint(changed, err != nil))
	}
	if want := "true false,false false,true false,false false,false true"; strings.Join(got, ",") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestOnlyTheAgentOpensItsCredential(t *testing.T) {
	key, now := NewPrivateKey(), time.Now()
	sealed, err := Seal(membership.Token{Value: "secret", Issued: time.Unix(0, 0), Expires: time.Unix(60, 0)}, key.public()[:])
	if err != nil || strings.Contains(string(sealed), "secret") {
		t.Fatal(sealed, err)
	}
	if token, err := key.Open(sealed, now); err != nil || token.Value != "secret" || !token.Expires.Equal(now.Add(time.Minute)) {
		t.Errorf("got %+v, %v", token, err)
	}
	if _, err := NewPrivateKey().Open(sealed, now); err == nil {
		t.Error("another key opens it")
	}
}

func TestTheFirstStoredFormatIsRead(t *testing.T) {
	secret := &corev1.Secret{Type: "clusters.clusternet.io/bootstrap-token", Data: map[string][]byte{"token.json": []byte(
		`{"version":1,"id":"abc","uses":2,"labels":{"a":"b"},"cluster":"east","namespace":"ns","expires":"2026-01-01T00:00:00Z","used":1,"key":"AQ==","spenders":["u"]}`)}}
	secret.Name = "token-abc"
	record, err := Parse(secret)
	if want := "&{1 {abc {2 map[a:b] false east ns} 2026-01-01 00:00:00 +0000 UTC 1} [1] [u]}"; err != nil || fmt.Sprint(record) != want {
		t.Errorf("got %v, %v", record, err)
	}
}
