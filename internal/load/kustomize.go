package load

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// build runs kustomize in this process, without plugins, Helm or the network.
func (l *loader) build(folder string) {
	l.sources = append(l.sources, folder)
	file := l.findKustomization(folder)
	if file == "" {
		return
	}
	// An absolute path cannot be taken for a repository's address.
	root, err := filepath.Abs(folder)
	if err != nil {
		l.fail(folder, "%v", err)
		return
	}
	before := len(l.problems)
	disk := &guardedDisk{FileSystem: filesys.MakeFsOnDisk(), loader: l, root: root, folder: folder}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, root)
	if len(l.problems) > before {
		return
	}
	var text []byte
	if err == nil {
		text, err = built.AsYaml()
	}
	if err != nil {
		l.problems = append(l.problems, disk.doubtful.problems...)
		l.fail(file, "kustomize: %s", strings.Join(strings.Fields(err.Error()), " "))
		return
	}
	// Lines of the built text would mean nothing to the reader.
	for document := range yamljson.Documents(text) {
		for _, fault := range document.Errors {
			l.fail(file, "%s", fault.Message)
		}
		l.readPage(&page{file: file}, document.Value)
	}
}

func (l *loader) findKustomization(folder string) string {
	switch info, err := os.Stat(folder); {
	case err != nil && remoteAddress.MatchString(folder):
		l.fail(folder, "%s", remoteRemedy)
	case err != nil:
		l.fail(folder, "%v", withoutPath(err))
	case !info.IsDir():
		l.fail(folder, "-k takes a folder; use -k %s", filepath.Dir(folder))
	default:
		for _, name := range konfig.RecognizedKustomizationFileNames() {
			if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
				return filepath.Join(folder, name)
			}
		}
		l.fail(folder, "the folder has no kustomization.yaml; to read its files as they are, use -f")
	}
	return ""
}

const remoteRemedy = "-k reads only local files; use a local copy, or pipe 'kustomize build' to -f -"

var (
	errRefused    = errors.New("refused")
	remoteAddress = regexp.MustCompile(`(?i)^([^=\s]*=)?(git::|gh:|github\.com[/:]|[a-z][a-z0-9+.-]*://|[a-z][\w.-]*@[^/:\s]+[:/])`)
	// pathFields hold, in kustomizations and the configurations of built-in plugins, what kustomize goes on to load.
	pathFields = at("resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators",
		"patchesStrategicMerge", "path", "paths", "files", "envs", "env", "targetFilePath")
)

// guardedDisk sees each file before kustomize does, which has no limits of its own and no way to turn fetching off.
type guardedDisk struct {
	filesys.FileSystem
	loader       *loader
	root, folder string
	// doubtful holds faults that matter only if the build fails: a generator's file need not be YAML.
	doubtful report
}

func (d *guardedDisk) ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return d.FileSystem.ReadFile(path)
	}
	l, name := d.loader, path
	if relative, err := filepath.Rel(d.root, path); err == nil {
		name = filepath.Join(d.folder, relative)
	}
	if !l.fits(name, info.Size()) {
		return nil, errRefused
	}
	l.room -= info.Size()
	raw, err := d.FileSystem.ReadFile(path)
	if err != nil {
		return nil, err
	}
	before := len(l.problems)
	if text, fault := DecodeText(raw); fault == nil {
		d.inspect(name, text)
	}
	if len(l.problems) > before {
		return nil, errRefused
	}
	return raw, nil
}

func (d *guardedDisk) inspect(name string, text []byte) {
	for document := range yamljson.Documents(text) {
		p := &page{file: name, document: document}
		for _, fault := range document.Errors {
			if fault.OverLimit || isKustomization(name) {
				d.loader.fail(p.source(fault.Line), "%s", fault.Message)
			} else if hasDataExtension(name) {
				d.doubtful.fail(p.source(fault.Line), "%s", fault.Message)
			}
		}
		if isKustomization(name) || isPluginConfig(document.Value) {
			findRemotes(nil, "", document.Value, func(field []string) {
				d.loader.fail(p.source(document.Locate(field)), "%s", remoteRemedy)
			})
		}
	}
}

func isPluginConfig(value any) bool {
	return stringAt(value, "apiVersion") == konfig.BuiltinPluginApiVersion
}

// findRemotes calls found with each field that names something to fetch. Key is that of the nearest map above value.
func findRemotes(field []string, key string, value any, found func(field []string)) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range sortedKeys(value) {
			if !slices.Contains(at("commonAnnotations", "annotations"), key) {
				findRemotes(append(field, key), key, value[key], found)
			}
		}
	case []any:
		for i, item := range value {
			findRemotes(append(field, strconv.Itoa(i)), key, item, found)
		}
	case string:
		// kustomize matches the keys of a kustomization in any case.
		if !slices.ContainsFunc(pathFields, func(name string) bool { return strings.EqualFold(name, key) }) {
			return
		}
		if remoteAddress.MatchString(value) {
			found(field)
		}
		for inline := range yamljson.Documents([]byte(value)) {
			if isPluginConfig(inline.Value) {
				findRemotes(nil, "", inline.Value, func([]string) { found(field) })
			}
		}
	}
}
