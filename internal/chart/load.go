// Package chart reads Helm charts and expands them into objects, as 'helm template' does. It uses no network and no cluster.
package chart

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/atoll-fleet/atoll/internal/payload"
)

// Load reads an archive. Helm changes a chart as it renders it, so each use needs one of its own.
func Load(archive []byte) (*helmchart.Chart, error) {
	if len(archive) > payload.MaxArchive {
		return nil, fmt.Errorf("the archive is over the limit of %d MiB", payload.MaxArchive>>20)
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(archive))
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("the archive is cut short (%w); download or package it again", err)
	} else if err != nil {
		return nil, err
	}
	if loaded.Metadata.Type == "library" {
		return nil, fmt.Errorf("%s is a library chart, which cannot be installed", loaded.Name())
	}
	confineSchemas(loaded)
	return loaded, nil
}
