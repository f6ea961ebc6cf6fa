package deliver

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// failWrite makes the nth write from now fail, before or after the server gets it. In a crash, so do all later ones.
func (w *world) failWrite(n int64, arrives, crash bool) (happened func() bool) {
	var count atomic.Int64
	var failed atomic.Bool
	w.setInterceptor(func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		i := count.Add(1)
		if i < n || i > n && !crash {
			return send()
		}
		if i == n {
			defer failed.Store(true)
			if arrives {
				if response, err := send(); err == nil {
					_ = response.Body.Close() // the reply is lost
				}
			}
		}
		return nil, errors.New("connection lost")
	})
	return failed.Load
}

// After a crash the Description moves on before the restart, which is when an unrecorded object would be orphaned.
func TestEveryWriteCanFail(t *testing.T) {
	stays, dropped, added := configMap("stays", "1"), configMap("dropped", "1"), configMap("added", "1")
	shared, stranger := configMap("shared", "1"), configMap("stranger", "1")
	frozen := func(value string) string {
		return annotated(with(configMap("frozen", value), " data:", " immutable: true, data:"), appsapi.AnnotationRecreate, "true")
	}
	for name, change := range map[string]func(*world){
		"update":  func(w *world) { w.set("app", w.feed(configMap("stays", "2"), added, frozen("2"), stranger)) },
		"repair":  func(w *world) { w.stop(); w.delete(dropped); w.start() },
		"removal": func(w *world) { w.set("app", remove) },
	} {
		prepare := func(t *testing.T) *world {
			w := newWorld(t)
			w.create(stranger)
			w.deliver("app", ready, w.feed(stays, dropped, shared, frozen("1")))
			w.deliver("sharer", ready, w.feed(shared))
			w.takeWrites()
			return w
		}
		t.Run(name, func(t *testing.T) {
			w := prepare(t)
			change(w)
			w.deliver("app", "")
			w.deliver("sharer", ready)
			w.stop()
			writes := int64(len(w.takeWrites()))
			if writes < 3 {
				t.Fatalf("only %d writes to interrupt", writes)
			}
			for n := int64(1); n <= writes; n++ {
				for _, fault := range []struct{ arrives, crash bool }{{false, true}, {true, true}, {false, false}, {true, false}} {
					t.Run(fmt.Sprintf("write %d %+v", n, fault), func(t *testing.T) {
						w := prepare(t)
						staysUID, sharedUID := w.field(stays, uidField), w.field(shared, uidField)
						happened := w.failWrite(n, fault.arrives, fault.crash)
						change(w)
						// How many writes the two Descriptions need depends on who is first, so a third makes up the number.
						testenv.Eventually(t, func() error {
							if w.deliver("app", ""); happened() {
								return nil
							}
							w.deliver("filler", "", w.feed(configMap("filler", fmt.Sprint(worlds.Add(1)))))
							return errors.New("the write was never made")
						})
						if fault.crash {
							w.stop()
							w.setInterceptor(nil)
						}
						w.set("app", w.feed(stays), func(spec *appsapi.DescriptionSpec) { spec.Remove = false })
						if fault.crash {
							w.start()
						}
						w.await("app", ready)
						w.deliver("sharer", ready)
						w.want(stays, "data.key", 1)
						if name != "removal" {
							w.want(stays, uidField, staysUID)
						}
						w.want(shared, uidField, sharedUID)
						w.want(stranger, ownerField, nil)
						for _, object := range []string{dropped, added, frozen("")} {
							w.want(object, uidField, "absent")
						}
						w.deliver("sharer", removed, remove)
						w.want(shared, uidField, "absent")
					})
				}
			}
		})
	}
}

func (w *world) inventorySecret() string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}}`, inventoryName(w.subscription("app").String()), plan.SystemNamespace)
}

func TestNewerInventoryIsNeverOverwritten(t *testing.T) {
	w := newWorld(t)
	config := configMap("a", "1")
	w.deliver("app", ready, w.feed(config))
	w.patch(w.inventorySecret(), `{"stringData":{"format":"2"}}`)
	version := w.field(w.inventorySecret(), "metadata.resourceVersion")
	w.set("app", w.feed(configMap("a", "2")))
	w.await("app", failed, "upgrade Atoll")
	w.set("app", remove)
	w.await("app", appsapi.ReasonRemoving, "upgrade Atoll")
	w.wantSettled("app")
	w.want(w.inventorySecret(), "metadata.resourceVersion", version)
	w.want(config, "data.key", 1)
}

func TestLostInventory(t *testing.T) {
	ours, stranger := configMap("ours", "1"), configMap("stranger", "1")
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			w := newWorld(t)
			w.create(stranger)
			lose := func(change edit) {
				if restart {
					w.stop()
					defer w.start()
				}
				w.delete(w.inventorySecret())
				w.set("app", change)
			}
			w.deliver("app", failed, w.feed(ours, stranger))
			uid := w.field(ours, uidField)
			lose(w.feed(configMap("ours", "2"), stranger))
			w.await("app", failed, `"readyObjects":1`, plan.ReasonNotOwned)
			w.wantSoon(ours, "data.key", 2)
			w.want(ours, uidField, uid)
			lose(remove)
			w.await("app", removed)
			w.want(ours, uidField, "absent")
			w.want(stranger, "data.key", 1)
		})
	}
}

func TestUnreadablePayloadIsNotAnEmptyOne(t *testing.T) {
	w := newWorld(t)
	config := configMap("a", "1")
	w.deliver("first", ready, w.feed(config))
	w.deliver("app", ready, w.feed(config))
	w.set("app", func(spec *appsapi.DescriptionSpec) { spec.Payload.Digest = "sha256:gone" })
	w.await("app", failed, "no such payload")
	w.deliver("first", removed, remove)
	w.deliver("app", failed)
	w.want(config, "data.key", 1)
	w.deliver("app", removed, remove)
	w.want(config, uidField, "absent")
}

func TestMemberComesBack(t *testing.T) {
	w := newWorld(t)
	server := kube.Server(t, "member")
	stays, dropped := configMap("stays", "1"), configMap("dropped", "1")
	w.deliver("app", ready, w.feed(stays, dropped))
	uid := w.field(stays, uidField)

	server.Stop()
	restart := sync.OnceFunc(server.Start)
	defer restart()
	w.deliver("app", failed, w.feed(stays))
	restart()
	w.member.Resync()
	w.await("app", ready)
	w.want(stays, uidField, uid)
	w.want(dropped, uidField, "absent")
	w.patch(stays, `{"data":{"key":"2"}}`)
	w.wantSoon(stays, "data.key", 1)
}
