package main

import (
	"bytes"
	"crypto/md5"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/atoll-fleet/atoll/deploy/internal/pack"
	"github.com/atoll-fleet/atoll/internal/cli/shell"
)

// completionPaths says where Debian's shells look for scripts.
var completionPaths = map[string]string{
	"bash": "usr/share/bash-completion/completions/atoll",
	"fish": "usr/share/fish/vendor_completions.d/atoll.fish",
	"zsh":  "usr/share/zsh/vendor-completions/_atoll",
}

// deb makes a package in the format of deb(5). Debian and Go have the same names for amd64 and arm64.
func (t target) deb(maintainer string) (pack.File, error) {
	files := []pack.File{
		pack.Executable("usr/bin/atoll", t.Content),
		// No kubectl-clusternet: that name may be Clusternet's own plugin.
		{Name: "usr/bin/kubectl-atoll", Mode: 0o777, Target: "atoll"},
		{Name: "usr/bin/kubectl_complete-atoll", Mode: 0o777, Target: "atoll"},
		pack.Data("usr/share/doc/atoll/copyright", t.license),
	}
	for _, name := range slices.Sorted(maps.Keys(completionPaths)) {
		var script bytes.Buffer
		if err := shell.WriteCompletion(&script, name); err != nil {
			return pack.File{}, err
		}
		files = append(files, pack.Data(completionPaths[name], script.Bytes()))
	}
	var sums []byte
	kibibytes := 0
	for _, file := range files {
		if kibibytes += len(file.Content)/1024 + 1; file.Target == "" {
			sums = fmt.Appendf(sums, "%x  %s\n", md5.Sum(file.Content), file.Name) // for 'dpkg --verify', which knows no other hash
		}
	}
	fields := fmt.Appendf(nil, `Package: atoll
Version: %s
Architecture: %s
Maintainer: %s
Installed-Size: %d
Recommends: ca-certificates
Suggests: bash-completion
Section: admin
Priority: optional
Homepage: %s
Description: %s
 %s
`, debianVersion(t.Version), t.arch, maintainer, kibibytes, homepage, summary, strings.ReplaceAll(strings.TrimSpace(description), "\n", "\n "))

	control, controlErr := tarball(asTree([]pack.File{pack.Data("control", fields), pack.Data("md5sums", sums)}), t.modified())
	data, dataErr := tarball(asTree(files), t.modified())
	content := ar(t.modified(), pack.Data("debian-binary", []byte("2.0\n")), pack.Data("control.tar.gz", control), pack.Data("data.tar.gz", data))
	return pack.Data(fmt.Sprintf("atoll_%s_%s.deb", strings.TrimPrefix(t.Version, "v"), t.arch), content), errors.Join(controlErr, dataErr)
}

// debianVersion makes a pre-release sort before its release, as a tilde does. To dpkg a hyphen would start a revision.
func debianVersion(version string) string {
	version, build, hasBuild := strings.Cut(strings.TrimPrefix(version, "v"), "+")
	if version = strings.Replace(version, "-", "~", 1); hasBuild {
		version += "+" + build
	}
	return strings.ReplaceAll(version, "-", ".")
}

// asTree puts each folder before what it holds, since dpkg makes none by itself.
func asTree(files []pack.File) []pack.File {
	tree := []pack.File{pack.Folder(".")}
	for _, file := range files {
		for dir := path.Dir(file.Name); dir != "."; dir = path.Dir(dir) {
			tree = append(tree, pack.Folder("./"+dir))
		}
		file.Name = "./" + file.Name
		tree = append(tree, file)
	}
	slices.SortFunc(tree, byName)
	return slices.CompactFunc(tree, func(a, b pack.File) bool { return a.Name == b.Name })
}

func ar(modified time.Time, members ...pack.File) []byte {
	archive := []byte("!<arch>\n")
	for _, member := range members {
		archive = fmt.Appendf(archive, "%-16s%-12d%-6d%-6d%-8o%-10d`\n", member.Name, modified.Unix(), 0, 0, 0o100000|member.Mode, len(member.Content))
		if archive = append(archive, member.Content...); len(archive)%2 == 1 {
			archive = append(archive, '\n')
		}
	}
	return archive
}
