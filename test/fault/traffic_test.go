package fault

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/test/fault/model"
)

var (
	templates = []string{"config-1", "config-2", "config-3", "config-4", "config-5", "config-6", "secret-1", "secret-2", "secret-3"}
	rings     = []string{"a", "b", "c"}
)

// The Subscription calm gets nothing but ApplyLater overrides, so every fault meets some that are pending.
const (
	calm         = "calm"
	calmTemplate = "config-calm"
)

// A Subscription that is made between a backup and its restore has this prefix, and a template that no other takes over.
const (
	late         = "late-"
	lateTemplate = "config-late"
)

// traffic makes random edits. Its choices depend on the seed and on the state alone.
type traffic struct {
	*world
	*rand.Rand
	strangers int
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// some returns from one to most of the names, in order.
func (u *traffic) some(from []string, most int) []string {
	from = slices.Clone(from)
	u.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
	return slices.Sorted(slices.Values(from[:1+u.IntN(most)]))
}

// populate leaves a fleet with applications, a pending override, and strangers under a template's name and under Atoll's marks.
func (u *traffic) populate() {
	for _, m := range []*member{u.members[0], u.members[len(u.members)-1]} {
		u.plant(m, handmade(templates[0], "a stranger's"))
	}
	u.apply("the first objects", func(next model.State, edit int) {
		for _, name := range append([]string{calmTemplate, lateTemplate}, templates...) {
			next.Templates[name] = edit
		}
		for i, m := range u.members {
			next.Clusters[m.name] = model.Cluster{Ring: rings[i%len(rings)], Edit: edit}
		}
		next.Subscriptions[calm] = model.Subscription{Feeds: []string{calmTemplate}, Rings: rings, Edit: edit}
		next.Subscriptions["app-1"] = model.Subscription{Feeds: []string{"config-1", "config-2", "secret-1"}, Rings: rings, Edit: edit}
		next.Subscriptions["app-2"] = model.Subscription{Feeds: []string{"config-2", "config-3", "secret-2"}, Rings: rings[:2], Edit: edit}
	})
	u.rest()
	for _, m := range u.members {
		original, copied := handmade("secret-1", ""), handmade("secret-copy", "a stranger's")
		check(u.t, m.client.Get(u.t.Context(), client.ObjectKeyFromObject(original), original))
		copied.SetLabels(original.GetLabels())
		copied.SetAnnotations(original.GetAnnotations())
		u.plant(m, copied)
	}
	u.postpone()
}

// step makes one edit. Each of these returns false if the state leaves it nothing to do.
func (u *traffic) step() {
	edits := []func() bool{
		u.changeTemplates, u.changeTemplates, u.changeWithOverride, u.override, u.override, u.override, u.deleteOverride, u.postpone,
		u.changeFeeds, u.changeFeeds, u.moveFeed, u.moveFeed, u.changeRings, u.relabel, u.subscribe, u.subscribe, u.unsubscribe,
		u.syncOne, u.resumeOne, u.drift, u.replaceByStranger,
	}
	for done := false; !done; {
		done = pick(u.Rand, edits)()
	}
}

// free returns the Subscriptions whose spec may change. What a held one would get then is beyond the model.
func (u *traffic) free() []string {
	return slices.DeleteFunc(model.Keys(u.state.Subscriptions), func(name string) bool {
		return name == calm || strings.HasPrefix(name, late) || u.state.Subscriptions[name].Held != ""
	})
}

func (u *traffic) changeTemplates() bool {
	names := u.some(templates, 3)
	u.apply(fmt.Sprint("change ", names), func(next model.State, edit int) {
		for _, name := range names {
			next.Templates[name] = edit
		}
	})
	return true
}

// anOverride returns one of a few names, so that overrides are also changed, retargeted and given the other policy.
func (u *traffic) anOverride() (string, model.Override) {
	o := model.Override{Template: pick(u.Rand, templates), Now: u.IntN(2) == 0}
	if u.IntN(3) == 0 {
		o.Rings = u.some(rings, len(rings))
		return fmt.Sprint("global-", u.IntN(3)), o
	}
	o.Cluster = pick(u.Rand, u.members).name
	return fmt.Sprint(o.Cluster, "-", u.IntN(2)), o
}

func (u *traffic) put(name string, o model.Override, withTemplate bool) bool {
	u.apply(fmt.Sprintf("override %s, and its template too: %t", name, withTemplate), func(next model.State, edit int) {
		o.Edit = edit
		if next.Overrides[name] = o; withTemplate {
			next.Templates[o.Template] = edit
		}
	})
	return true
}

func (u *traffic) override() bool {
	name, o := u.anOverride()
	return u.put(name, o, false)
}

// changeWithOverride changes one object in two ways, so that a part of the apply would show.
func (u *traffic) changeWithOverride() bool {
	name, o := u.anOverride()
	return u.put(name, o, true)
}

func (u *traffic) postpone() bool {
	return u.put("global-calm", model.Override{Template: calmTemplate, Rings: rings}, false)
}

func (u *traffic) deleteOverride() bool {
	names := slices.DeleteFunc(model.Keys(u.state.Overrides), func(name string) bool { return u.state.Overrides[name].Template == calmTemplate })
	if len(names) > 0 {
		u.delete("override/" + pick(u.Rand, names))
	}
	return len(names) > 0
}

// respecify applies Subscriptions, if each one's spec differs: the hub takes no other for a change.
func (u *traffic) respecify(text string, subs map[string]model.Subscription) bool {
	for name, sub := range subs {
		if old := u.state.Subscriptions[name]; len(sub.Feeds) == 0 || slices.Equal(old.Feeds, sub.Feeds) && slices.Equal(old.Rings, sub.Rings) {
			return false
		}
	}
	u.apply(fmt.Sprint(text, " ", model.Keys(subs)), func(next model.State, edit int) {
		for name, sub := range subs {
			sub.Edit = edit
			next.Subscriptions[name] = sub
		}
	})
	return true
}

func (u *traffic) changeOne(text string, change func(*model.Subscription)) bool {
	if len(u.free()) == 0 {
		return false
	}
	name := pick(u.Rand, u.free())
	sub := u.state.Subscriptions[name]
	change(&sub)
	return u.respecify(text, map[string]model.Subscription{name: sub})
}

func (u *traffic) changeFeeds() bool {
	return u.changeOne("change the feeds of", func(sub *model.Subscription) { sub.Feeds = u.some(templates, 4) })
}

func (u *traffic) changeRings() bool {
	return u.changeOne("change the rings of", func(sub *model.Subscription) { sub.Rings = u.some(rings, len(rings)) })
}

func (u *traffic) moveFeed() bool {
	if len(u.free()) < 2 {
		return false
	}
	giver, taker := pick(u.Rand, u.free()), pick(u.Rand, u.free())
	from, to := u.state.Subscriptions[giver], u.state.Subscriptions[taker]
	moved := pick(u.Rand, from.Feeds)
	if slices.Contains(to.Feeds, moved) {
		return false
	}
	from.Feeds = slices.DeleteFunc(slices.Clone(from.Feeds), func(name string) bool { return name == moved })
	to.Feeds = append(slices.Clip(to.Feeds), moved)
	return u.respecify("move "+moved+" between", map[string]model.Subscription{giver: from, taker: to})
}

// subscribe uses few names, so that it also meets one that is still being deleted, or that a restore forgot.
func (u *traffic) subscribe() bool {
	name := fmt.Sprint("app-", 1+u.IntN(5))
	_, exists := u.state.Subscriptions[name]
	return !exists && u.respecify("create", map[string]model.Subscription{name: {Feeds: u.some(templates, 3), Rings: u.some(rings, len(rings))}})
}

func (u *traffic) unsubscribe() bool {
	if len(u.free()) < 3 {
		return false
	}
	u.delete("subscription/" + pick(u.Rand, u.free()))
	return true
}

func (u *traffic) relabel() bool {
	cluster, ring := pick(u.Rand, u.members).name, pick(u.Rand, rings)
	for _, sub := range u.state.Subscriptions {
		if sub.Held == cluster {
			return false
		}
	}
	u.apply("put "+cluster+" in ring "+ring, func(next model.State, edit int) { next.Clusters[cluster] = model.Cluster{Ring: ring, Edit: edit} })
	return true
}

func (u *traffic) syncOne() bool {
	names := slices.DeleteFunc(model.Keys(u.state.Subscriptions), func(name string) bool { return name == calm })
	if len(names) > 0 {
		u.sync(pick(u.Rand, names))
	}
	return len(names) > 0
}

func (u *traffic) resumeOne() bool {
	for _, name := range model.Keys(u.state.Subscriptions) {
		if u.state.Subscriptions[name].Held != "" {
			u.resume(name)
			return true
		}
	}
	return false
}

// restOrRollBack rests in either case.
func (u *traffic) restOrRollBack(rollBack bool) {
	if cluster := pick(u.Rand, u.members).name; rollBack {
		for _, name := range u.free() {
			if u.state.Selects(name, cluster) {
				u.rollback(name, cluster)
				return
			}
		}
	}
	u.rest()
}

// byHand acts on an object in a member, if it has one of Atoll's under a random name.
func (u *traffic) byHand(act func(*member, client.Object) error) bool {
	m, name := pick(u.Rand, u.members), pick(u.Rand, templates)
	if !u.state.Wants(m.name, name) {
		return false
	}
	live := handmade(name, "")
	err := m.client.Get(u.t.Context(), client.ObjectKeyFromObject(live), live)
	if err == nil && !strings.Contains(dataOf(live)[model.KeyTemplate], "stranger") {
		err = act(m, live)
	}
	if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) { // else Atoll was faster
		check(u.t, err)
	}
	return true
}

func (u *traffic) drift() bool {
	deletes := u.IntN(2) == 0
	return u.byHand(func(m *member, live client.Object) error {
		if deletes {
			return m.remove(u.t.Context(), live)
		}
		changed := handmade(live.GetName(), "drift")
		changed.SetLabels(live.GetLabels())
		changed.SetAnnotations(live.GetAnnotations())
		changed.SetResourceVersion(live.GetResourceVersion())
		return m.write(model.Drift, changed, func() error { return m.client.Update(u.t.Context(), changed) })
	})
}

// replaceByStranger races with the repair. Strangers stay, so there are few.
func (u *traffic) replaceByStranger() bool {
	if u.strangers >= 3+u.edits/60 {
		return false
	}
	u.strangers++
	return u.byHand(func(m *member, live client.Object) error {
		if err := m.remove(u.t.Context(), live); err != nil {
			return err
		}
		stranger := handmade(live.GetName(), "a stranger's")
		return m.write(model.Stranger, stranger, func() error { return m.client.Create(u.t.Context(), stranger) })
	})
}

func (w *world) plant(m *member, stranger client.Object) {
	check(w.t, m.write(model.Stranger, stranger, func() error { return m.client.Create(w.t.Context(), stranger) }))
}
