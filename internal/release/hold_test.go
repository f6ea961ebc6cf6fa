package release

import (
	"reflect"
	"testing"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func TestTheStoredFormatOfHolds(t *testing.T) {
	const stored = `{"all":{"revision":2,"orEarlier":true,"since":"2027-01-15T08:00:00Z"},"clusters":{"east":{"revision":3,"change":7},"west":null}}`
	holds := Holds{
		All:      &Hold{Revision: 2, OrEarlier: true, Since: time.Date(2027, 1, 15, 8, 0, 0, 0, time.UTC)},
		Clusters: map[string]*Hold{"east": {Revision: 3, Change: 7}, "west": nil},
	}
	sub := subscription("app")
	if err := holds.Write(sub); err != nil || sub.Annotations[appsapi.AnnotationHold] != stored {
		t.Errorf("got  %s, %v\nwant %s", sub.Annotations[appsapi.AnnotationHold], err, stored)
	}
	if got, err := ReadHolds(sub); err != nil || !reflect.DeepEqual(got, holds) {
		t.Errorf("read %+v, %v", got, err)
	}
}
