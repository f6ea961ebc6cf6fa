package v1beta1

const (
	// LabelHub is "true" on exactly the clusters whose spec.hub is set.
	LabelHub = "clusters.clusternet.io/hub"
	// CensusLease names the Lease, in a hub's namespace for templates, on which the hub publishes its Census for a parent.
	CensusLease = "atoll-census"
	// AnnotationCensus holds the Census as JSON.
	AnnotationCensus = "clusters.clusternet.io/census"
)

// Census counts all that is below a hub, at any depth.
// +structType=atomic
type Census struct {
	// Clusters counts the members that are not hubs.
	Clusters int32 `json:"clusters"`
	// Ready counts those that are Ready, and reached through hubs that are.
	Ready int32 `json:"ready"`
	// Hubs counts the members that are hubs.
	// +optional
	Hubs int32 `json:"hubs,omitempty"`
	// Levels is 1 for a hub with no hub among its members, and one more than its deepest child's otherwise.
	Levels int32 `json:"levels"`
}
