package kube

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  users: [system:apiserver]
- level: None
  resources: [{group: authentication.k8s.io}, {group: authorization.k8s.io}]
- level: Metadata
  verbs: [create, update, patch, delete, deletecollection]
`

// Write is a request that asked a server to change something, whether or not anything changed.
type Write struct {
	Verb string
	// Resource is the plural, with the subresource if there is one: "descriptions/status".
	Resource        string
	Namespace, Name string
	User, UserAgent string
	DryRun          bool
	Code            int
}

func (w Write) String() string {
	return fmt.Sprintf("%s %s %s (%d)", w.Verb, w.Resource, path.Join(w.Namespace, w.Name), w.Code)
}

func (s *APIServer) auditLog() string { return filepath.Join(s.dir, "audit.log") }

// Writes returns every write request that the server has answered, oldest first, apart from its own.
func (s *APIServer) Writes(tb testing.TB) []Write {
	tb.Helper()
	return ReadWrites(tb, s.auditLog())
}

// ReadWrites reads an audit log of write requests.
func ReadWrites(tb testing.TB, auditLog string) []Write {
	tb.Helper()
	log, err := os.ReadFile(auditLog)
	if err != nil {
		tb.Fatal(err)
	}
	var writes []Write
	for line := range bytes.Lines(log) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // still being written
		}
		var event struct {
			Verb, RequestURI, UserAgent string
			User                        struct{ Username string }
			ObjectRef                   struct{ Resource, Subresource, Namespace, Name string }
			ResponseStatus              struct{ Code int }
		}
		if err := json.Unmarshal(line, &event); err != nil {
			tb.Fatalf("read %s: %v", auditLog, err)
		}
		object := event.ObjectRef
		writes = append(writes, Write{
			Verb: event.Verb, Resource: path.Join(object.Resource, object.Subresource), Namespace: object.Namespace, Name: object.Name,
			User: event.User.Username, UserAgent: event.UserAgent,
			DryRun: strings.Contains(event.RequestURI, "dryRun="), Code: event.ResponseStatus.Code,
		})
	}
	return writes
}

// AtollWrites returns the Writes that Atoll sent.
func (s *APIServer) AtollWrites(tb testing.TB) []Write {
	tb.Helper()
	return ByAtoll(s.Writes(tb))
}

// ByAtoll keeps the writes whose user agent starts with "atoll", apart from those that time alone causes:
// heartbeats, elections, and the deletion of requests to join.
func ByAtoll(writes []Write) []Write {
	return slices.DeleteFunc(writes, func(w Write) bool {
		return !strings.HasPrefix(w.UserAgent, "atoll") || w.Resource == "leases" || w.Resource == "clusterregistrationrequests" && w.Verb == "delete"
	})
}
