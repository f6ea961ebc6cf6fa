// Generate writes the templates of the Helm charts in the folder that it is given.
//
// It asks internal/manifests for objects whose options are placeholders, and replaces those with references to values.
package main

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/manifests"
)

const header = "{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}\n"

// A rewrite replaces what a pattern matches in the YAML.
type rewrite struct{ pattern, replacement string }

var (
	pod       = manifests.Pod{Image: "IMAGE", ImagePullSecret: "PULLSECRET", MemoryLimit: "7777Gi", ExtraArgs: []string{"--EXTRA"}}
	bootstrap = []byte("BOOTSTRAP")

	podRewrites = []rewrite{
		{`image: IMAGE`, `image: {{ .Values.image | quote }}`},
		{`memory: 7777Gi`, `memory: {{ .Values.memoryLimit | quote }}`},
		{`(?m)^( *)(imagePullSecrets:\n *- name:) PULLSECRET`, "$1{{- with .Values.imagePullSecret }}\n$1$2 {{ quote . }}\n$1{{- end }}"},
		{`(?m)^( *)- --EXTRA`, "$1{{- range .Values.extraArgs }}\n$1- {{ quote . }}\n$1{{- end }}"},
		{`(?s)\A.*kind: Namespace\n.*name: ` + manifests.Namespace + `\n\z`, "{{- if .Values.createNamespace }}\n$0{{- end }}\n"},
	}
	hubRewrites = []rewrite{
		{`(?m)^( *)- --gateway-url=URL`, "$1{{- with .Values.gatewayURL }}\n$1- {{ print \"--gateway-url=\" . | quote }}\n$1{{- end }}"},
		{`(?s)\AapiVersion: (flowcontrol\S+)\n.*`, "{{- if .Capabilities.APIVersions.Has \"$1\" }}\n$0{{- end }}\n"},
		// 'helm install --take-ownership' would otherwise overwrite Clusternet's definitions.
		{`(?s)\A.*\n  name: (subscriptions\.apps\.clusternet\.io)\n`, `{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "$1" }}
{{- if not (has "atoll" (.spec.names.categories | default list)) }}
{{- fail "Clusternet is installed here, and the two cannot share a hub; 'atoll import clusternet' and docs/clusternet.md move it over" }}
{{- end }}
{{- end }}
$0`},
	}
	agentRewrites = []rewrite{
		{`--name=NAME`, `{{ print "--name=" (required "set name to the cluster's name in the hub" .Values.name) | quote }}`},
		{`(?m)^( *)- --tunnel`, "$1{{- if .Values.tunnel }}\n$0\n$1{{- end }}"},
		{`name: (\S*)ROLE`, `name: {{ print "$1" .Values.clusterRole | quote }}`},
		{base64.StdEncoding.EncodeToString(bootstrap),
			`{{ required "pass what 'atoll token create' prints, with --set-file bootstrapKubeconfig=FILE" .Values.bootstrapKubeconfig | b64enc | quote }}`},
		{fmt.Sprintf("%x", sha256.Sum256(bootstrap)), `{{ .Values.bootstrapKubeconfig | sha256sum | quote }}`},
	}
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FOLDER")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(dir string) error {
	hub, err := manifests.Hub(manifests.HubOptions{Pod: pod, GatewayURL: "URL"})
	if err != nil {
		return err
	}
	agent, err := manifests.Agent(manifests.AgentOptions{Pod: pod, Name: "NAME", Bootstrap: bootstrap, Tunnel: true, ClusterRole: "ROLE"})
	if err != nil {
		return err
	}
	if err := writeChart(filepath.Join(dir, manifests.ComponentHub.Name()), hub, hubRewrites); err != nil {
		return err
	}
	return writeChart(filepath.Join(dir, manifests.ComponentAgent.Name()), agent, agentRewrites)
}

func writeChart(dir string, objects []*unstructured.Unstructured, rewrites []rewrite) error {
	files := map[string]string{}
	for _, object := range objects {
		// 'helm uninstall' then does what 'atoll uninstall --keep-data' does.
		if object.GetLabels()[manifests.LabelInstalledAs] == "" {
			if err := unstructured.SetNestedField(object.Object, "keep", "metadata", "annotations", "helm.sh/resource-policy"); err != nil {
				return err
			}
		}
		text, err := yaml.Marshal(object.Object)
		if err != nil {
			return err
		}
		files[fileName(object)] = strings.ReplaceAll(string(text), "{{", `{{ "{{" }}`)
	}
	for _, r := range append(rewrites, podRewrites...) {
		pattern, matched := regexp.MustCompile(r.pattern), false
		for name, text := range files {
			matched = matched || pattern.MatchString(text)
			files[name] = pattern.ReplaceAllString(text, r.replacement)
		}
		if !matched {
			return fmt.Errorf("%s: nothing in the manifests matches %s any more; adapt the rewrite", dir, r.pattern)
		}
	}
	templates := filepath.Join(dir, "templates")
	if err := os.RemoveAll(templates); err != nil {
		return err
	}
	if err := os.Mkdir(templates, 0o755); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(templates, name), []byte(header+text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func fileName(object *unstructured.Unstructured) string {
	kind := strings.Replace(object.GetKind(), "CustomResourceDefinition", "crd", 1)
	name, _, _ := strings.Cut(strings.TrimSuffix(object.GetName(), ":ROLE"), ".")
	if namespace := object.GetNamespace(); namespace != "" && namespace != manifests.Namespace {
		name += "-" + namespace
	}
	return strings.ToLower(kind + "-" + strings.ReplaceAll(name, ":", "-") + ".yaml")
}
