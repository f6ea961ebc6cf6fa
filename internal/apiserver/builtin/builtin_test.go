package builtin_test

import (
	"math/rand"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/equality"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
)

// A watch sends bookmarks as empty objects, which were never defaulted.
func TestEmptyObjectsHaveRows(t *testing.T) {
	for _, r := range builtin.Member() {
		if cells := r.Cells(r.Object); len(cells) != len(r.Columns) {
			t.Errorf("%s: %d cells in %d columns", r.Plural, len(cells), len(r.Columns))
		}
	}
}

// Objects are defaulted each time they are read, and checks rely on what defaulting fills in.
func TestAnyObjectIsDefaultedOnceAndForAllAndCanBeChecked(t *testing.T) {
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), scheme.Codecs).NilChance(0.4).NumElements(1, 2)
	for _, r := range builtin.Member() {
		var old runtime.Object
		for range 30 {
			obj := r.Object.DeepCopyObject()
			filler.Fill(obj)
			if r.Default != nil {
				r.Default(obj)
				again := obj.DeepCopyObject()
				if r.Default(again); !equality.Semantic.DeepEqual(obj, again) {
					t.Fatalf("%s changed when defaulted again: %s", r.Plural, cmp.Diff(obj, again))
				}
			}
			if r.Validate != nil {
				r.Validate(obj, nil)
				r.Validate(obj, old)
			}
			r.Cells(obj)
			old = obj
		}
	}
}
