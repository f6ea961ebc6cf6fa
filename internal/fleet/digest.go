// Package fleet holds the plain values that decisions are made from: templates, clusters and overrides,
// and the rules by which they match each other. They are the same whether read from files or from a hub.
package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Hash returns 32 hexadecimal digits that identify a sequence of strings.
// Its results are stored, so it must never change.
func Hash(parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(sum, "%d:%s", len(part), part) // writing to a hash cannot fail
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// Digest returns the SHA-256 of content, as "sha256:HEX".
func Digest(content []byte) string {
	sum := sha256.Sum256(content)
	return "sha256:" + hex.EncodeToString(sum[:])
}
