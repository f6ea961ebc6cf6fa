package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

const (
	rowsPerPage    = 50
	columnsPerPage = 12
	maxAttention   = 5
	maxSearchWords = 16
)

// filter narrows the grid.
type filter struct {
	// words must each be in a cell's cluster, that cluster's labels, or its application's name.
	words    []string
	selector labels.Selector
	// application, if set, is the only one shown.
	application string
	// states, if any, are those of which a cell must have one.
	states traits
}

// traits is a set with a bit for each health, and two more that cut across them.
type traits uint8

const (
	traitPending = int(healths) + iota
	traitBehind
	traitCount
)

var traitNames = append(healthNames[:healths:healths], "pending", "behind")

// tally counts cells by trait.
type tally [traitCount]int

func (t *tally) add(has traits) {
	for i := range t {
		t[i] += int(has >> i & 1)
	}
}

func (t *tally) view() map[string]int {
	counts := map[string]int{}
	for i, name := range traitNames {
		counts[name] = t[i]
	}
	return counts
}

func (c cell) traits(newest int64) traits {
	has := traits(1) << c.health
	if len(c.Pending) > 0 {
		has |= 1 << traitPending
	}
	if c.Revision > 0 && c.Revision < newest {
		has |= 1 << traitBehind
	}
	return has
}

func parseFilter(query url.Values) (f filter, err error) {
	f.words, f.application = strings.Fields(strings.ToLower(query.Get("q"))), query.Get("subscription")
	if len(f.words) > maxSearchWords {
		return f, refuse(http.StatusBadRequest, "a search takes at most %d words", maxSearchWords)
	}
	if f.selector, err = labels.Parse(query.Get("l")); err != nil {
		return f, refuse(http.StatusBadRequest, "the label selector is not valid: %v; write it as for kubectl, such as region=eu,tier in (web,db)", err)
	}
	for name := range strings.FieldsFuncSeq(query.Get("state"), func(r rune) bool { return r == ',' }) {
		i := slices.Index(traitNames, name)
		if i < 0 {
			return f, refuse(http.StatusBadRequest, "there is no state %q; the states are %s", name, strings.Join(traitNames, ", "))
		}
		f.states |= 1 << i
	}
	return f, nil
}

// missing has a bit for each word that is not in the text.
func (f *filter) missing(text string) (words uint16) {
	for i, word := range f.words {
		if !strings.Contains(text, word) {
			words |= 1 << i
		}
	}
	return words
}

type gridView struct {
	Columns    []columnView `json:"columns"`
	Rows       []rowView    `json:"rows"`
	RowPage    page         `json:"rowPage"`
	ColumnPage page         `json:"columnPage"`
	// Counts are of the cells that pass all filters but that of states.
	Counts       map[string]int  `json:"counts"`
	Clusters     int             `json:"clusters"`
	NotReady     int             `json:"notReady"`
	Applications int             `json:"applications"`
	Attention    []attentionView `json:"attention"`
	// Unready counts the applications of which Attention has the first.
	Unready  int       `json:"unready"`
	Notices  []string  `json:"notices"`
	Commands []command `json:"commands"`
}

type columnView struct {
	applicationHead
	Counts map[string]int `json:"counts"`
}

type rowView struct {
	clusterHead
	// Cells has one for each column, which is nil where the cluster does not get the application.
	Cells []*cellView `json:"cells"`
}

type attentionView struct {
	applicationHead
	Next *command `json:"next"`
}

func (a *api) grid(ctx context.Context, query url.Values) (any, error) {
	f, err := parseFilter(query)
	if err != nil {
		return nil, err
	}
	now, err := a.board.current(ctx)
	if err != nil {
		return nil, err
	}
	return now.grid(f, query, a.flags), nil
}

// ranked is the place of a row or an application, with the worst that it shows.
type ranked struct {
	place int
	worst health
}

// selection is what passes a filter.
type selection struct {
	rows, columns []ranked
	total         tally
	byApplication []tally
}

func (x *index) selected(f filter) *selection {
	s := &selection{byApplication: make([]tally, len(x.Applications))}
	lacks, hit := make([]uint16, len(x.Applications)), make([]bool, len(x.Applications))
	excluded := make([]bool, len(x.Applications))
	for i := range x.Applications {
		name := x.Applications[i].Ref.String()
		lacks[i], excluded[i] = f.missing(name), f.application != "" && f.application != name
	}
	for place := range x.rows {
		r := &x.rows[place]
		if !f.selector.Matches(labels.Set(r.Labels)) {
			continue
		}
		own, worst := f.missing(r.text), ready
		if r.NotReady != "" {
			worst = unreachable
		}
		shown := own == 0 && f.application == "" && (f.states == 0 || worst == unreachable && f.states&(1<<unreachable) != 0)
		for _, c := range r.cells {
			if excluded[c.application] || own&lacks[c.application] != 0 {
				continue
			}
			has := c.traits(x.Applications[c.application].Status.Revision)
			if s.byApplication[c.application].add(has); f.states == 0 || f.states&has != 0 {
				shown, hit[c.application], worst = true, true, min(worst, c.health)
			}
		}
		if shown {
			s.rows = append(s.rows, ranked{place, worst})
		}
	}
	for i := range x.Applications {
		for trait, count := range s.byApplication[i] {
			s.total[trait] += count
		}
		// One that reaches no cluster has no cell to be found by.
		if hit[i] || !excluded[i] && lacks[i] == 0 && f.states == 0 && f.selector.Empty() {
			s.columns = append(s.columns, ranked{i, x.Applications[i].health()})
		}
	}
	return s
}

func worstFirst(list []ranked) {
	slices.SortStableFunc(list, func(a, b ranked) int { return cmp.Compare(a.worst, b.worst) })
}

func (x *index) grid(f filter, query url.Values, flags hubFlags) *gridView {
	s := x.selected(f)
	view := &gridView{
		Columns: []columnView{}, Rows: []rowView{}, Attention: []attentionView{}, Counts: s.total.view(),
		Clusters: len(x.rows), Applications: len(x.Applications), Notices: x.Notices, Commands: flags.forFleet(f.selector),
	}
	for i := range x.rows {
		if x.rows[i].NotReady != "" {
			view.NotReady++
		}
	}
	unready := slices.DeleteFunc(slices.Clone(s.columns), func(c ranked) bool { return c.worst == ready })
	worstFirst(unready)
	view.Unready = len(unready)
	for _, c := range unready[:min(len(unready), maxAttention)] {
		application := &x.Applications[c.place]
		view.Attention = append(view.Attention, attentionView{application.head(), flags.nextFor(application)})
	}
	if query.Get("sort") != "name" {
		// Columns that fit one page keep their places, since the eye finds them there.
		if worstFirst(s.rows); len(s.columns) > columnsPerPage {
			worstFirst(s.columns)
		}
	}
	s.rows, view.RowPage = pageOf(s.rows, query.Get("page"), rowsPerPage)
	s.columns, view.ColumnPage = pageOf(s.columns, query.Get("columns"), columnsPerPage)
	columnOf := map[int]int{}
	for i, c := range s.columns {
		columnOf[c.place], view.Columns = i, append(view.Columns, columnView{x.Applications[c.place].head(), s.byApplication[c.place].view()})
	}
	for _, r := range s.rows {
		shown := rowView{headOf(x.rows[r.place].Cluster), make([]*cellView, len(s.columns))}
		for _, c := range x.rows[r.place].cells {
			if i, has := columnOf[c.application]; has {
				shown.Cells[i] = c.view()
			}
		}
		view.Rows = append(view.Rows, shown)
	}
	return view
}
