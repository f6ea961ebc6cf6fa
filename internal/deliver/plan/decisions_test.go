package plan

import (
	"testing"
	"time"

	"k8s.io/utils/ptr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

var (
	web     = appsapi.ObjectRef{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	volume  = appsapi.ObjectRef{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "data"}
	deleted = time.Unix(1e9, 0)
)

func delivered() (Entry, *Live) {
	return Entry{ObjectRef: web, UID: "1", Digest: "v1", Fields: "f", Replicas: ptr.To[int64](2)},
		&Live{UID: "1", Owner: "me", Labelled: true, Fields: "f", Replicas: ptr.To[int64](2)}
}

func TestDecide(t *testing.T) {
	stranger := func(s *Situation) { s.Live.UID, s.Live.Owner = "2", "" }
	rival := func(s *Situation, wants, applied string) {
		s.Live.Owner, s.Rival = "other", &Rival{Digest: wants, Entry: Entry{UID: "1", Digest: applied}}
	}
	for name, test := range map[string]struct {
		change func(*Situation)
		want   Action
	}{
		"as applied":              {func(*Situation) {}, Settled},
		"new":                     {func(s *Situation) { s.Live, s.Entry = nil, Entry{} }, Create},
		"new rendering":           {func(s *Situation) { s.Object.Digest = "v2" }, Update},
		"newly ignored field":     {func(s *Situation) { s.Object.Ignored = []string{"/spec"} }, Update},
		"write in doubt":          {func(s *Situation) { s.Entry.Pending = true }, Update},
		"restored from a backup":  {func(s *Situation) { s.Live.UID = "2" }, Update},
		"field taken":             {func(s *Situation) { s.Live.Fields = "g" }, Repair},
		"marks stripped":          {func(s *Situation) { s.Live.Owner = "" }, Repair},
		"deleted":                 {func(s *Situation) { s.Live = nil }, Repair},
		"scaled by hand":          {func(s *Situation) { *s.Live.Replicas = 5 }, Repair},
		"autoscaled":              {func(s *Situation) { *s.Live.Replicas, s.Autoscaled = 5, true }, Settled},
		"replicas not set":        {func(s *Situation) { s.Entry.Replicas = nil }, Settled},
		"terminating":             {func(s *Situation) { s.Live.Deleted = deleted }, AwaitDeletion},
		"Job expired":             {func(s *Situation) { s.Live, s.Entry.Expires = nil, true }, Expired},
		"Job expiring":            {func(s *Situation) { s.Live.Deleted, s.Entry.Expires = deleted, true }, Expired},
		"Job expired and changed": {func(s *Situation) { s.Live, s.Entry.Expires, s.Object.Digest = nil, true, "v2" }, Create},
		"stranger's":              {stranger, Refuse},
		"adopted":                 {func(s *Situation) { stranger(s); s.Adopt = true }, Update},
		"stranger's Namespace": {func(s *Situation) {
			stranger(s)
			s.Adopt, s.Entry.ObjectRef = true, appsapi.ObjectRef{Kind: "Namespace"}
		}, Use},
		"abandoned by its owner": {func(s *Situation) { s.Live.Owner, s.Entry = "other", Entry{} }, Update},
		"shared":                 {func(s *Situation) { rival(s, "v1", "v1") }, Share},
		"owner is behind":        {func(s *Situation) { rival(s, "v1", "v0") }, AwaitOwner},
		"clash, despite adopt":   {func(s *Situation) { rival(s, "v0", "v0"); s.Adopt = true }, Clash},
		"clash over a gone one":  {func(s *Situation) { rival(s, "v0", "v0"); s.Live = nil }, Clash},
	} {
		t.Run(name, func(t *testing.T) {
			s := Situation{Owner: "me", Object: &Object{Digest: "v1"}}
			s.Entry, s.Live = delivered()
			test.change(&s)
			if got := Decide(s); got != test.want {
				t.Errorf("got action %d, want %d", got, test.want)
			}
		})
	}
}

func TestHolder(t *testing.T) {
	holds, shares := Entry{UID: "1"}, Entry{UID: "1", Shared: true}
	for name, test := range map[string]struct {
		mine, theirs Entry
		live         *Live
		want         string
	}{
		"annotation beats inventories": {holds, shares, &Live{UID: "1", Owner: "other"}, "other"},
		"annotated as mine":            {shares, holds, &Live{UID: "1", Owner: "me"}, ""},
		"annotation stripped":          {shares, holds, &Live{UID: "1"}, "other"},
		"object deleted":               {shares, holds, nil, "other"},
		"replaced by a stranger":       {shares, holds, &Live{UID: "2"}, ""},
		"never both waiting":           {holds, holds, nil, ""},
	} {
		if got := Holder("me", test.mine, test.live, map[string]Entry{"other": test.theirs}); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestDecideFate(t *testing.T) {
	consenting := func(kind, group, name string) func(*Departure) {
		return func(d *Departure) {
			d.Entry.ObjectRef, d.Entry.Prune = appsapi.ObjectRef{Group: group, Kind: kind, Name: name}, "true"
		}
	}
	for name, test := range map[string]struct {
		change func(*Departure)
		want   Fate
	}{
		"ordinary":                  {func(*Departure) {}, Delete},
		"gone":                      {func(d *Departure) { d.Live = nil }, Forget},
		"marks stripped":            {func(d *Departure) { d.Live.Owner = "" }, Delete},
		"replaced by a marked copy": {func(d *Departure) { d.Live.UID = "2" }, Forget},
		"made just before a crash":  {func(d *Departure) { d.Live.UID, d.Entry.Pending = "2", true }, Delete},
		"stranger's, after a crash": {func(d *Departure) { d.Live.Owner, d.Entry.UID, d.Entry.Pending = "", "", true }, Forget},
		"another's":                 {func(d *Departure) { d.Live.Owner = "other" }, Forget},
		"another's, marks stripped": {func(d *Departure) { d.Live.Owner, d.Entry.Shared = "", true }, Forget},
		"wanted by another":         {func(d *Departure) { d.Wanted, d.Preserve = true, true }, HandOver},
		"terminating":               {func(d *Departure) { d.Live.Deleted = deleted }, AwaitFinalizers},
		"preserved":                 {func(d *Departure) { d.Preserve, d.Entry.Prune = true, "true" }, Keep},
		"kept before":               {func(d *Departure) { d.Entry.Kept = true }, Keep},
		"template says no":          {func(d *Departure) { d.Entry.Prune, d.Live.Prune = "false", "true" }, Keep},
		"object says no":            {func(d *Departure) { d.Entry.Prune, d.Live.Prune = "true", "false" }, Keep},
		"misspelt":                  {func(d *Departure) { d.Live.Prune = "False" }, Keep},
		"claim":                     {func(d *Departure) { d.Entry.ObjectRef = volume }, Keep},
		"claim, with consent":       {func(d *Departure) { d.Entry.ObjectRef, d.Entry.Prune = volume, "true" }, Delete},
		"Namespace, with consent":   {consenting("Namespace", "", "shop"), Delete},
		"occupied Namespace":        {func(d *Departure) { consenting("Namespace", "", "shop")(d); d.Occupied = true }, Keep},
		"inventories' Namespace":    {consenting("Namespace", "", SystemNamespace), Keep},
		"templates' Namespace":      {consenting("Namespace", "", appsapi.TemplateNamespace), Keep},
		"Atoll's own CRD":           {consenting(CRDKind.Kind, CRDKind.Group, "manifests.apps.clusternet.io"), Keep},
	} {
		t.Run(name, func(t *testing.T) {
			d := Departure{Owner: "me"}
			d.Entry, d.Live = delivered()
			test.change(&d)
			if got := DecideFate(d); got != test.want {
				t.Errorf("got fate %d, want %d", got, test.want)
			}
		})
	}
}

func TestHeir(t *testing.T) {
	wants, err := NewIndex([]map[string]any{parse(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}}`)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	lists := Inventory{web: {}}
	claim := func(name string, index *Index, inventory Inventory, spec appsapi.DescriptionSpec) Claim {
		spec.Subscription.Name = name
		return Claim{Spec: &spec, Index: index, Inventory: inventory}
	}
	var active appsapi.DescriptionSpec
	suspended := appsapi.DescriptionSpec{DeliveryPolicy: appsapi.DeliveryPolicy{Suspend: true}}
	for name, test := range map[string]struct {
		others []Claim
		heir   string
		ready  bool
	}{
		"nobody":             {[]Claim{claim("a", &Index{}, lists, active)}, "", false},
		"first by name":      {[]Claim{claim("b", wants, lists, active), claim("a", wants, lists, active)}, "/a", true},
		"not listed yet":     {[]Claim{claim("a", wants, nil, active)}, "/a", false},
		"active comes first": {[]Claim{claim("a", wants, lists, suspended), claim("b", wants, lists, active)}, "/b", true},
		"suspended":          {[]Claim{claim("a", wants, nil, suspended)}, "/a", true},
		"unreadable payload": {[]Claim{claim("a", nil, lists, active)}, "/a", true},
		"being removed":      {[]Claim{claim("a", nil, lists, appsapi.DescriptionSpec{Remove: true})}, "", false},
		"retaining":          {[]Claim{claim("a", nil, lists, appsapi.DescriptionSpec{Remove: true, Retain: []appsapi.ObjectRef{web}})}, "/a", true},
	} {
		if heir, ready := Heir(web, test.others); heir != test.heir || ready != test.ready {
			t.Errorf("%s: got %q, %v; want %q, %v", name, heir, ready, test.heir, test.ready)
		}
	}
}
