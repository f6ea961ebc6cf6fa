package apiserver

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
)

type oneWatch struct {
	storage.Interface
	source watch.Interface
}

func (s oneWatch) Watch(context.Context, string, storage.ListOptions) (watch.Interface, error) {
	return s.source, nil
}

func TestAWatchEndsOnlyIfItsClientStopsReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := watch.NewRaceFreeFake()
		watcher, err := uncached{oneWatch{source: source}}.Watch(t.Context(), "/", storage.ListOptions{})
		if err != nil {
			t.Fatal(err)
		}
		defer watcher.Stop()
		time.Sleep(time.Hour)
		for range 4 {
			source.Add(&corev1.Secret{})
		}
		for i := range 3 {
			time.Sleep(stallTimeout - time.Second)
			if _, open := <-watcher.ResultChan(); !open {
				t.Fatalf("a quiet, then slow watch ended after %d events", i)
			}
		}
		time.Sleep(stallTimeout + time.Second)
		if !source.IsStopped() {
			t.Error("etcd is still watched for a client that does not read")
		}
		if _, open := <-watcher.ResultChan(); open {
			t.Error("the client is not told that its watch has ended")
		}
	})
}
