package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HelmChart names a chart to install. This release stores it and reports it as unsupported.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=chart;charts,categories=clusternet;atoll
// +kubebuilder:printcolumn:name="Chart",type=string,JSONPath=`.spec.chart`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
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
	// Repository is the URL of an HTTP repository or an OCI registry.
	// +kubebuilder:validation:Pattern=`^(https?|oci)://\S+$`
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

// ChartPullSecret names a Secret on the hub.
type ChartPullSecret struct {
	// +optional
	Name string `json:"name,omitempty"`
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// HelmChartStatus says whether the chart can be used.
type HelmChartStatus struct {
	Observation `json:",inline"`
}

// HelmChartList is a list of HelmCharts.
// +kubebuilder:object:root=true
type HelmChartList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []HelmChart `json:"items"`
}
