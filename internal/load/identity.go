package load

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/spelling"
)

// checkIdentity tells whether the entry has an apiVersion, a kind and a name.
func (e *entry) checkIdentity() bool {
	hasKey := func(key string) bool { return spelling.Nearest(key, sortedKeys(e.content)) != "" }
	if e.content["kind"] == nil && e.content["apiVersion"] == nil && !hasKey("kind") && !hasKey("apiVersion") {
		e.garbled = true
		e.fail(nil, "this has no apiVersion and no kind, so it is not a Kubernetes object; add them, or move it out of the input")
		return false
	}
	e.name = strings.TrimSpace(fmt.Sprintf("%.100s %.253s", stringAt(e.content, "kind"), stringAt(e.content, "metadata", "name")))
	e.requireString("apiVersion")
	e.requireString("kind")
	switch metadata := mapAt(e.content, "metadata"); {
	case metadata["name"] == nil && metadata["generateName"] != nil:
		e.fail(at("metadata", "generateName"), "metadata.generateName cannot be used, since an object is kept up to date by its name; give it metadata.name")
	case metadata == nil && e.content["metadata"] != nil:
		e.fail(at("metadata"), "metadata must be a map that holds the name")
	case metadata == nil && nearKey(e.content, "metadata") != "":
		e.requireString("metadata")
	default:
		e.requireString("metadata", "name")
	}
	e.garbled = e.garbled || e.failures > 0
	return e.failures == 0
}

func (e *entry) requireString(field ...string) {
	above, key := field[:len(field)-1], field[len(field)-1]
	parent := mapAt(e.content, above...)
	switch value := parent[key].(type) {
	case string:
		if value == "" {
			e.fail(field, "%s is empty; fill it in", e.fieldName(field))
		}
	case nil:
		if near := spelling.Nearest(key, sortedKeys(parent)); near != "" && near != key {
			e.fail(slices.Concat(above, at(near)), "%q is not a field; did you mean %q?", near, key)
		} else {
			e.fail(field, "%s is missing; add it, or check its indentation", e.fieldName(field))
		}
	default:
		e.fail(field, "%s must be a string; put it in quotes", e.fieldName(field))
	}
}

// nearKey returns a remark on the key that was probably meant to be want, if there is one.
func nearKey(entries map[string]any, want string) string {
	if near := spelling.Nearest(want, sortedKeys(entries)); near != "" && near != want {
		return fmt.Sprintf("; is %q a misspelling of it?", near)
	}
	return ""
}

var (
	ownVersions = map[string]string{
		appsapi.GroupVersion.Group:     appsapi.GroupVersion.String(),
		clustersapi.GroupVersion.Group: clustersapi.GroupVersion.String(),
	}
	// refusedKinds have no place in a hub's input. Each has its remedy.
	refusedKinds = map[string]string{
		appsapi.KindRevision:         "the hub writes Revisions itself; remove it, and give the Subscription and its templates",
		appsapi.KindPlacement:        "the hub writes Placements itself; remove it, and give the Subscription and its templates",
		appsapi.KindDescription:      "the hub writes Descriptions itself; remove it, and give the Subscription and its templates",
		"Base":                       "Atoll has no Bases, which Clusternet derives from Subscriptions; remove it, and give the Subscription",
		"FeedInventory":              "Atoll has no FeedInventories, which Clusternet derives from Subscriptions; remove it, and give the Subscription",
		"HelmRelease":                "Atoll has no HelmReleases, which Clusternet derives from HelmCharts; remove it, and give the HelmChart",
		"ClusterRegistrationRequest": "agents write ClusterRegistrationRequests themselves; remove it, and add the cluster with 'atoll join' or 'atoll token create'",
		"FitQuery":                   "the hub writes FitQueries itself; remove it, and give the Subscription and its templates",
	}
	versionSyntax = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)
	kindSyntax    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)
)

// checkKind catches the mistyped apiVersion or kind that would otherwise pass for a custom kind.
func (e *entry) checkKind(ref appsapi.ObjectRef, asTemplate bool) bool {
	apiVersion := stringAt(e.content, "apiVersion")
	version := apiVersion[strings.LastIndex(apiVersion, "/")+1:]
	for group, right := range ownVersions {
		if kinds.IsAtoll(group, ref.Kind) && apiVersion != right && (ownVersions[ref.Group] != "" || spelling.Nearest(ref.Group, at(group)) != "") {
			e.fail(at("apiVersion"), "apiVersion %q has no %s; write %s", apiVersion, ref.Kind, right)
			return false
		}
	}
	_, typed := kinds.GoType(apiVersion, ref.Kind)
	_, known := kinds.Namespaced(ref.Group, ref.Kind)
	switch remedy, refused := refusedKinds[ref.Kind]; {
	case typed:
	case ownVersions[ref.Group] != "" && refused:
		if !asTemplate {
			e.fail(at("kind"), "%s", remedy)
		}
	case ownVersions[ref.Group] != "":
		if own := kinds.AtollKinds(ref.Group); !known {
			e.fail(at("kind"), "%s has no such kind; %s", ref.Group, spelling.Advice(ref.Kind, own, "it has "+strings.Join(own, ", ")))
		}
	case !kindSyntax.MatchString(ref.Kind):
		e.fail(at("kind"), "kind %q must be one word of letters and digits", ref.Kind)
	case known && versionSyntax.MatchString(version):
		// A version may be newer or older than any that this release knows.
	case known:
		e.fail(at("apiVersion"), "apiVersion %q is not a version of this kind%s", apiVersion, versionAdvice(ref.Kind))
	case len(validation.IsDNS1123Label(version)) > 0 || ref.Group != "" && len(validation.IsDNS1123Subdomain(ref.Group)) > 0:
		e.fail(at("apiVersion"), "apiVersion %q must be VERSION or GROUP/VERSION, in lower case%s", apiVersion, versionAdvice(ref.Kind))
	default:
		e.checkUnknownKind(ref, apiVersion)
	}
	return e.failures == 0
}

func (e *entry) checkUnknownKind(ref appsapi.ObjectRef, apiVersion string) {
	inGroup := kinds.InGroup(ref.Group)
	// The group of a custom kind always has a dot.
	if len(inGroup) == 0 && strings.Contains(ref.Group, ".") {
		return
	}
	if advice := versionAdvice(ref.Kind); advice != "" {
		e.fail(at("apiVersion"), "apiVersion %q has no %s%s", apiVersion, ref.Kind, advice)
	} else if near := spelling.Nearest(ref.Kind, inGroup); near != "" {
		e.fail(at("kind"), "%s has no kind %q; did you mean %q?", apiVersion, ref.Kind, near)
	} else {
		e.warn(at("kind"), "%s has no such kind that this release knows; check that the members serve it", apiVersion)
	}
}

func versionAdvice(kind string) string {
	versions := kinds.APIVersions(kind)
	if stable := slices.DeleteFunc(slices.Clone(versions), func(v string) bool { return strings.Contains(v, "alpha") || strings.Contains(v, "beta") }); len(stable) > 0 {
		versions = stable
	}
	if len(versions) == 0 {
		return ""
	}
	return "; write " + orList(versions)
}

const (
	labelNameRule     = "must be at most 63 lower-case letters, digits and hyphens, and start and end with a letter or digit"
	subdomainNameRule = "must be at most 253 lower-case letters, digits, hyphens and dots, and start and end with a letter or digit"
)

// checkNames is strict only where the rule is sure: kinds of other groups, such as roles, allow more.
func (e *entry) checkNames(ref appsapi.ObjectRef) {
	var rule string
	switch {
	case ref.Group == "" && (ref.Kind == "Namespace" || ref.Kind == "Service"):
		if len(validation.IsDNS1123Label(ref.Name)) > 0 {
			rule = labelNameRule
		}
	case ref.Group == "" && ref.Kind != "Event", ref.Group == "apps", ref.Group == "batch", kinds.IsAtoll(ref.Group, ref.Kind):
		if len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
			rule = subdomainNameRule
		}
	case ref.Name == "." || ref.Name == ".." || strings.ContainsAny(ref.Name, "/%") || strings.ContainsFunc(ref.Name, unicode.IsControl):
		rule = "may not be . or .., nor hold /, % or a control character"
	}
	if rule != "" {
		e.fail(at("metadata", "name"), "metadata.name %s", rule)
	} else if ref.Namespace != "" && len(validation.IsDNS1123Label(ref.Namespace)) > 0 {
		e.fail(at("metadata", "namespace"), "metadata.namespace %q %s", ref.Namespace, labelNameRule)
	}
}

func (e *entry) checkLabels(report func(field []string, format string, args ...any)) {
	const keyRule = "a key is an optional DNS name and /, then at most 63 letters, digits, -, _ and ., starting and ending with a letter or digit"
	labels := mapAt(e.content, "metadata", "labels")
	for _, key := range sortedKeys(labels) {
		field := at("metadata", "labels", key)
		if len(validation.IsQualifiedName(key)) > 0 {
			report(field, "%s is not a valid label: %s", e.fieldName(field), keyRule)
		} else if len(validation.IsValidLabelValue(stringAt(labels, key))) > 0 {
			report(field, "%s must be at most 63 letters, digits, -, _ and ., and start and end with a letter or digit", e.fieldName(field))
		}
	}
	for _, key := range sortedKeys(mapAt(e.content, "metadata", "annotations")) {
		if field := at("metadata", "annotations", key); len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			report(field, "%s is not a valid annotation: %s", e.fieldName(field), keyRule)
		}
	}
}
