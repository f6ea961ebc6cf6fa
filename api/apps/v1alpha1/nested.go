package v1alpha1

// Marks on what a parent hub has given to a child hub.
const (
	// LabelFromParent has the value "true". While it is there, the child's own commands refuse to change the object.
	LabelFromParent = "apps.clusternet.io/from-parent"
	// AnnotationParent holds NAMESPACE/NAME of the parent's Subscription that the object belongs to.
	AnnotationParent = "apps.clusternet.io/parent-subscription"
	// AnnotationParentSync holds, on a Subscription, the parent's last request to sync that was passed on.
	AnnotationParentSync = "apps.clusternet.io/parent-sync"
)

// Tally counts the clusters that an application reaches through hubs, at any depth.
// A cluster counts once for each Subscription that its own hub was given for it.
// +structType=atomic
type Tally struct {
	// Hubs counts the hubs on the way. They are not among the clusters.
	// +optional
	Hubs int32 `json:"hubs,omitempty"`
	// Clusters counts the selected clusters.
	Clusters int32 `json:"clusters"`
	// Ready counts those that are known to be current and healthy.
	Ready int32 `json:"ready"`
	// Failed counts those where rendering or delivery failed, or an object reports failure.
	// +optional
	Failed int32 `json:"failed,omitempty"`
	// Pending counts those with a change to an override that is yet to be released.
	// +optional
	Pending int32 `json:"pending,omitempty"`
}
