package plan

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// The labels of the Secrets in which Helm keeps a release. These are stored, so they must never change.
const (
	// LabelReleaseOwner holds the OwnerLabel of the release's Subscription.
	LabelReleaseOwner = "apps.clusternet.io/release-owner"
	// LabelReleaseKey holds the fleet.Release's Key.
	LabelReleaseKey = "apps.clusternet.io/release-key"
	// LabelReleaseRevision holds the number of the revision that Atoll made. One that is made by hand inherits an older number.
	LabelReleaseRevision = "apps.clusternet.io/release-revision"
)

// Helm's own words.
const (
	StatusDeployed     = "deployed"
	statusUninstalled  = "uninstalled"
	statusUninstalling = "uninstalling"
	recordType         = "helm.sh/release.v1"

	annotationReleaseName      = "meta.helm.sh/release-name"
	annotationReleaseNamespace = "meta.helm.sh/release-namespace"
	annotationResourcePolicy   = "helm.sh/resource-policy"
)

const (
	// MaxAttempts bounds the revisions that one change may make, since each runs the hooks.
	MaxAttempts = 3
	attemptGap  = 15 * time.Second
)

// ReleaseKind stands for a Helm release in inventories and reports. No member serves it.
var ReleaseKind = schema.GroupKind{Group: "helm.sh", Kind: "Release"}

// OwnerLabel makes a label's value of a Subscription's name, which may be too long for one.
func OwnerLabel(owner string) string { return fleet.Hash(owner) }

// ReleaseRef names a release.
func ReleaseRef(namespace, name string) appsapi.ObjectRef {
	return appsapi.ObjectRef{Group: ReleaseKind.Group, Kind: ReleaseKind.Kind, Namespace: namespace, Name: name}
}

// Release is what is remembered of a wanted release. Its values are read again when they are needed.
type Release struct {
	Ref, Chart appsapi.ObjectRef
	Key        string
	Spec       appsapi.HelmChartSpec
	// Prune is the HelmChart's appsapi.AnnotationPrune.
	Prune string
}

// NewRelease describes a release of a payload.
func NewRelease(r *fleet.Release) Release {
	return Release{Ref: ReleaseRef(r.Spec.TargetNamespace, r.Chart.Name), Chart: r.Chart, Key: r.Key(), Spec: r.Spec, Prune: r.Annotations[appsapi.AnnotationPrune]}
}

// Attempt changes whenever a release that failed is worth trying again.
func (r *Release) Attempt(d *appsapi.DescriptionSpec) string {
	encoded, _ := json.Marshal([]any{r.Key, r.Spec, d.Inputs.Sync, d.Inputs.ClusterSync, d.Adopt}) // these can be encoded
	return fleet.Hash(string(encoded))
}

// ReleaseEntry is what an inventory adds to the Entry of a release.
type ReleaseEntry struct {
	Chart appsapi.ObjectRef `json:"chart"`
	// These are for its removal.
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`
	DisableHooks   bool  `json:"disableHooks,omitempty"`
	// Attempt has failed Failures times, last at FailedAt, in Unix seconds, for the Entry's Failure.
	Attempt  string `json:"attempt,omitempty"`
	Failures int    `json:"failures,omitempty"`
	FailedAt int64  `json:"failedAt,omitempty"`
}

// ListRelease adds or updates the entry of a release that is wanted, before anything is done to it.
func (inv Inventory) ListRelease(r *Release, attempt string) {
	entry := inv[r.Ref]
	if entry.Helm.Attempt != attempt {
		entry.Helm, entry.Failure = ReleaseEntry{}, ""
	}
	entry.ObjectRef, entry.Prune, entry.Digest, entry.Kept = r.Ref, r.Prune, r.Key, false
	entry.Helm.Chart, entry.Helm.TimeoutSeconds, entry.Helm.DisableHooks = r.Chart, r.Spec.TimeoutSeconds, r.Spec.DisableHooks
	inv[r.Ref] = entry
}

// Failed counts an attempt that made a revision. What was rolled back is not tried again, since each try disturbs what runs.
func (e Entry) Failed(attempt, why string, rolledBack bool, now time.Time) Entry {
	e.Helm.Attempt, e.Helm.FailedAt, e.Failure = attempt, now.Unix(), why
	if e.Helm.Failures++; rolledBack {
		e.Helm.Failures = MaxAttempts
	}
	return e
}

// Record is one revision of a release, as the labels of Helm's Secret describe it.
type Record struct {
	Release  appsapi.ObjectRef
	Secret   string
	Revision int
	Status   string
	// Owner and Key are the values of LabelReleaseOwner and LabelReleaseKey.
	Owner, Key string
	ByHand     bool
	Touched    time.Time
}

func recordOf(secret *unstructured.Unstructured) *Record {
	if secret.GetKind() != "Secret" || secret.Object["type"] != recordType {
		return nil
	}
	labels := secret.GetLabels()
	number := func(label string) int {
		n, _ := strconv.Atoi(labels[label]) // 0 if it is missing
		return n
	}
	return &Record{
		Release: ReleaseRef(secret.GetNamespace(), labels["name"]), Secret: secret.GetName(), Revision: number("version"), Status: labels["status"],
		Owner: labels[LabelReleaseOwner], Key: labels[LabelReleaseKey], ByHand: number(LabelReleaseRevision) != number("version"),
		Touched: time.Unix(int64(max(number("createdAt"), number("modifiedAt"))), 0),
	}
}

// Unfinished tells whether a status is that of an operation that has begun and not ended.
func Unfinished(status string) bool {
	return strings.HasPrefix(status, "pending-") || status == statusUninstalling
}

// ReleaseSituation is what is known about a release that a Description wants.
type ReleaseSituation struct {
	Owner   string
	Adopt   bool
	Release *Release
	Entry   Entry
	// Last is the newest revision, or nil.
	Last *Record
	// Rival has the Key that it wants as its Digest.
	Rival *Rival
	Now   time.Time
}

// ReleaseStep is what to do about a release that a Description wants.
type ReleaseStep struct {
	// Outcome stands until something is done.
	Outcome Outcome
	// Claim says to label the release as this Subscription's, and Mine that it is so afterwards.
	Claim, Mine bool
	// Follow says that the objects of its last revision are to be kept in place. Otherwise they are left as they are.
	Follow bool
	// Deploy asks for an installation or upgrade, which with Drift undoes somebody's use of Helm.
	Deploy, Drift bool
	// Until is when to decide again.
	Until time.Time
}

// DecideRelease picks the step for a release that a Description wants.
func DecideRelease(s ReleaseSituation) (step ReleaseStep) {
	say := func(state State, reason, format string, args ...any) ReleaseStep {
		step.Outcome = Outcome{Ref: s.Release.Ref, State: state, Reason: reason, Message: fmt.Sprintf(format, args...)}
		return step
	}
	last := s.Last
	deployed := last != nil && last.Status == StatusDeployed
	current := deployed && !last.ByHand && last.Key == s.Release.Key
	switch {
	case s.Rival != nil && s.Rival.Digest != s.Release.Key:
		return say(Failed, ReasonClash, "belongs to Subscription %s, which gives it another chart, other values or other patches; make them agree, or drop it from one", s.Rival.Owner)
	case s.Rival != nil && !current:
		return say(Waiting, ReasonInProgress, "waits for its owner, Subscription %s, to deploy it", s.Rival.Owner)
	case s.Rival != nil:
		step.Follow = true
		return say(Ready, "", "")
	case last == nil || last.Owner != "" || s.Adopt:
	case last.Status != statusUninstalled:
		return say(Failed, ReasonNotOwned, "already exists and is not Atoll's; uninstall it, or set adopt: true on the Subscription to take it over")
	case !s.Release.Spec.Replace:
		return say(Failed, ReasonNotOwned, "was uninstalled, but Helm has kept its history; set replace: true on the HelmChart to use the name again")
	}
	if last != nil && Unfinished(last.Status) && (last.ByHand || last.Status == statusUninstalling) {
		if until := last.Touched.Add(time.Duration(s.Release.Spec.TimeoutSeconds) * time.Second); s.Now.Before(until) {
			step.Until = until
			return say(Waiting, ReasonInProgress, "is %s by another hand, which is given until %s", last.Status, until.UTC().Format(time.RFC3339))
		}
	}
	step.Mine, step.Claim, step.Follow = last != nil, last != nil && last.Owner != OwnerLabel(s.Owner), deployed
	failures := s.Entry.Helm.Failures
	next := time.Unix(s.Entry.Helm.FailedAt, 0).Add(time.Duration(failures*failures) * attemptGap)
	switch {
	case current:
		return say(Ready, "", "")
	case failures >= MaxAttempts:
		return say(Failed, ReasonFailed, "%s; it is tried again after a change, or 'atoll sync'", s.Entry.Failure)
	case s.Now.Before(next):
		step.Until = next
		return say(Failed, ReasonFailed, "%s; attempt %d of %d", s.Entry.Failure, failures, MaxAttempts)
	}
	step.Deploy, step.Drift = true, s.Entry.Holds() && (last == nil || last.ByHand && last.Owner != "")
	return say(Waiting, ReasonInProgress, "is being deployed")
}

// Handed tells, from the outcomes of a release's objects, whether Helm may go on, and what is in the way.
// It goes on in spite of an obstacle, and so fails, unless trying again may cure that.
func Handed(wanted, departing []Outcome) (final bool, obstacle error) {
	for _, outcome := range wanted {
		if outcome.State == Failed {
			obstacle = fmt.Errorf("%s: %s", outcome.Ref, outcome.Message)
			if outcome.Reason != ReasonError && outcome.Reason != ReasonUnknownKind && outcome.Reason != ReasonContested && !outcome.Passing {
				return true, obstacle
			}
		}
	}
	if obstacle == nil && len(wanted) == 0 && len(departing) > 0 {
		obstacle = fmt.Errorf("%s: %s", departing[0].Ref, departing[0].Message)
	}
	return obstacle == nil, obstacle
}

// JoinRelease changes an object of a manifest, in place, into what Helm would send.
func JoinRelease(content map[string]any, ref, release appsapi.ObjectRef) {
	Normalize(content)
	(&unstructured.Unstructured{Object: content}).SetNamespace(ref.Namespace)
	store(content, []string{"metadata", "labels", "app.kubernetes.io/managed-by"}, "Helm")
	store(content, []string{"metadata", "annotations", annotationReleaseName}, release.Name)
	store(content, []string{"metadata", "annotations", annotationReleaseNamespace}, release.Namespace)
}

// releaseOf returns the release that an object says it is part of, or the zero value.
func releaseOf(content map[string]any) appsapi.ObjectRef {
	if name := annotation(content, annotationReleaseName); name != "" {
		return ReleaseRef(annotation(content, annotationReleaseNamespace), name)
	}
	return appsapi.ObjectRef{}
}

// pruneOf returns the value of appsapi.AnnotationPrune, for which Helm's policy stands in an object of a release.
func pruneOf(content map[string]any) string {
	if annotation(content, annotationReleaseName) != "" && strings.EqualFold(strings.TrimSpace(annotation(content, annotationResourcePolicy)), "keep") {
		return "false"
	}
	return annotation(content, appsapi.AnnotationPrune)
}
