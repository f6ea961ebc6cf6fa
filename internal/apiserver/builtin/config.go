package builtin

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

const markedImmutable = "the object is marked immutable; delete it and create it again"

func configMaps() apiserver.Resource {
	return rules[corev1.ConfigMap]{
		validate: validateConfigMap,
		columns: []column[corev1.ConfigMap]{
			number("Data", func(m *corev1.ConfigMap) int { return len(m.Data) + len(m.BinaryData) }),
			age[corev1.ConfigMap](),
		},
	}.of(apiserver.Resource{Plural: "configmaps", Namespaced: true, ShortNames: []string{"cm"}})
}

func validateConfigMap(c *check, m, old *corev1.ConfigMap) {
	if checkKeys(c, path("data"), m.Data)+checkKeys(c, path("binaryData"), m.BinaryData) > corev1.MaxSecretSize {
		c.add(field.TooLong(path(""), "", corev1.MaxSecretSize))
	}
	for _, key := range slices.Sorted(maps.Keys(m.BinaryData)) {
		_, twice := m.Data[key]
		c.invalidIf(twice, path("data").Key(key), key, "binaryData has this key too; keep one of them")
	}
	if old != nil && ptr.Deref(old.Immutable, false) {
		c.frozen(path("immutable"), m.Immutable, old.Immutable, markedImmutable)
		c.frozen(path("data"), m.Data, old.Data, markedImmutable)
		c.frozen(path("binaryData"), m.BinaryData, old.BinaryData, markedImmutable)
	}
}

// checkKeys returns the size of the values.
func checkKeys[V string | []byte](c *check, at *field.Path, data map[string]V) (size int) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		c.format(at.Key(key), key, validation.IsConfigMapKey)
		size += len(data[key])
	}
	return size
}

func secrets() apiserver.Resource {
	return rules[corev1.Secret]{
		defaults: defaultSecret,
		validate: validateSecret,
		fields:   func(s *corev1.Secret) fields.Set { return fields.Set{"type": string(s.Type)} },
		columns: []column[corev1.Secret]{
			text("Type", func(s *corev1.Secret) corev1.SecretType { return s.Type }),
			number("Data", func(s *corev1.Secret) int { return len(s.Data) }),
			age[corev1.Secret](),
		},
	}.of(apiserver.Resource{Plural: "secrets", Namespaced: true})
}

// defaultSecret folds stringData in. Done any later, it would give server-side apply false conflicts.
func defaultSecret(s *corev1.Secret) {
	fill(&s.Type, corev1.SecretTypeOpaque)
	for key, value := range s.StringData {
		if s.Data == nil {
			s.Data = map[string][]byte{}
		}
		s.Data[key] = []byte(value)
	}
	s.StringData = nil
}

// validateSecret never quotes a value.
func validateSecret(c *check, s, old *corev1.Secret) {
	data := path("data")
	if checkKeys(c, data, s.Data) > corev1.MaxSecretSize {
		c.add(field.TooLong(data, "", corev1.MaxSecretSize))
	}
	has := func(key string) bool { _, found := s.Data[key]; return found }
	needs := func(key string) {
		c.requiredIf(!has(key), data.Key(key), "a Secret of type "+string(s.Type)+" needs it")
	}
	needsJSON := func(key string) {
		needs(key)
		c.invalidIf(has(key) && json.Unmarshal(s.Data[key], new(map[string]any)) != nil, data.Key(key), field.OmitValueType{}, "write a JSON object")
	}
	switch s.Type {
	case corev1.SecretTypeServiceAccountToken:
		c.required(path("metadata", "annotations").Key(corev1.ServiceAccountNameKey), s.Annotations[corev1.ServiceAccountNameKey])
	case corev1.SecretTypeDockercfg:
		needsJSON(corev1.DockerConfigKey)
	case corev1.SecretTypeDockerConfigJson:
		needsJSON(corev1.DockerConfigJsonKey)
	case corev1.SecretTypeBasicAuth:
		if !has(corev1.BasicAuthUsernameKey) && !has(corev1.BasicAuthPasswordKey) {
			needs(corev1.BasicAuthUsernameKey)
			needs(corev1.BasicAuthPasswordKey)
		}
	case corev1.SecretTypeSSHAuth:
		needs(corev1.SSHAuthPrivateKey)
	case corev1.SecretTypeTLS:
		needs(corev1.TLSCertKey)
		needs(corev1.TLSPrivateKeyKey)
	}
	if old == nil {
		return
	}
	c.immutable(path("type"), s.Type, old.Type)
	if ptr.Deref(old.Immutable, false) {
		c.frozen(path("immutable"), s.Immutable, old.Immutable, markedImmutable)
		c.frozen(data, s.Data, old.Data, markedImmutable)
	}
}
