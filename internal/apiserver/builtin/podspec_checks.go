package builtin

import (
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// ValidatePodSpec returns what makes a pod's defaulted spec invalid in any cluster.
func ValidatePodSpec(spec *corev1.PodSpec) field.ErrorList {
	var c check
	checkPodSpec(&c, path("spec"), spec)
	return c.errs
}

// checkTemplate also takes the names of volumes that the pods' controller adds.
func checkTemplate(c *check, at *field.Path, template *corev1.PodTemplateSpec, addedVolumes ...string) {
	c.labels(at.Child("labels"), template.Labels)
	c.add(apivalidation.ValidateAnnotations(template.Annotations, at.Child("annotations"))...)
	checkPodSpec(c, at.Child("spec"), &template.Spec, addedVolumes...)
}

func checkPodSpec(c *check, at *field.Path, spec *corev1.PodSpec, addedVolumes ...string) {
	volumeNames := checkVolumes(c, at.Child("volumes"), spec.Volumes).Insert(addedVolumes...)
	c.requiredIf(len(spec.Containers) == 0, at.Child("containers"), "a pod needs at least one")
	names := sets.New[string]()
	for i := range spec.Containers {
		checkContainer(c, at.Child("containers").Index(i), &spec.Containers[i], names, volumeNames)
	}
	for i := range spec.InitContainers {
		checkContainer(c, at.Child("initContainers").Index(i), &spec.InitContainers[i], names, volumeNames)
		checkInitContainer(c, at.Child("initContainers").Index(i), &spec.InitContainers[i])
	}
	c.forbiddenIf(len(spec.EphemeralContainers) > 0, at.Child("ephemeralContainers"), "these are only ever added to a pod that runs")
	oneOf(c, at.Child("restartPolicy"), spec.RestartPolicy, corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	oneOf(c, at.Child("dnsPolicy"), spec.DNSPolicy, corev1.DNSClusterFirstWithHostNet, corev1.DNSClusterFirst, corev1.DNSDefault, corev1.DNSNone)
	c.requiredIf(spec.DNSPolicy == corev1.DNSNone && spec.DNSConfig == nil, at.Child("dnsConfig"), "the dnsPolicy None needs it")
	c.optionalFormat(at.Child("serviceAccountName"), spec.ServiceAccountName, validation.IsDNS1123Subdomain)
	c.optionalFormat(at.Child("priorityClassName"), spec.PriorityClassName, validation.IsDNS1123Subdomain)
	c.optionalFormat(at.Child("nodeName"), spec.NodeName, validation.IsDNS1123Subdomain)
	c.optionalFormat(at.Child("hostname"), spec.Hostname, validation.IsDNS1123Label)
	c.optionalFormat(at.Child("subdomain"), spec.Subdomain, validation.IsDNS1123Label)
	deadline := spec.ActiveDeadlineSeconds
	c.invalidIf(deadline != nil && *deadline < 1, at.Child("activeDeadlineSeconds"), deadline, "use 1 or more")
	c.labels(at.Child("nodeSelector"), spec.NodeSelector)
	checkTolerations(c, at.Child("tolerations"), spec.Tolerations)
	checkSpread(c, at.Child("topologySpreadConstraints"), spec.TopologySpreadConstraints)
	if affinity := spec.Affinity; affinity != nil {
		checkNodeAffinity(c, at.Child("affinity", "nodeAffinity"), affinity.NodeAffinity)
		checkPodAffinity(c, at.Child("affinity", "podAffinity"), affinity.PodAffinity)
		checkPodAffinity(c, at.Child("affinity", "podAntiAffinity"), (*corev1.PodAffinity)(affinity.PodAntiAffinity))
	}
}

// checkVolumes returns the names of those that a container may mount.
func checkVolumes(c *check, list *field.Path, volumes []corev1.Volume) sets.Set[string] {
	names, sound := sets.New[string](), sets.New[string]()
	for i, volume := range volumes {
		at, before := list.Index(i), len(c.errs)
		c.requiredFormat(at.Child("name"), volume.Name, validation.IsDNS1123Label)
		c.unique(at.Child("name"), volume.Name, names)
		checkUnion(c, at, volume.VolumeSource)
		switch {
		case volume.ConfigMap != nil:
			c.required(at.Child("configMap", "name"), volume.ConfigMap.Name)
		case volume.Secret != nil:
			c.required(at.Child("secret", "secretName"), volume.Secret.SecretName)
		case volume.PersistentVolumeClaim != nil:
			c.required(at.Child("persistentVolumeClaim", "claimName"), volume.PersistentVolumeClaim.ClaimName)
		case volume.HostPath != nil:
			c.required(at.Child("hostPath", "path"), volume.HostPath.Path)
		}
		if len(c.errs) == before {
			sound.Insert(volume.Name)
		}
	}
	return sound
}

// chosen returns the JSON names of the pointers that are set in a struct.
func chosen(union any) (names []string) {
	for member, value := range reflect.ValueOf(union).Fields() {
		if value.Kind() == reflect.Pointer && !value.IsNil() {
			name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	return names
}

// checkUnion wants exactly one of a struct's pointers set.
func checkUnion(c *check, at *field.Path, union any) {
	names := chosen(union)
	c.requiredIf(len(names) == 0, at, "say which type it is of")
	for i, name := range names {
		c.forbiddenIf(i > 0, at.Child(name), names[0]+" is given too; keep one of them")
	}
}

func checkTolerations(c *check, list *field.Path, tolerations []corev1.Toleration) {
	for i, toleration := range tolerations {
		at := list.Index(i)
		c.optionalFormat(at.Child("key"), toleration.Key, content.IsLabelKey)
		exists := toleration.Operator == corev1.TolerationOpExists
		c.invalidIf(!exists && toleration.Key == "", at.Child("operator"), toleration.Operator, "without a key, use Exists")
		c.invalidIf(exists && toleration.Value != "", at.Child("operator"), toleration.Operator, "it takes no value; remove that, or use Equal")
		c.invalidIf(toleration.TolerationSeconds != nil && toleration.Effect != corev1.TaintEffectNoExecute, at.Child("effect"), toleration.Effect, "tolerationSeconds needs NoExecute")
		if toleration.Operator != "" {
			oneOf(c, at.Child("operator"), toleration.Operator, corev1.TolerationOpEqual, corev1.TolerationOpExists)
		}
		if toleration.Effect != "" {
			checkTaintEffect(c, at.Child("effect"), toleration.Effect)
		}
	}
}

func checkTaintEffect(c *check, at *field.Path, effect corev1.TaintEffect) {
	requiredOneOf(c, at, effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
}

func checkSpread(c *check, list *field.Path, constraints []corev1.TopologySpreadConstraint) {
	for i, constraint := range constraints {
		at := list.Index(i)
		c.invalidIf(constraint.MaxSkew < 1, at.Child("maxSkew"), constraint.MaxSkew, "use 1 or more")
		c.required(at.Child("topologyKey"), constraint.TopologyKey)
		oneOf(c, at.Child("whenUnsatisfiable"), constraint.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)
		c.selector(at.Child("labelSelector"), constraint.LabelSelector)
	}
}

const (
	requiredTerms  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredTerms = "preferredDuringSchedulingIgnoredDuringExecution"
)

func checkNodeAffinity(c *check, at *field.Path, affinity *corev1.NodeAffinity) {
	if affinity == nil {
		return
	}
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		list := at.Child(requiredTerms, "nodeSelectorTerms")
		c.requiredIf(len(required.NodeSelectorTerms) == 0, list, "give at least one")
		for i, term := range required.NodeSelectorTerms {
			checkNodeTerm(c, list.Index(i), term)
		}
	}
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		checkWeight(c, at.Child(preferredTerms).Index(i), term.Weight)
		checkNodeTerm(c, at.Child(preferredTerms).Index(i).Child("preference"), term.Preference)
	}
}

func checkNodeTerm(c *check, term *field.Path, given corev1.NodeSelectorTerm) {
	for i, requirement := range given.MatchExpressions {
		at, values := term.Child("matchExpressions").Index(i), len(requirement.Values)
		c.format(at.Child("key"), requirement.Key, content.IsLabelKey)
		switch requirement.Operator {
		case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
			c.requiredIf(values == 0, at.Child("values"), "this operator takes at least one")
		case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
			c.forbiddenIf(values > 0, at.Child("values"), "this operator takes none")
		case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
			c.requiredIf(values != 1, at.Child("values"), "this operator takes exactly one")
		default:
			c.add(field.Invalid(at.Child("operator"), requirement.Operator, "use In, NotIn, Exists, DoesNotExist, Gt or Lt"))
		}
	}
}

func checkPodAffinity(c *check, at *field.Path, affinity *corev1.PodAffinity) {
	if affinity == nil {
		return
	}
	checkTerm := func(at *field.Path, term corev1.PodAffinityTerm) {
		c.required(at.Child("topologyKey"), term.TopologyKey)
		c.format(at.Child("topologyKey"), term.TopologyKey, content.IsLabelKey)
		c.selector(at.Child("labelSelector"), term.LabelSelector)
		c.selector(at.Child("namespaceSelector"), term.NamespaceSelector)
	}
	for i, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution {
		checkTerm(at.Child(requiredTerms).Index(i), term)
	}
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		checkWeight(c, at.Child(preferredTerms).Index(i), term.Weight)
		checkTerm(at.Child(preferredTerms).Index(i).Child("podAffinityTerm"), term.PodAffinityTerm)
	}
}

func checkWeight(c *check, term *field.Path, weight int32) {
	c.invalidIf(weight < 1 || weight > 100, term.Child("weight"), weight, "use 1 to 100")
}
