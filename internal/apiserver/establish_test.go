package apiserver_test

import (
	"bytes"
	"context"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
)

func TestADefinitionThatAStopLeftHalfEstablishedIsServed(t *testing.T) {
	const prefix = "/half"
	s, _ := shared(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	first := must(apiserver.Start(ctx, configOn(t, s.Etcd, prefix)))(t)
	widgets := defineWidgets(t, first.Loopback(), "half.example.com")
	stop()
	check(t, first.Wait())

	spoiled := false
	for _, stored := range must(s.Etcd.Client().Get(t.Context(), prefix+"/", clientv3.WithPrefix()))(t).Kvs {
		if !bytes.HasSuffix(stored.Key, []byte("/widgets.half.example.com")) {
			continue
		}
		crd := &extensionsv1.CustomResourceDefinition{}
		check(t, runtime.DecodeInto(extensions.Codecs.UniversalDecoder(extensionsv1.SchemeGroupVersion), stored.Value, crd))
		apihelpers.SetCRDCondition(crd, extensionsv1.CustomResourceDefinitionCondition{Type: extensionsv1.Established, Status: extensionsv1.ConditionFalse, Reason: "Installing"})
		protobuf, _ := runtime.SerializerInfoForMediaType(extensions.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
		encoded := must(runtime.Encode(extensions.Codecs.EncoderForVersion(protobuf.Serializer, extensionsv1.SchemeGroupVersion), crd))(t)
		must(s.Etcd.Client().Put(t.Context(), string(stored.Key), string(encoded)))(t)
		spoiled = true
	}
	if !spoiled {
		t.Fatal("the definition is not in etcd")
	}

	second := embedded.Start(t, configOn(t, s.Etcd, prefix))
	testenv.Eventually(t, func() error {
		_, err := dynamic.NewForConfigOrDie(second.Loopback()).Resource(widgets).List(t.Context(), metav1.ListOptions{})
		return err
	})
}
