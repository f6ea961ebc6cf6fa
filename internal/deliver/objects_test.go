package deliver

import (
	"fmt"
	"strings"
)

func configMap(name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: NS}, data: {key: %q}}`, name, value)
}

func namespace(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {team: shop}}}`, name)
}

func deployment(name, image string, replicas int) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: NS}, spec: {replicas: %d,
  selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: %q}]}}}}`, name, replicas, image)
}

func autoscaler(apiVersion, kind, name string) string {
	return fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: scaler, namespace: NS},
  spec: {maxReplicas: 10, scaleTargetRef: {apiVersion: %s, kind: %s, name: %s}}}`, apiVersion, kind, name)
}

func expiringJob(image string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, namespace: NS},
  spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: job, image: %q}]}}}}`, image)
}

func definition(scope string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.NS.example.com},
  spec: {group: NS.example.com, scope: ` + scope + `, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
    subresources: {status: {}, scale: {specReplicasPath: .spec.shards, statusReplicasPath: .status.shards}},
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      shards: {type: integer, maximum: 50}, colour: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}}}}}}}]}}`
}

const (
	widget = `{apiVersion: NS.example.com/v1, kind: Widget, metadata: {name: one, namespace: NS}, spec: {shards: 1, colour: red}}`
	claim  = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: NS},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	webhooks = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS},
  webhooks: [{name: idle.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {caBundle: Cg==, service: {namespace: NS, name: idle}}}]}`
)

func annotated(object, key, value string) string {
	return strings.Replace(object, "metadata: {", fmt.Sprintf("metadata: {annotations: {%s: %q}, ", key, value), 1)
}

func with(object string, oldAndNew ...string) string {
	return strings.NewReplacer(oldAndNew...).Replace(object)
}
