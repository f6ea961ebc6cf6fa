package main

import (
	"net/url"

	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/deploy/internal/pack"
)

// krewManifestName must be the plugin's name, for an index to take it.
const krewManifestName = "atoll.yaml"

const caveats = `Try it with no cluster:  kubectl atoll demo
For completion, link kubectl-atoll as kubectl_complete-atoll in a folder on your PATH.
`

// download is the archive for one platform.
type download struct {
	os, arch, program string
	archive           pack.File
}

func krewManifest(version, baseURL string, downloads []download) (pack.File, error) {
	type object = map[string]any
	var platforms []object
	for _, d := range downloads {
		uri, err := url.JoinPath(baseURL, d.archive.Name)
		if err != nil {
			return pack.File{}, err
		}
		platforms = append(platforms, object{
			"selector": object{"matchLabels": object{"os": d.os, "arch": d.arch}},
			"uri":      uri,
			"sha256":   checksum(d.archive),
			"bin":      d.program,
		})
	}
	text, err := yaml.Marshal(object{
		"apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
		"kind":       "Plugin",
		"metadata":   object{"name": "atoll"},
		"spec": object{
			"version": version, "homepage": homepage, "shortDescription": summary, "description": description, "caveats": caveats, "platforms": platforms,
		},
	})
	return pack.Data(krewManifestName, text), err
}
