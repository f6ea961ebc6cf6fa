package datadir

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/atoll-fleet/atoll/internal/etcd"
)

// Format numbers the layout of a data directory, and of the keys in etcd. Raise it
// when an older release could harm or misread what this one writes.
const Format = 1

// DefaultPrefix starts every key, unless the user's etcd is given another.
const DefaultPrefix = "/atoll"

// record is the content of atoll.json.
type record struct {
	Format int `json:"format"`
	// ID names the hub's data, here and in etcd, so that an emptied or swapped etcd is noticed.
	ID   string `json:"id,omitempty"`
	Port int    `json:"port,omitempty"`
	// GatewayPort is not in backups: it mostly follows from Port.
	GatewayPort int `json:"gatewayPort,omitempty"`
	// Etcd is set if the data is not in this directory.
	Etcd *External `json:"etcd,omitempty"`
	// Unfinished names the command that is still making the directory. Nothing was served from it yet.
	Unfinished string `json:"unfinished,omitempty"`
}

const (
	unfinishedUp      = "up"
	unfinishedRestore = "restore"
)

// External is where in the user's etcd a hub keeps its data.
type External struct {
	etcd.Cluster
	Prefix string `json:"prefix"`
}

// newerError means that a later release wrote the data.
type newerError struct {
	where  string
	format int
}

func (e newerError) Error() string {
	return fmt.Sprintf("%s has format %d, but this release of Atoll knows only format %d; nothing was changed: "+
		"use a newer release, or restore a backup that this one made", e.where, e.format, Format)
}

// parseRecord looks at the format first, since a later one may give the other fields other types.
func parseRecord(where string, text []byte) (record, error) {
	var version struct {
		Format int `json:"format"`
	}
	switch err := json.Unmarshal(text, &version); {
	case err != nil:
		return record{}, err
	case version.Format > Format:
		return record{}, newerError{where, version.Format}
	case version.Format < 1:
		return record{}, errors.New("it names no format")
	}
	var r record
	err := json.Unmarshal(text, &r)
	return r, err
}

func (r record) encode() []byte {
	text, _ := json.MarshalIndent(r, "", "  ") // plain fields cannot fail
	return append(text, '\n')
}
