// Package content defines what is inside each kind's payloads. These are stored formats:
// fields may be added, and any other change needs a new format number and a reader for the old one.
package content

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
)

const format = 1

// header is the start of every document.
type header struct {
	Format int `json:"format"`
}

func (h header) check() error {
	if h.Format != format {
		return fmt.Errorf("payload format %d is unknown to this release; upgrade Atoll", h.Format)
	}
	return nil
}

func decode(text []byte, into interface{ check() error }) error {
	if err := utiljson.Unmarshal(text, into); err != nil {
		return fmt.Errorf("read payload: %w", err)
	}
	return into.check()
}

// EncodeObjects makes a Description's payload from the JSON of each rendered object.
func EncodeObjects(objects [][]byte) []byte {
	return fmt.Appendf(nil, `{"format":%d,"objects":[%s]}`, format, bytes.Join(objects, []byte{','}))
}

// EncodeDelivery is EncodeObjects for a Description that may have Helm releases too.
func EncodeDelivery(objects [][]byte, releases []*fleet.Release) ([]byte, error) {
	encoded := EncodeObjects(objects)
	if len(releases) == 0 {
		return encoded, nil
	}
	more, err := json.Marshal(releases)
	return fmt.Appendf(encoded[:len(encoded)-1], `,"releases":%s}`, more), err
}

// DecodeReleases reads the Helm releases in a Description's payload.
func DecodeReleases(text []byte) ([]*fleet.Release, error) {
	var document struct {
		header
		Releases []*fleet.Release `json:"releases"`
	}
	if err := decode(text, &document); err != nil {
		return nil, err
	}
	if slices.Contains(document.Releases, nil) {
		return nil, fmt.Errorf("%w: one of its releases is null", payload.ErrDamaged)
	}
	return document.Releases, nil
}

// DecodeObjects reads a Description's payload, but for its Helm releases.
func DecodeObjects(text []byte) ([]map[string]any, error) {
	var document struct {
		header
		Objects []map[string]any `json:"objects"`
	}
	if err := decode(text, &document); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(document.Objects, func(object map[string]any) bool { return object == nil }) {
		return nil, fmt.Errorf("%w: one of its objects is null", payload.ErrDamaged)
	}
	return document.Objects, nil
}

// Sources is what a Description adds to its Revision.
type Sources struct {
	Cluster       fleet.Cluster    `json:"cluster"`
	Localizations []fleet.Override `json:"localizations,omitempty"`
	// Pins are those of the chart sources that the Localizations gave.
	Pins []appsapi.ChartPin `json:"pins,omitempty"`
}

type sourcesDocument struct {
	header
	Sources
}

// EncodeSources makes a Description's sources.
func EncodeSources(sources Sources) ([]byte, error) {
	return json.Marshal(sourcesDocument{header{format}, sources})
}

// DecodeSources reads a Description's sources.
func DecodeSources(text []byte) (Sources, error) {
	var document sourcesDocument
	err := decode(text, &document)
	return document.Sources, err
}

// Revision is what a Revision freezes.
type Revision struct {
	Templates      []*fleet.Template
	Globalizations []fleet.Override
}

type revisionDocument struct {
	header
	Templates      []json.RawMessage `json:"templates"`
	Globalizations []fleet.Override  `json:"globalizations,omitempty"`
	Charts         []frozenChart     `json:"charts,omitempty"`
}

// frozenChart says that one of the templates is a HelmChart to install.
type frozenChart struct {
	Ref  appsapi.ObjectRef  `json:"ref"`
	Pins []appsapi.ChartPin `json:"pins,omitempty"`
}

// EncodeRevision makes a Revision's payload.
func EncodeRevision(revision Revision) ([]byte, error) {
	document := revisionDocument{header: header{format}, Templates: []json.RawMessage{}, Globalizations: revision.Globalizations}
	for _, t := range revision.Templates {
		document.Templates = append(document.Templates, t.JSON)
		if t.Chart != nil {
			document.Charts = append(document.Charts, frozenChart{t.Ref, t.Chart.Frozen()})
		}
	}
	return json.Marshal(document)
}

// DecodeRevision reads a Revision's payload. Its charts cannot be opened until they are given the means.
func DecodeRevision(text []byte) (Revision, error) {
	var document revisionDocument
	if err := decode(text, &document); err != nil {
		return Revision{}, err
	}
	revision := Revision{Globalizations: document.Globalizations}
	for _, raw := range document.Templates {
		t, err := fleet.ParseTemplate(raw, "")
		if err != nil {
			return Revision{}, err
		}
		for _, chart := range document.Charts {
			if chart.Ref == t.Ref {
				t.Chart = &fleet.Chart{Pins: chart.Pins}
			}
		}
		revision.Templates = append(revision.Templates, t)
	}
	return revision, nil
}
