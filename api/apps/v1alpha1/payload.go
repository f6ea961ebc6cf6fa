package v1alpha1

// PayloadEncoding says how a payload's bytes are packed.
// +kubebuilder:validation:Enum=zstd
type PayloadEncoding string

// EncodingZstd is Zstandard compression.
const EncodingZstd PayloadEncoding = "zstd"

// Payload is compressed content that is opaque to the API server. It is inline unless it holds
// Secret data or is too large; then it lies in immutable Secrets in its owner's namespace.
// +structType=atomic
type Payload struct {
	// Digest is the SHA-256 of the content before compression, as "sha256:HEX".
	// +kubebuilder:validation:Pattern=`^sha256:[0-9a-f]{64}$`
	Digest   string          `json:"digest"`
	Encoding PayloadEncoding `json:"encoding"`
	// Data is the encoded content. No CEL rule may read it: the API server would take it for URL-safe base64.
	// +optional
	Data []byte `json:"data,omitempty"`
	// Secrets names, in order, the Secrets that hold the parts of the encoded content.
	// +listType=atomic
	// +optional
	Secrets []string `json:"secrets,omitempty"`
}
