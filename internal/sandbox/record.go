package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Where the sandbox keeps things in etcd, under Options.Prefix. A member's name follows each folder.
const (
	membersFolder = "/sandbox/"
	recordsFolder = "/sandbox-records/"
	lockKey       = "/sandbox-lock"

	recordFormat = 1
)

// record is what is remembered of a member, beside its objects and keys.
type record struct {
	Format int `json:"format"`
	Port   int `json:"port"`
	// Furnished and Joined mark what is done only once, so that deleted nodes and 'atoll leave' outlast a restart.
	Furnished    bool `json:"furnished,omitempty"`
	Joined       bool `json:"joined,omitempty"`
	Disconnected bool `json:"disconnected,omitempty"`
}

// readRecords returns the record of every member that has ever run, by name.
func readRecords(ctx context.Context, kv clientv3.KV, prefix string) (map[string]record, error) {
	answer, err := kv.Get(ctx, prefix+recordsFolder, clientv3.WithPrefix())
	if err != nil {
		return nil, fmt.Errorf("read the sandbox's state: %w", err)
	}
	records := map[string]record{}
	for _, entry := range answer.Kvs {
		name := strings.TrimPrefix(string(entry.Key), prefix+recordsFolder)
		var r record
		if err := json.Unmarshal(entry.Value, &r); err != nil {
			return nil, fmt.Errorf("the state of simulated cluster %s is damaged (%w); restore a backup", name, err)
		}
		if r.Format != recordFormat {
			return nil, fmt.Errorf("the state of simulated cluster %s has format %d, which this release does not know; use the release that wrote it", name, r.Format)
		}
		records[name] = r
	}
	return records, nil
}

// remember changes the member's record, in etcd first.
func (m *member) remember(ctx context.Context, change func(*record)) error {
	changed := m.record
	changed.Format = recordFormat
	change(&changed)
	if changed == m.record {
		return nil
	}
	text, err := json.Marshal(changed)
	if err == nil {
		_, err = m.options.Store.Client().Put(ctx, m.options.Prefix+recordsFolder+m.name, string(text))
	}
	if err != nil {
		return fmt.Errorf("store the state of %s: %w", m.name, err)
	}
	m.record = changed
	return nil
}
