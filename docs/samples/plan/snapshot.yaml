# Two nodes of 4 CPUs, nearly full: a web shop, a nightly report, and a cache with a disruption budget.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}
  status: &size
    capacity: {cpu: "4", memory: 16Gi, pods: "110"}
    allocatable: {cpu: "4", memory: 15Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}
  status: *size
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: storefront}, value: 1000}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-5d9c7-a
    namespace: shop
    labels: &webLabels {app: web, pod-template-hash: 5d9c7}
    ownerReferences: &webOwner [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d9c7, uid: web, controller: true}]
  spec:
    nodeName: n1
    priorityClassName: storefront
    priority: 1000
    containers: &web [{name: web, image: "web:1", resources: {requests: {cpu: "1", memory: 1Gi}}}]
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {name: web-5d9c7-b, namespace: shop, labels: *webLabels, ownerReferences: *webOwner}
  spec: {nodeName: n2, priorityClassName: storefront, priority: 1000, containers: *web}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: report-x7k2p
    namespace: batch
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: report, uid: report, controller: true}]
  spec:
    nodeName: n1
    containers: [{name: report, image: "report:1", resources: {requests: {cpu: 2500m, memory: 4Gi}}}]
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: cache-0
    namespace: shop
    labels: {app: cache}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: cache, uid: cache, controller: true}]
  spec:
    nodeName: n2
    containers: [{name: cache, image: "cache:1", resources: {requests: {cpu: 2500m, memory: 8Gi}}}]
  status: {phase: Running}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: cache, namespace: shop}
  spec: {minAvailable: 1, selector: {matchLabels: {app: cache}}}
  status: {disruptionsAllowed: 0}
