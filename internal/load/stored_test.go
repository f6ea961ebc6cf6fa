package load

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

func TestManifestsAreUnwrapped(t *testing.T) {
	options := stdin("apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {k: v}\n---\n" +
		configMap("small") + "---\n" + configMap("large") + "data: {k: " + strings.Repeat("x", 300<<10) + "}\n---\n" + own("Localization", "spec: {}"))
	options.AsTemplate = true
	want := mustLoad(t, options)

	manifests := "{apiVersion: v1, kind: Namespace, metadata: {name: hub, labels: {apps.clusternet.io/hub-namespace: 'true'}}}\n"
	var parts string
	document := func(object any) string {
		text, err := yamljson.Marshal(object)
		if err != nil {
			t.Fatal(err)
		}
		return "---\n" + string(text)
	}
	for _, object := range want.Objects {
		manifest, secrets, err := content.WrapTemplate(object.Template, "stored-"+strings.ToLower(object.Ref.Kind)+"-"+object.Ref.Name)
		if err != nil {
			t.Fatal(err)
		}
		manifests += document(manifest)
		for _, secret := range secrets {
			parts += document(secret)
		}
	}
	got := mustLoad(t, stdin(manifests+parts))
	if !cmp.Equal(contents(want), contents(got)) || got.Objects[0].ManifestName != "stored-secret-a" || got.Objects[3].Template == nil {
		t.Errorf("got %+v", got.Objects)
	}
	expectProblems(t, stdin(manifests), ":3: Manifest stored-secret-a: …it is not in the input")
}

func TestASecretIsNotLeftInANestedManifest(t *testing.T) {
	text := own("Manifest", "template: {apiVersion: v1, kind: Secret, metadata: {name: s}}")
	expectObjects(t, mustLoad(t, stdin(text)), "<stdin>:1 Secret default/s")
	options := stdin(text)
	options.AsTemplate = true
	expectProblems(t, options, "a Secret's data may only be stored in Secrets")
}

func TestWhatAServerSetIsStripped(t *testing.T) {
	const (
		service = "apiVersion: v1\nkind: Service\n"
		plain   = "metadata: {name: a, namespace: b}\n"
		served  = "metadata: {name: a, namespace: b, uid: u, resourceVersion: '1', generation: 2, creationTimestamp: '2024-01-01T00:00:00Z', managedFields: [{}]"
	)
	for name, c := range map[string]struct{ text, want string }{
		"Deployment": {
			"apiVersion: apps/v1\nkind: Deployment\n" + served + `, labels: {app: x, apps.clusternet.io/managed-by: atoll},
 annotations: {deployment.kubernetes.io/revision: '3', apps.clusternet.io/owner: s}}` + "\nstatus: {replicas: 1}",
			"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a, namespace: b, labels: {app: x}}",
		},
		"Service": {
			service + served + "}\nspec: {type: LoadBalancer, clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ports: [{port: 80, nodePort: 30000}]}",
			service + plain + "spec: {type: LoadBalancer, ports: [{port: 80}]}",
		},
		"headless Service": {service + served + "}\nspec: {clusterIP: None}", service + plain + "spec: {clusterIP: None}"},
		"values that were chosen": {
			service + served + `, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"clusterIP":"10.0.0.1","ports":[{"nodePort":30000}]}}'}}
spec: {type: NodePort, clusterIP: 10.0.0.1, ports: [{nodePort: 30000}, {nodePort: 30001}]}`,
			service + plain + "spec: {type: NodePort, clusterIP: 10.0.0.1, ports: [{nodePort: 30000}, {}]}",
		},
		"written by hand": {
			service + "metadata: {name: a, namespace: b, labels: {}}\nspec: {clusterIP: 10.0.0.1, selector: null}",
			service + "metadata: {name: a, namespace: b, labels: {}}\nspec: {clusterIP: 10.0.0.1, selector: null}",
		},
		"Job": {
			"apiVersion: batch/v1\nkind: Job\n" + served + "}\nspec: {selector: {}, template: {metadata: {labels: {controller-uid: u, job-name: a, app: x}}}}",
			"apiVersion: batch/v1\nkind: Job\n" + plain + "spec: {template: {metadata: {labels: {app: x}}}}",
		},
		"claim": {
			"apiVersion: v1\nkind: PersistentVolumeClaim\n" + served + `, finalizers: [kubernetes.io/pvc-protection],
 annotations: {pv.kubernetes.io/bound-by-controller: 'yes'}}` + "\nspec: {volumeName: pvc-1}",
			"apiVersion: v1\nkind: PersistentVolumeClaim\n" + plain + "spec: {}",
		},
		"Subscription": {
			"apiVersion: apps.clusternet.io/v1alpha1\nkind: Subscription\n" + served + `, finalizers: [apps.clusternet.io/finalizer],
 annotations: {applying.apps.clusternet.io/x: z, apps.clusternet.io/sync: '1'}}` + "\nspec: {feeds: [], subscribers: []}\nstatus: {specHash: 1}",
			"apiVersion: apps.clusternet.io/v1alpha1\nkind: Subscription\n" + plain + "spec: {feeds: [], subscribers: []}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(parse(t, c.want), mustLoad(t, stdin(c.text)).Objects[0].Content); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
