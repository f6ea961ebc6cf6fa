package builtin

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// check collects what is wrong with an object. Clients act on an error's field and type,
// so those are the ones that Kubernetes gives, odd as some are.
type check struct{ errs field.ErrorList }

func path(name string, more ...string) *field.Path { return field.NewPath(name, more...) }

func (c *check) add(errs ...*field.Error) { c.errs = append(c.errs, errs...) }

func (c *check) invalidIf(wrong bool, at *field.Path, value any, advice string) {
	if wrong {
		c.add(field.Invalid(at, value, advice))
	}
}

func (c *check) forbiddenIf(wrong bool, at *field.Path, advice string) {
	if wrong {
		c.add(field.Forbidden(at, advice))
	}
}

func (c *check) requiredIf(missing bool, at *field.Path, advice string) {
	if missing {
		c.add(field.Required(at, advice))
	}
}

func (c *check) required(at *field.Path, value string) { c.requiredIf(value == "", at, "") }

// format checks a value with one of apimachinery's tests.
func (c *check) format(at *field.Path, value string, test func(string) []string) {
	for _, problem := range test(value) {
		c.add(field.Invalid(at, value, problem))
	}
}

func (c *check) optionalFormat(at *field.Path, value string, test func(string) []string) {
	if value != "" {
		c.format(at, value, test)
	}
}

func (c *check) requiredFormat(at *field.Path, value string, test func(string) []string) {
	c.required(at, value)
	c.optionalFormat(at, value, test)
}

// unique adds a name to those seen. Empty names are left to other checks.
func (c *check) unique(at *field.Path, name string, seen sets.Set[string]) {
	if name != "" && seen.Has(name) {
		c.add(field.Duplicate(at, name))
	}
	seen.Insert(name)
}

func (c *check) immutable(at *field.Path, value, old any) {
	c.add(apivalidation.ValidateImmutableField(value, old, at)...)
}

// frozen is immutable for the fields that Kubernetes reports as forbidden. It does not quote the value.
func (c *check) frozen(at *field.Path, value, old any, advice string) {
	c.forbiddenIf(!equality.Semantic.DeepEqual(value, old), at, advice)
}

func (c *check) labels(at *field.Path, labels map[string]string) {
	c.add(metavalidation.ValidateLabels(labels, at)...)
}

func (c *check) selector(at *field.Path, selector *metav1.LabelSelector) {
	c.add(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, at)...)
}

func (c *check) port(at *field.Path, number int32) {
	for _, problem := range validation.IsValidPortNum(int(number)) {
		c.add(field.Invalid(at, number, problem))
	}
}

func (c *check) portOrName(at *field.Path, port intstr.IntOrString) {
	if port.Type == intstr.String {
		c.format(at, port.StrVal, validation.IsValidPortName)
	} else {
		c.port(at, port.IntVal)
	}
}

// countOrPercent returns the number, of pods or of hundredths. Absent, it is 0.
func (c *check) countOrPercent(at *field.Path, amount *intstr.IntOrString) int {
	if amount == nil {
		return 0
	}
	number, err := intstr.GetScaledValueFromIntOrPercent(amount, 100, true)
	c.invalidIf(err != nil || number < 0, at, amount, `write a number that is not negative, or a percentage such as "25%"`)
	return number
}

// share is a countOrPercent that cannot be more than all.
func (c *check) share(at *field.Path, amount *intstr.IntOrString) int {
	number := c.countOrPercent(at, amount)
	c.invalidIf(number > 100 && amount.Type == intstr.String, at, amount, "use at most 100%")
	return number
}

func notNegative[N int32 | int64](c *check, at *field.Path, number *N) {
	if number != nil {
		c.add(apivalidation.ValidateNonnegativeField(int64(*number), at)...)
	}
}

func oneOf[S ~string](c *check, at *field.Path, value S, allowed ...S) {
	if !slices.Contains(allowed, value) {
		c.add(field.NotSupported(at, value, allowed))
	}
}

func requiredOneOf[S ~string](c *check, at *field.Path, value S, allowed ...S) {
	if c.required(at, string(value)); value != "" {
		oneOf(c, at, value, allowed...)
	}
}

// nameIsPathSegment allows names such as "system:view".
func nameIsPathSegment(name string, prefix bool) []string {
	if prefix {
		return content.IsPathSegmentPrefix(name)
	}
	return content.IsPathSegmentName(name)
}
