package demo

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

//go:embed files
var files embed.FS

// furnish writes the story's files into dir, and returns the path of this program in dir/bin.
// Under 'go run' the user has no other atoll.
func furnish(dir string) (program string, _ error) {
	manifests, err := fs.Sub(files, "files")
	if err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, manifests); err != nil {
		return "", err
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if program = filepath.Join(dir, "bin", "atoll"); runtime.GOOS == "windows" {
		program += ".exe"
	}
	if err := os.Mkdir(filepath.Dir(program), 0o700); err != nil {
		return "", err
	}
	if os.Symlink(self, program) == nil {
		return program, nil
	}
	// Windows lets few users make links.
	content, err := os.ReadFile(self)
	if err != nil {
		return "", err
	}
	return program, os.WriteFile(program, content, 0o700)
}

// shellSetup returns the lines that point a shell at the demo: PowerShell on Windows, else a POSIX shell.
func shellSetup(dir, kubeconfig string) []string {
	relative := strings.TrimPrefix(kubeconfig, dir)
	if runtime.GOOS == "windows" {
		return []string{"cd '" + strings.ReplaceAll(dir, "'", "''") + "'", `$env:KUBECONFIG = "$PWD` + relative + `"; $env:PATH = "$PWD\bin;$env:PATH"`}
	}
	return []string{"cd '" + strings.ReplaceAll(dir, "'", `'\''`) + "'", `export KUBECONFIG="$PWD` + relative + `" PATH="$PWD/bin:$PATH"`}
}
