package patch

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
)

// The parts of an image reference.
const (
	partRegistry   = "registry"
	partRepository = "repository"
	partTag        = "tag"
	partDigest     = "digest"
)

// imageParts follows the grammar of references. An empty part is taken off the image.
var imageParts = map[string]struct {
	syntax  *regexp.Regexp
	example string
}{
	partRegistry:   {regexp.MustCompile(`^(([a-zA-Z0-9][a-zA-Z0-9.-]*|\[[0-9a-fA-F:]+\])(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*)?$`), "registry.example:5000"},
	partRepository: {regexp.MustCompile(`^([a-zA-Z0-9.-]+:[0-9]+/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*$`), "team/app"},
	partTag:        {regexp.MustCompile(`^(\w[\w.-]{0,127})?$`), "v1.2"},
	partDigest:     {regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+._-]*:[a-zA-Z0-9=_-]+)?$`), "sha256:HEX"},
}

// Image sets parts of containers' images.
type Image struct {
	match string
	parts map[string]string
}

// ParseImage reads the keys of a decoded image override. Check looks at their text.
func ParseImage(value any) (*Image, error) {
	const keys = "registry, repository, tag and digest"
	fields, ok := value.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("must be a map with any of %s, not %s", keys, TypeName(value))
	}
	image := &Image{match: "*", parts: map[string]string{}}
	for _, key := range sortedKeys(fields) {
		text, isText := fields[key].(string)
		switch _, isPart := imageParts[key]; {
		case !isPart && key != "match":
			return nil, fmt.Errorf("key %q is unknown; the keys are match, %s", key, keys)
		case !isText:
			return nil, fmt.Errorf("%s must be a string, not %s; put it in quotes", key, TypeName(fields[key]))
		case isPart:
			image.parts[key] = text
		default:
			image.match = text
		}
	}
	if len(image.parts) == 0 {
		return nil, errors.New("sets none of " + keys)
	}
	return image, nil
}

// Check refuses what would make an invalid image reference.
func (im *Image) Check() error {
	if _, err := path.Match(im.match, ""); err != nil || im.match == "" {
		return fmt.Errorf("match %q must be a glob, such as */nginx:*", im.match)
	}
	for _, key := range sortedKeys(im.parts) {
		if part := imageParts[key]; !part.syntax.MatchString(im.parts[key]) {
			return fmt.Errorf("%s %q is not valid; write it like %s", key, im.parts[key], part.example)
		}
	}
	return nil
}

// Apply changes the images that match, in the pod spec at podSpec.
func (im *Image) Apply(object any, podSpec Pointer) (any, []Edit) {
	d := newDraft(object)
	for _, list := range []Pointer{podSpec.Child("initContainers"), podSpec.Child("containers")} {
		found, _ := list.Get(object)
		containers, _ := found.([]any)
		for i, container := range containers {
			fields, _ := container.(map[string]any)
			reference, _ := fields["image"].(string)
			if before := splitImage(reference); reference != "" && (im.fits(reference) || im.fits(imageName(before))) {
				after, edits := Merge(before, im.changes(before))
				parts, _ := after.(map[string]any)
				d.apply(Edit{Action: Rewrite, Path: list.Item(i).Child("image"), Value: joinImage(parts), Text: &TextEdit{before, after, edits}})
			}
		}
	}
	return d.root, d.edits
}

// fits hides the slashes from path.Match, so that * spans them.
func (im *Image) fits(reference string) bool {
	fits, _ := path.Match(strings.ReplaceAll(im.match, "/", "\x00"), strings.ReplaceAll(reference, "/", "\x00"))
	return fits
}

// changes returns a merge patch for an image's parts.
func (im *Image) changes(before map[string]any) map[string]any {
	changes := map[string]any{}
	if tag := im.parts[partTag]; tag != "" && tag != before[partTag] && before[partDigest] != nil {
		changes[partDigest] = nil // a digest would win over the new tag
	}
	for key, text := range im.parts {
		changes[key] = text
		if text == "" {
			changes[key] = nil
		}
	}
	if _, stated := im.parts[partRegistry]; !stated {
		if registry, repository, found := cutRegistry(im.parts[partRepository]); found {
			changes[partRegistry], changes[partRepository] = registry, repository
		}
	}
	return changes
}

func splitImage(reference string) map[string]any {
	parts := map[string]any{}
	name, digest, found := strings.Cut(reference, "@")
	if found {
		parts[partDigest] = digest
	}
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		name, parts[partTag] = name[:colon], name[colon+1:]
	}
	if registry, repository, found := cutRegistry(name); found {
		parts[partRegistry], name = registry, repository
	}
	parts[partRepository] = name
	return parts
}

// cutRegistry follows container runtimes: a first component is a registry only if it looks like a host.
func cutRegistry(name string) (registry, repository string, found bool) {
	registry, repository, found = strings.Cut(name, "/")
	return registry, repository, found && (strings.ContainsAny(registry, ".:") || registry == "localhost" || registry != strings.ToLower(registry))
}

func imageName(parts map[string]any) string {
	name, _ := parts[partRepository].(string)
	if registry, ok := parts[partRegistry].(string); ok {
		return registry + "/" + name
	}
	return name
}

func joinImage(parts map[string]any) string {
	reference := imageName(parts)
	if tag, ok := parts[partTag].(string); ok {
		reference += ":" + tag
	}
	if digest, ok := parts[partDigest].(string); ok {
		reference += "@" + digest
	}
	return reference
}
