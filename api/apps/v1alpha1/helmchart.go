package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HelmChart names a chart. A Subscription that feeds it makes it a Helm release of the same name in each cluster.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=chart;charts,categories=clusternet;atoll
// +kubebuilder:printcolumn:name="Chart",type=string,JSONPath=`.spec.chart`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Pinned",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Repo",type=string,JSONPath=`.spec.repo`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type HelmChart struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec HelmChartSpec `json:"spec"`
	// +optional
	Status HelmChartStatus `json:"status,omitzero"`
}

// HelmChartSpec says where a chart comes from and how Helm installs it.
type HelmChartSpec struct {
	// Repository is the URL of an HTTP repository or an OCI registry. For a chart that was given to
	// 'atoll apply' as a folder or an archive, it is local:// and the archive's SHA-256.
	// +kubebuilder:validation:Pattern=`^((https?|oci)://\S+|local://([0-9a-f]{64})?)$`
	Repository string `json:"repo"`
	// Chart is the chart's name in the repository.
	// +kubebuilder:validation:MinLength=1
	Chart string `json:"chart"`
	// Version is an exact version or a range.
	// +optional
	Version string `json:"version,omitempty"`
	// TargetNamespace is the release's namespace in each member.
	TargetNamespace string `json:"targetNamespace"`
	// ChartPullSecret names the Secret with the repository's credentials.
	// +optional
	ChartPullSecret *ChartPullSecret `json:"chartPullSecret,omitempty"`
	// CABundle holds, as PEM, authorities to trust for the repository beside the system's.
	// +kubebuilder:validation:MaxLength=65536
	// +optional
	CABundle string `json:"caBundle,omitempty"`
	// PlainHTTP reaches an OCI registry without TLS.
	// +optional
	PlainHTTP bool `json:"plainHTTP,omitempty"`
	// CreateNamespace creates the target namespace when it is missing.
	// +kubebuilder:default=true
	// +optional
	CreateNamespace *bool `json:"createNamespace,omitempty"`
	// TimeoutSeconds bounds each Helm operation.
	// +kubebuilder:default=300
	// +optional
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`
	// Atomic uninstalls a release whose installation failed.
	// +optional
	Atomic bool `json:"atomic,omitempty"`
	// UpgradeAtomic rolls a failed upgrade back.
	// +optional
	UpgradeAtomic bool `json:"upgradeAtomic,omitempty"`
	// Wait makes an operation last until the release's objects are ready.
	// +optional
	Wait bool `json:"wait,omitempty"`
	// WaitForJob extends the wait to the completion of Jobs.
	// +optional
	WaitForJob bool `json:"waitForJob,omitempty"`
	// DisableHooks skips the chart's hooks.
	// +optional
	DisableHooks bool `json:"disableHooks,omitempty"`
	// Force replaces objects instead of patching them.
	// +optional
	Force bool `json:"force,omitempty"`
	// Replace reuses the name of an uninstalled release that is still in Helm's history.
	// +optional
	Replace bool `json:"replace,omitempty"`
	// SkipCRDs leaves out the chart's crds folder.
	// +optional
	SkipCRDs bool `json:"skipCRDs,omitempty"`
	// ReplaceCRDs updates the CRDs of that folder, which Helm otherwise only creates.
	// +optional
	ReplaceCRDs bool `json:"replaceCRDs,omitempty"`
}

// LocalRepository starts the repo of a chart whose archive was stored by 'atoll apply'.
const LocalRepository = "local://"

// Source returns what the spec asks a repository for.
func (s *HelmChartSpec) Source() ChartSource {
	return ChartSource{Repository: s.Repository, Chart: s.Chart, Version: s.Version}
}

// ChartPullSecret names a Secret on the hub, which must be in the HelmChart's own namespace.
type ChartPullSecret struct {
	// Name of the Secret.
	// +optional
	Name string `json:"name,omitempty"`
	// Namespace may be left out, and is otherwise the HelmChart's own.
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// HelmChartStatus says whether the chart can be used.
type HelmChartStatus struct {
	Observation `json:",inline"`
	// Version is what spec.version is pinned to.
	// +optional
	Version string `json:"version,omitempty"`
	// Pins has an entry for the spec, and for each other source that overrides make of it.
	// +listType=atomic
	// +optional
	Pins []ChartPin `json:"pins,omitempty"`
	// Syncs holds, by NAMESPACE/NAME of a Subscription, a digest of the sync requests for which ranges have been resolved.
	// +optional
	Syncs map[string]string `json:"syncs,omitempty"`
}

// ChartSource is what a repository is asked for.
type ChartSource struct {
	// Repository is the URL of the repository or registry.
	Repository string `json:"repo"`
	// Chart is the chart's name there.
	Chart string `json:"chart"`
	// Version is the exact version or the range that was asked for.
	// +optional
	Version string `json:"version,omitempty"`
}

// ChartPin is what a source was resolved to, or why it could not be.
type ChartPin struct {
	ChartSource `json:",inline"`
	// Resolved is the exact version.
	// +optional
	Resolved string `json:"resolved,omitempty"`
	// Digest is the SHA-256 of the archive that the hub keeps, as "sha256:HEX".
	// +optional
	Digest string `json:"digest,omitempty"`
	// Error says why the last fetch failed. A pin that has a digest goes on being used.
	// +optional
	Error string `json:"error,omitempty"`
	// Scope is empty for a source that the spec or Globalizations give.
	// +optional
	Scope PinScope `json:"scope,omitempty"`
}

// PinScope says why a pin is no part of Revisions.
type PinScope string

const (
	// PinLocalized means that only Localizations give the source, so Descriptions record the pin.
	PinLocalized PinScope = "Localized"
	// PinUnused means that nothing gives the source now. Going back to it needs no repository.
	PinUnused PinScope = "Unused"
)

// HelmChartList is a list of HelmCharts.
// +kubebuilder:object:root=true
type HelmChartList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []HelmChart `json:"items"`
}
