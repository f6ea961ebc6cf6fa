package etcd

import "testing"

func TestDataOutlivesARestart(t *testing.T) {
	dir := t.TempDir()
	store, err := Start(t.Context(), dir, Options{NoSync: true})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := store.Client().Put(t.Context(), "/k", "v"); err != nil {
		t.Fatal(err)
	}
	store.Close()
	if store, err = Start(t.Context(), dir, Options{NoSync: true}); err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	got, err := store.Client().Get(t.Context(), "/k")
	if err != nil || len(got.Kvs) != 1 || string(got.Kvs[0].Value) != "v" {
		t.Fatalf("got %v, %v", got, err)
	}
}
