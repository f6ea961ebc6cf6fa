package apiserver

import (
	"context"
	"net"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/inmemory"
)

func loopbackConfig(pipes *inmemory.Listener, token string) *rest.Config {
	return &rest.Config{
		Host:        "http://in-process.invalid",
		BearerToken: token,
		UserAgent:   "apiserver",
		QPS:         -1,
		Transport: &http.Transport{
			DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return pipes.Dial(ctx) },
			DisableCompression: true, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute,
		},
	}
}
