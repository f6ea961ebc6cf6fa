package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"strings"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/atoll-fleet/atoll/deploy/internal/pack"
	"github.com/atoll-fleet/atoll/internal/manifests"
)

const entrypoint = "/atoll"

// filesOf returns all that is in the image. The Dockerfile makes the same.
func filesOf(p program) []pack.File {
	return []pack.File{
		pack.Executable(strings.TrimPrefix(entrypoint, "/"), p.content),
		pack.Folder("etc"),
		pack.Data("etc/passwd", fmt.Appendf(nil, "atoll:x:%[1]d:%[1]d::/tmp:/sbin/nologin\n", manifests.UserID)),
		pack.Folder("etc/ssl"),
		pack.Folder("etc/ssl/certs"),
		pack.Data("etc/ssl/certs/ca-certificates.crt", authorities()),
		{Name: "tmp/", Mode: 0o1777},
	}
}

// authorities are for chart repositories. They are Mozilla's, as go.mod pins them, and not those of the machine that builds.
func authorities() []byte {
	var text bytes.Buffer
	for root := range bundle.Roots() {
		if root.Constraint == nil { // a PEM file cannot say that a root is only partly trusted
			text.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate}))
		}
	}
	return text.Bytes()
}
