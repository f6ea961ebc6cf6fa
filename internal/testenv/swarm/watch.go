package swarm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-fleet/atoll/internal/wake"
)

// watch is the body of a watch's response. Its member's lock guards unread.
type watch struct {
	member   *Member
	of       address
	selector labels.Selector
	unread   bytes.Buffer
	arrived  wake.Signal
	ctx      context.Context
	stop     context.CancelFunc
}

func (w *watch) covers(at address, object stored) bool {
	return at.apiVersion == w.of.apiVersion && at.resource == w.of.resource && (w.of.namespace == "" || at.namespace == w.of.namespace) && w.selector.Matches(object.labels)
}

func (w *watch) send(event string, object stored) {
	fmt.Fprintf(&w.unread, `{"type":%q,"object":%s}`, event, object.text)
	w.arrived.Raise()
}

func (w *watch) Read(into []byte) (int, error) {
	for {
		w.member.mu.Lock()
		n, _ := w.unread.Read(into) // an empty buffer is no end
		w.member.mu.Unlock()
		if n > 0 {
			return n, nil
		}
		select {
		case <-w.arrived:
		case <-w.ctx.Done():
			return 0, io.EOF
		}
	}
}

func (w *watch) Close() error {
	w.stop()
	w.member.mu.Lock()
	defer w.member.mu.Unlock()
	delete(w.member.watches, w)
	return nil
}

func (m *Member) announce(event string, at address, object stored) {
	for w := range m.watches {
		if w.covers(at, object) {
			w.send(event, object)
		}
	}
}

// listOrWatch starts a watch with the objects that have changed since its version. It does not tell of those that were deleted by then.
func (m *Member) listOrWatch(request *http.Request, of address) (io.ReadCloser, *apierrors.StatusError) {
	query := request.URL.Query()
	selector, err := labels.Parse(query.Get("labelSelector"))
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	w, watching := &watch{member: m, of: of, selector: selector, arrived: wake.New()}, query.Has("watch")
	since, _ := strconv.Atoi(query.Get("resourceVersion")) // without one, from the start
	items := []json.RawMessage{}
	for at, object := range m.objects {
		switch {
		case !w.covers(at, object):
		case !watching:
			items = append(items, object.text)
		case object.version > since:
			w.send("MODIFIED", object)
		}
	}
	if watching {
		w.ctx, w.stop = context.WithCancel(request.Context())
		m.watches[w] = true
		return w, nil
	}
	return encoded(map[string]any{
		"apiVersion": of.apiVersion, "kind": served[of.apiVersion][of.resource] + "List", "items": items,
		"metadata": map[string]string{"resourceVersion": strconv.Itoa(m.version + 1)},
	}), nil
}
