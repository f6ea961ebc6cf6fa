package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/atoll-fleet/atoll/internal/manifests"
)

const entrypoint = "/atoll"

// A file whose name ends in a slash is a folder.
type file struct {
	name    string
	mode    int64
	content []byte
}

// filesOf returns all that is in the image. The Dockerfile makes the same.
func filesOf(p program) []file {
	return []file{
		{strings.TrimPrefix(entrypoint, "/"), 0o755, p.content},
		{"etc/", 0o755, nil},
		{"etc/passwd", 0o644, fmt.Appendf(nil, "atoll:x:%[1]d:%[1]d::/tmp:/sbin/nologin\n", manifests.UserID)},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, authorities()},
		{"tmp/", 0o1777, nil},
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

// writeTar gives every file to root, and no time, so that equal files make equal archives.
func writeTar(w io.Writer, files []file) error {
	archive := tar.NewWriter(w)
	for _, f := range files {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: f.name, Mode: f.mode, Size: int64(len(f.content)), ModTime: time.Unix(0, 0)}
		if strings.HasSuffix(f.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
