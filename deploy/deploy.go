// Package deploy holds the Helm charts. Their templates are generated from internal/manifests.
package deploy
