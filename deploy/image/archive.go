package main

import (
	"bytes"
	"compress/gzip"
	_ "crypto/sha256" // for digest.Canonical
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/atoll-fleet/atoll/deploy/internal/pack"
	"github.com/atoll-fleet/atoll/internal/manifests"
)

var (
	schemaVersion = specs.Versioned{SchemaVersion: 2}
	noTime        = time.Unix(0, 0)
)

// layout collects the files of an OCI image layout, and the failures on the way.
type layout struct {
	files []pack.File
	err   error
}

// writeArchive returns the digest that the image will have in a registry.
func writeArchive(w io.Writer, name reference.NamedTagged, programs []program) (digest.Digest, error) {
	l := &layout{files: []pack.File{pack.Folder("blobs"), pack.Folder("blobs/sha256")}}
	var images []ocispec.Descriptor
	for i, p := range programs {
		image, manifest := l.addImage(p)
		images = append(images, image)
		if i == 0 { // 'docker load' without containerd reads only this file, and one platform
			l.addFile("manifest.json", l.encode([]map[string]any{{
				"Config": blobPath(manifest.Config), "Layers": []string{blobPath(manifest.Layers[0])}, "RepoTags": []string{name.String()},
			}}))
		}
	}
	top := images[0]
	if len(images) > 1 {
		top = l.addBlob(ocispec.MediaTypeImageIndex, l.encode(indexOf(images...)))
	}
	top.Annotations = map[string]string{ocispec.AnnotationRefName: name.Tag(), "io.containerd.image.name": name.String()}
	l.addFile(ocispec.ImageIndexFile, l.encode(indexOf(top)))
	l.addFile(ocispec.ImageLayoutFile, l.encode(ocispec.ImageLayout{Version: ocispec.ImageLayoutVersion}))
	if l.err != nil {
		return "", l.err
	}
	return top.Digest, pack.WriteTar(w, l.files, noTime)
}

func indexOf(images ...ocispec.Descriptor) ocispec.Index {
	return ocispec.Index{Versioned: schemaVersion, MediaType: ocispec.MediaTypeImageIndex, Manifests: images}
}

func (l *layout) addImage(p program) (ocispec.Descriptor, ocispec.Manifest) {
	var layer bytes.Buffer
	compressor, plain := gzip.NewWriter(&layer), digest.Canonical.Digester()
	l.err = errors.Join(l.err, pack.WriteTar(io.MultiWriter(compressor, plain.Hash()), filesOf(p), noTime), compressor.Close())
	config := ocispec.Image{
		Platform: p.platform,
		Config: ocispec.ImageConfig{
			// A number lets a kubelet see that the user is not root.
			User:       fmt.Sprintf("%[1]d:%[1]d", manifests.UserID),
			Entrypoint: []string{entrypoint},
			Env:        []string{"HOME=/tmp"},
			Labels:     map[string]string{ocispec.AnnotationTitle: "atoll", ocispec.AnnotationLicenses: "Apache-2.0"},
		},
		RootFS: ocispec.RootFS{Type: "layers", DiffIDs: []digest.Digest{plain.Digest()}},
	}
	manifest := ocispec.Manifest{
		Versioned: schemaVersion,
		MediaType: ocispec.MediaTypeImageManifest,
		Config:    l.addBlob(ocispec.MediaTypeImageConfig, l.encode(config)),
		Layers:    []ocispec.Descriptor{l.addBlob(ocispec.MediaTypeImageLayerGzip, layer.Bytes())},
	}
	image := l.addBlob(ocispec.MediaTypeImageManifest, l.encode(manifest))
	image.Platform = &p.platform
	return image, manifest
}

func (l *layout) encode(value any) []byte {
	text, err := json.Marshal(value)
	l.err = errors.Join(l.err, err)
	return text
}

func (l *layout) addFile(name string, content []byte) {
	l.files = append(l.files, pack.Data(name, content))
}

func (l *layout) addBlob(mediaType string, content []byte) ocispec.Descriptor {
	blob := ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(content), Size: int64(len(content))}
	l.addFile(blobPath(blob), content)
	return blob
}

func blobPath(blob ocispec.Descriptor) string {
	return path.Join(ocispec.ImageBlobsDir, blob.Digest.Algorithm().String(), blob.Digest.Encoded())
}
