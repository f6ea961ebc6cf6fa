package plan

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

func parse(t *testing.T, text string) map[string]any {
	t.Helper()
	value, err := yamljson.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return value.(map[string]any)
}

func TestInventoryFormatOneStaysReadable(t *testing.T) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, err := compressor.Write([]byte(`[{"group":"apps","kind":"Deployment","namespace":"shop","name":"web","version":"v1","uid":"1","digest":"v1","fields":"f","replicas":2}]`))
	if err = errors.Join(err, compressor.Close()); err != nil {
		t.Fatal(err)
	}
	got, err := DecodeInventory(map[string][]byte{"format": []byte("1"), "objects.json.gz": packed.Bytes()})
	want, _ := delivered()
	want.Version = "v1"
	if diff := cmp.Diff(Inventory{web: want}, got); diff != "" || err != nil {
		t.Errorf("error %v (-want +got):\n%s", err, diff)
	}
	if _, err := DecodeInventory(map[string][]byte{"format": []byte("1"), "objects.json.gz": packed.Bytes()[:packed.Len()-1]}); !errors.Is(err, ErrDamaged) {
		t.Errorf("truncated: got %v", err)
	}
}

func TestInventoryLimit(t *testing.T) {
	for size, want := range map[int]error{10_000: nil, 25_000: ErrTooLarge} {
		inventory := Inventory{}
		for i := range size {
			ref := web
			ref.Name = fmt.Sprint("web-", i)
			inventory[ref] = Entry{ObjectRef: ref, UID: types.UID(fleet.Hash(ref.Name)), Digest: fleet.Hash(ref.Name, "d"), Fields: fleet.Hash(ref.Name, "f")}
		}
		if _, err := inventory.Encode(); !errors.Is(err, want) {
			t.Errorf("%d objects: got %v, want %v", size, err, want)
		}
	}
}

// A change to either would make an upgrade apply every object in every member again.
func TestStoredDigestsNeverChange(t *testing.T) {
	object := parse(t, `{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: b, managedFields: [
  {manager: atoll, operation: Apply, fieldsV1: {"f:spec": {"f:containers": {'k:{"name":"web"}': {".": {}, "f:image": {}}}}}}]}}`)
	if got, want := Fingerprint(&unstructured.Unstructured{Object: object}, nil, nil),
		fleet.Hash(`.spec.containers[name="web"]`, `.spec.containers[name="web"].image`); got != want {
		t.Errorf("fingerprint %s, want %s", got, want)
	}
	Normalize(object)
	index, err := NewIndex([]map[string]any{object}, nil)
	if want := fleet.Hash(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}`); err != nil || index.Objects[0].Digest != want {
		t.Errorf("index %+v, error %v; want digest %s", index, err, want)
	}
}

func TestPreserve(t *testing.T) {
	const owns = `metadata: {managedFields: [{manager: atoll, operation: Apply, fieldsV1: {"f:spec": {"f:ours": {}}}}]}, `
	for name, test := range map[string]struct{ body, live, pointer, want string }{
		"changed":                {`{spec: {a: 1, b: 1}}`, `spec: {a: 2, b: 2}`, "/spec/a", `{spec: {a: 2, b: 1}}`},
		"removed":                {`{spec: {a: 1, b: 1}}`, `spec: {}`, "/spec/a", `{spec: {b: 1}}`},
		"no longer in template":  {`{}`, `spec: {ours: 2}`, "/spec/ours", `{spec: {ours: 2}}`},
		"never ours":             {`{}`, `spec: {theirs: 2}`, "/spec/theirs", `{}`},
		"escaped key":            {`{a/b: 1}`, `a/b: 2`, "/a~1b", `{a/b: 2}`},
		"item that has moved":    {`{l: [{name: a, v: 1}]}`, `l: [{name: b, v: 2}, {name: a, v: 3}]`, "/l/0/v", `{l: [{name: a, v: 3}]}`},
		"item that was removed":  {`{l: [1, 2]}`, `l: [1]`, "/l/1", `{l: [1]}`},
		"malformed is no change": {`{a: 1}`, `a: 2`, "/a~", `{a: 1}`},
	} {
		body := &unstructured.Unstructured{Object: parse(t, test.body)}
		Preserve(body, &unstructured.Unstructured{Object: parse(t, "{"+owns+test.live+"}")}, []string{test.pointer})
		if diff := cmp.Diff(parse(t, test.want), body.Object); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestImmutableFields(t *testing.T) {
	invalid := func(path string) *field.Error { return field.Invalid(field.NewPath(path), "", "field is immutable") }
	custom := appsapi.ObjectRef{Group: "example.com", Kind: "Widget"}
	for name, test := range map[string]struct {
		ref    appsapi.ObjectRef
		causes field.ErrorList
		want   []string
	}{
		"known field":              {web, field.ErrorList{invalid("spec.selector")}, []string{"spec.selector"}},
		"only the message says so": {web, field.ErrorList{invalid("spec.replicas")}, nil},
		"a similar name":           {web, field.ErrorList{invalid("spec.selectors")}, nil},
		"with another fault":       {web, field.ErrorList{invalid("spec.selector"), invalid("spec.template")}, nil},
		"missing, not changed":     {web, field.ErrorList{field.Required(field.NewPath("spec.selector"), "")}, nil},
		"no causes":                {custom, nil, nil},
		"custom rule":              {custom, field.ErrorList{invalid("spec.colour")}, []string{"spec.colour"}},
		"custom metadata":          {custom, field.ErrorList{invalid("metadata.finalizers")}, nil},
	} {
		if diff := cmp.Diff(test.want, ImmutableFields(test.ref, apierrors.NewInvalid(KindOf(test.ref), "a", test.causes))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestStatus(t *testing.T) {
	waiting, broken := Outcome{Ref: web, State: Waiting, Message: "slow"}, Outcome{Ref: volume, State: Failed, Message: "refused"}
	removal := appsapi.DescriptionSpec{Remove: true}
	for name, test := range map[string]struct {
		spec   appsapi.DescriptionSpec
		report Report
		want   string
	}{
		"ready":           {report: Report{Wanted: []Outcome{{Ref: web}}}, want: "True Ready: all objects are applied and healthy"},
		"worst first":     {report: Report{Wanted: []Outcome{waiting, broken}}, want: "False DeliveryFailed: PersistentVolumeClaim shop/data: refused (and 1 more)"},
		"still pruning":   {report: Report{Departing: []Outcome{waiting}}, want: "False Progressing: Deployment shop/web: slow"},
		"removal stopped": {removal, Report{Err: errors.New("no answer")}, "False Removing: no answer"},
		"removed":         {removal, Report{Kept: []appsapi.ObjectRef{volume}}, "False Removed: removed; kept PersistentVolumeClaim shop/data"},
	} {
		d := &appsapi.Description{Spec: test.spec}
		status := Status(d, appsapi.DescriptionStatus{}, test.report, deleted)
		if ready := status.Conditions[0]; fmt.Sprintf("%s %s: %s", ready.Status, ready.Reason, ready.Message) != test.want {
			t.Errorf("%s: got %+v, want %s", name, ready, test.want)
		}
		if diff := cmp.Diff(status, Status(d, status, test.report, deleted.Add(time.Hour))); diff != "" {
			t.Errorf("%s: the same report changed the status:\n%s", name, diff)
		}
	}
}

func TestStatusIsBounded(t *testing.T) {
	var report Report
	for range 500 {
		report.Wanted = append(report.Wanted, Outcome{Ref: web, State: Failed, Message: strings.Repeat("long", 10_000)})
		report.Kept = append(report.Kept, volume)
	}
	status := Status(&appsapi.Description{}, appsapi.DescriptionStatus{}, report, deleted)
	if size := len(fmt.Sprint(status)); size > 32<<10 || status.Objects != 500 || status.KeptObjects != 500 {
		t.Errorf("%d bytes for %d objects and %d kept", size, status.Objects, status.KeptObjects)
	}
}
