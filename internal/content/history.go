package content

import (
	"encoding/json"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// Change is one state of a Description, with all that is needed to render it again.
type Change struct {
	appsapi.Change
	Revision int64 `json:"revision"`
	// Objects is the digest of what was rendered.
	Objects string         `json:"objects"`
	Inputs  appsapi.Inputs `json:"inputs"`
	Sources Sources        `json:"sources"`
}

type historyDocument struct {
	header
	Changes []Change `json:"changes"`
}

// EncodeHistory makes a Description's history from its earlier changes, oldest first.
func EncodeHistory(changes []Change) ([]byte, error) {
	return json.Marshal(historyDocument{header{format}, changes})
}

// DecodeHistory reads a Description's history.
func DecodeHistory(text []byte) ([]Change, error) {
	var document historyDocument
	err := decode(text, &document)
	return document.Changes, err
}
