package payload

import "testing"

func TestAnArchiveIsWholeOnlyWithEveryPart(t *testing.T) {
	_, parts := PackArchive(make([]byte, 2*maxPart+1))
	for _, absent := range []string{"", parts[0].Name, parts[1].Name, parts[2].Name} {
		if whole := HasWholeArchive(parts[1].Annotations, func(name string) bool { return name != absent }); whole != (absent == "") {
			t.Errorf("without %q it is whole: %t", absent, whole)
		}
	}
	if HasWholeArchive(nil, func(string) bool { return true }) {
		t.Error("a Secret without the annotations is taken for a whole archive")
	}
}
