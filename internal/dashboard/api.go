package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// pulseTime is the longest that a page waits before it reads again, since nothing tells it of a member's pods.
	pulseTime = 5 * time.Second
	// readTime bounds one reading of the hub, and memberTime one of a member.
	readTime   = 2 * time.Minute
	memberTime = 45 * time.Second
)

// api is what the page reads. It is private to the page, which comes from the same binary.
type api struct {
	Options
	flags hubFlags
	board *board
	memo  memo
}

func newAPI(options Options) *api {
	return &api{Options: options, flags: options.Flags, board: newBoard(options.Source, options.Changed)}
}

func (a *api) routes() http.Handler {
	mux := http.NewServeMux()
	for name, view := range map[string]func(context.Context, url.Values) (any, error){
		"pulse": a.pulse, "grid": a.grid, "subscription": a.subscription, "cluster": a.cluster,
		"object": a.object, "pending": a.pending, "history": a.history, "nodes": a.nodes, "preemptions": a.preemptions,
	} {
		mux.HandleFunc("/api/"+name, func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), readTime)
			defer cancel()
			if answer, err := view(ctx, r.URL.Query()); err != nil {
				writeJSON(w, statusOf(err), failure{a.Source.Advise(err)})
			} else {
				writeJSON(w, http.StatusOK, answer)
			}
		})
	}
	return mux
}

type failure struct {
	Error string `json:"error"`
}

// refusal is a fault in what was asked.
type refusal struct {
	error
	status int
}

func refuse(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

func statusOf(err error) int {
	if refused, is := errors.AsType[refusal](err); is {
		return refused.status
	}
	if apierrors.IsForbidden(err) {
		return http.StatusForbidden
	}
	return http.StatusBadGateway
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // a browser that has left needs no answer
}

type pulseView struct {
	Version   int64  `json:"version"`
	Hub       string `json:"hub"`
	Doubt     string `json:"doubt"`
	Clusters  int    `json:"clusters"`
	Simulated int    `json:"simulated"`
	// Failed is set when the fleet cannot be read at all. Each view then says why.
	Failed bool `json:"failed"`
}

// pulse answers when the fleet is no longer at the version that the page has, or after pulseTime.
func (a *api) pulse(ctx context.Context, query url.Values) (any, error) {
	seen, _ := strconv.ParseInt(query.Get("after"), 10, 64) // none is 0
	waiting, cancel := context.WithTimeout(ctx, pulseTime)
	defer cancel()
	now := a.board.after(waiting, seen)
	view := pulseView{Version: now.version, Hub: a.Hub, Clusters: len(now.Clusters), Simulated: now.simulated, Failed: now.err != nil}
	asking, cancel := context.WithTimeout(ctx, pulseTime)
	defer cancel()
	if doubt := a.Source.Doubt(asking); doubt != nil && !view.Failed {
		view.Doubt = a.Source.Advise(doubt)
	}
	return view, nil
}

// page is a part of a list. Number counts from 1, and First from 0.
type page struct {
	Number int `json:"number"`
	Count  int `json:"count"`
	First  int `json:"first"`
	Length int `json:"length"`
	Total  int `json:"total"`
}

// pageOf takes the nearest page when there is none of that number, since lists shrink while they are looked at.
func pageOf[T any](all []T, number string, size int) ([]T, page) {
	asked, _ := strconv.Atoi(number)
	p := page{Count: max(1, (len(all)+size-1)/size), Total: len(all)}
	p.Number = min(max(asked, 1), p.Count)
	p.First = (p.Number - 1) * size
	p.Length = min(size, len(all)-p.First)
	return all[p.First : p.First+p.Length], p
}
