package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"k8s.io/apiserver/pkg/storage/storagebackend"
)

const connectTimeout = 10 * time.Second

// Cluster is the user's own etcd. The fields' names are stored in data directories.
type Cluster struct {
	Servers  []string `json:"servers"`
	CAFile   string   `json:"caFile,omitempty"`
	CertFile string   `json:"certFile,omitempty"`
	KeyFile  string   `json:"keyFile,omitempty"`
}

// Validate refuses what etcd's client would misread or quietly ignore.
func (c Cluster) Validate() error {
	if (c.CertFile == "") != (c.KeyFile == "") {
		return errors.New("--etcd-certfile and --etcd-keyfile go together")
	}
	for _, server := range c.Servers {
		u, err := url.Parse(server)
		switch {
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Port() == "" || u.User != nil:
			return fmt.Errorf("--etcd-servers takes URLs of the form https://HOST:PORT, not %q", server)
		case u.Scheme == "http" && c.hasTLSFiles():
			return fmt.Errorf("%s would not use the TLS files; write https://", server)
		case !strings.HasPrefix(c.Servers[0], u.Scheme+":"):
			return errors.New("--etcd-servers mixes http and https; use one of them")
		}
	}
	return nil
}

func (c Cluster) hasTLSFiles() bool { return c.CAFile != "" || c.CertFile != "" }

// Connect returns once the cluster has answered a read.
func Connect(ctx context.Context, cluster Cluster) (*Store, error) {
	config := clientv3.Config{Endpoints: cluster.Servers, Logger: zap.NewNop(), DialKeepAliveTime: 30 * time.Second, DialKeepAliveTimeout: 10 * time.Second}
	if cluster.hasTLSFiles() {
		var err error
		config.TLS, err = transport.TLSInfo{TrustedCAFile: cluster.CAFile, CertFile: cluster.CertFile, KeyFile: cluster.KeyFile}.ClientConfig()
		if err != nil {
			return nil, fmt.Errorf("read the files of --etcd-cafile, --etcd-certfile and --etcd-keyfile: %w", err)
		}
	}
	client, err := clientv3.New(config)
	if err != nil {
		return nil, fmt.Errorf("connect to etcd: %w", err)
	}
	store := &Store{client: client, transport: storagebackend.TransportConfig{
		ServerList: cluster.Servers, TrustedCAFile: cluster.CAFile, CertFile: cluster.CertFile, KeyFile: cluster.KeyFile,
		TracerProvider: noop.NewTracerProvider(),
	}}
	probe, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	// Unlike the client's Get, this call tells why no connection was made.
	_, err = etcdserverpb.NewKVClient(client.ActiveConnection()).Range(probe, &etcdserverpb.RangeRequest{Key: []byte("/")}, grpc.WaitForReady(true))
	if err != nil {
		store.Close()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, fmt.Errorf("etcd at %s does not answer: %s; check that it is up, and --etcd-servers and the TLS flags",
			strings.Join(cluster.Servers, ","), status.Convert(err).Message())
	}
	return store, nil
}
