package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/kindname"
	"github.com/atoll-fleet/atoll/internal/render"
)

type objectView struct {
	Revision int64        `json:"revision"`
	Objects  []objectHead `json:"objects"`
	// Shown is nil if the Subscription gives the cluster no object.
	Shown   *shownObject   `json:"shown"`
	Drift   *appsapi.Drift `json:"drift"`
	Notices []string       `json:"notices"`
}

type objectHead struct {
	appsapi.ObjectRef
	ID string `json:"id"`
	// Chart names the HelmChart that made it.
	Chart      string `json:"chart"`
	Overridden int    `json:"overridden"`
	// Problem says why it is not ready.
	Problem string `json:"problem"`
}

type shownObject struct {
	objectHead
	listing
	Masked  bool          `json:"masked"`
	Skipped []render.Skip `json:"skipped"`
	Notices []string      `json:"notices"`
	Command command       `json:"command"`
}

// idOf names an object in a URL.
func idOf(ref appsapi.ObjectRef) string {
	if ref.Namespace == "" {
		return kindname.Qualified(ref.Group, ref.Kind) + "/" + ref.Name
	}
	return kindname.Qualified(ref.Group, ref.Kind) + "/" + ref.Namespace + "/" + ref.Name
}

func (a *api) object(ctx context.Context, query url.Values) (any, error) {
	s, err := a.subjectOf(ctx, query)
	if err != nil {
		return nil, err
	} else if s.cluster == "" {
		return nil, refuse(http.StatusBadRequest, "name a cluster")
	}
	delivery, err := ask(ctx, a, s, "object", a.Source.Explain)
	if err != nil {
		return nil, err
	}
	view := &objectView{Revision: delivery.Revision, Objects: []objectHead{}, Drift: delivery.Report.LastDrift, Notices: slices.Clip(delivery.Notices)}
	for i := range delivery.Objects {
		view.Objects = append(view.Objects, delivery.headOf(&delivery.Objects[i]))
	}
	if len(view.Objects) == 0 {
		return view, nil
	}
	asked := query.Get("object")
	i := slices.IndexFunc(view.Objects, func(head objectHead) bool { return head.ID == asked })
	if i < 0 {
		if i = mostTelling(view.Objects); asked != "" {
			view.Notices = append(view.Notices, fmt.Sprintf("The cluster has no %s from this Subscription, so another object is shown.", asked))
		}
	}
	object := &delivery.Objects[i]
	m := newMasker(object, delivery.Objects)
	view.Shown = &shownObject{objectHead: view.Objects[i], Skipped: object.Skipped, Notices: object.Notices, Command: a.flags.forObject(object.Ref, s.cluster)}
	view.Shown.listing, err = annotate(object, m)
	view.Shown.Masked = m.used
	return view, err
}

func (d *Delivery) headOf(object *Object) objectHead {
	head := objectHead{ObjectRef: object.Ref, ID: idOf(object.Ref), Overridden: len(object.Fields)}
	if object.Chart != nil && *object.Chart != object.Ref {
		head.Chart = object.Chart.Name
	}
	for _, status := range d.Report.Unready {
		if status.ObjectRef == object.Ref {
			head.Problem = status.Reason + ": " + status.Message
		}
	}
	return head
}

// mostTelling picks an object that is not ready, or else the one that overrides changed most.
func mostTelling(heads []objectHead) (best int) {
	for i, head := range heads {
		if head.Problem != "" {
			return i
		}
		if head.Overridden > heads[best].Overridden {
			best = i
		}
	}
	return best
}
