package testenv

import "encoding/base64"

// BootstrapKubeconfig has the form of what 'atoll token create' prints, for a hub that does not exist.
func BootstrapKubeconfig(id string) string {
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	token := encode(`{"alg":"ES256"}`) + "." + encode(`{"exp":4102444800,"kubernetes.io":{"namespace":"atoll-agents","secret":{"name":"token-`+id+`"}}}`) + "." + encode("unsigned")
	return `{apiVersion: v1, kind: Config, current-context: hub, contexts: [{name: hub, context: {cluster: hub, user: new}}],
  clusters: [{name: hub, cluster: {server: "https://hub.example"}}], users: [{name: new, user: {token: ` + token + `}}]}
`
}
