package control

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// Announce tells commands that the hub has a sandbox.
func Announce(ctx context.Context, hub client.Client) error {
	sign := newSign()
	_, err := controllerutil.CreateOrUpdate(ctx, hub, sign, func() error {
		sign.Data = map[string]string{keyFormat: format}
		return nil
	})
	if err != nil {
		return fmt.Errorf("announce the sandbox on the hub: %w", err)
	}
	return nil
}

// Withdraw undoes Announce.
func Withdraw(ctx context.Context, hub client.Writer) error {
	if err := hub.Delete(ctx, newSign()); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("note on the hub that no sandbox runs: %w", err)
	}
	return nil
}

// Serve answers requests, one at a time, until ctx ends.
func Serve(ctx context.Context, hub client.WithWatch, log logr.Logger, handle func(context.Context, Request) (Answer, error)) {
	requests := func(raw metav1.ListOptions) []client.ListOption {
		return []client.ListOption{&client.ListOptions{Raw: &raw, Limit: raw.Limit, Continue: raw.Continue}, client.InNamespace(metav1.NamespaceSystem), client.HasLabels{requestLabel}}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &corev1.ConfigMap{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				list := &corev1.ConfigMapList{}
				return list, hub.List(ctx, list, requests(options)...)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return hub.Watch(ctx, &corev1.ConfigMapList{}, requests(options)...)
			},
		},
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: func(object any) {
			letter := object.(*corev1.ConfigMap).DeepCopy()
			if err := answer(ctx, hub, letter, handle); client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
				log.Error(err, "Cannot answer a request to the sandbox", "configMap", letter.Name)
			}
		}},
	})
	informer.RunWithContext(ctx)
}

func answer(ctx context.Context, hub client.Writer, letter *corev1.ConfigMap, handle func(context.Context, Request) (Answer, error)) error {
	if time.Since(letter.CreationTimestamp.Time) > answerTimeout {
		return hub.Delete(ctx, letter) // its caller has given up
	}
	if letter.Data[keyAnswer] != "" {
		return nil
	}
	var (
		request Request
		r       reply
	)
	err := json.Unmarshal([]byte(letter.Data[keyRequest]), &request)
	if err == nil {
		limited, cancel := context.WithTimeout(ctx, answerTimeout/2)
		defer cancel()
		r.Answer, err = handle(limited, request)
	}
	if err != nil {
		r.Error = err.Error()
	}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(map[string]any{"data": map[string]string{keyAnswer: string(text)}})
	if err != nil {
		return err
	}
	return hub.Patch(ctx, letter, client.RawPatch(types.MergePatchType, patch))
}
