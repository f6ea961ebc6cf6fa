// Package etcd gives the embedded hub its storage: an etcd inside the process,
// which has no port, or a connection to the user's own cluster.
package etcd

import (
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apiserver/pkg/storage/storagebackend"
)

// Store is a way to reach an etcd. Make one with Start or Connect.
type Store struct {
	transport storagebackend.TransportConfig
	client    *clientv3.Client
	server    *server // nil if the etcd is the user's
	closeOnce sync.Once
}

// Transport tells an API server how to reach the store.
func (s *Store) Transport() storagebackend.TransportConfig { return s.transport }

// Client is shared by all callers, and is closed with the store.
func (s *Store) Client() *clientv3.Client { return s.client }

// Close ends the connection and stops an embedded etcd. Stop the API servers
// that use the store first.
func (s *Store) Close() {
	s.closeOnce.Do(func() {
		_ = s.client.Close() // it reports only that its own context was cancelled
		if s.server != nil {
			s.server.stop()
		}
	})
}
