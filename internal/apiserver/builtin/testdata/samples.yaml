# At least one object of every kind, each saying as little as it can, so that the defaults show.
{apiVersion: v1, kind: Namespace, metadata: {name: sample}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {mode: fast}, binaryData: {logo: AAE=}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen}, immutable: true, data: {mode: fast}}
---
{apiVersion: v1, kind: Secret, metadata: {name: plain}, data: {user: YW5u, word: b2xk}, stringData: {word: new}}
---
{apiVersion: v1, kind: Secret, metadata: {name: frozen}, immutable: true, stringData: {word: old}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
---
{apiVersion: v1, kind: Event, metadata: {name: web.1}, type: Normal, reason: Seen, message: It was seen, source: {component: test},
  involvedObject: {apiVersion: v1, kind: Pod, namespace: sample, name: web}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader}, spec: {holderIdentity: one}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "app:read"}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "app:metrics"}, rules: [{nonResourceURLs: [/metrics], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: read}, roleRef: {kind: Role, name: "app:read"},
  subjects: [{kind: User, name: operator}, {kind: Group, name: team}, {kind: ServiceAccount, name: web}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: metrics}, roleRef: {kind: ClusterRole, name: "app:metrics"},
  subjects: [{kind: ServiceAccount, namespace: sample, name: web}]}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: guarded}, handler: runsc}
---
apiVersion: v1
kind: Node
metadata: {name: one, labels: {node-role.kubernetes.io/worker: ""}}
spec: {unschedulable: true}
status: {capacity: {cpu: 2}, conditions: [{type: Ready, status: "True"}], addresses: [{type: InternalIP, address: 192.0.2.1}]}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: bounds}, spec: {limits: [{type: Container, max: {memory: 1Gi}, min: {cpu: 10m}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, image: "web:1"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: gated}, spec: {schedulingGates: [{name: example.com/quota}], containers: [{name: main, image: "web:1"}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: full}
spec:
  priorityClassName: high
  serviceAccount: web
  hostNetwork: true
  readinessGates: [{conditionType: example.com/registered}]
  initContainers:
    - {name: setup, image: "registry.example:5000/setup", resources: {limits: {cpu: 1}}}
    - {name: proxy, image: "proxy:latest", restartPolicy: Always, resources: {limits: {cpu: 100.1m}}, startupProbe: {grpc: {port: 90}}}
  containers:
    - name: main
      image: web@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
      resources: {limits: {cpu: 1}}
      ports: [{containerPort: 80}]
      env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}, {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]
      readinessProbe: {httpGet: {port: 80}}
      lifecycle: {preStop: {httpGet: {port: 80}}}
  volumes:
    - {name: scratch}
    - {name: secret, secret: {secretName: plain}}
    - {name: config, configMap: {name: plain}}
    - {name: host, hostPath: {path: /var/log}}
    - {name: own, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
    - {name: all, projected: {sources: [{serviceAccountToken: {path: token}}, {downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}]}}
    - {name: disk, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web, resources: {limits: {cpu: 1}}}]}}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: web}
spec: {selector: {matchLabels: {app: set}}, template: {metadata: {labels: {app: set}}, spec: {containers: [{name: main, image: "web:1"}]}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: "db:1", volumeMounts: [{name: data, mountPath: /data}]}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec: {selector: {matchLabels: {app: logs}}, template: {metadata: {labels: {app: logs}}, spec: {containers: [{name: main, image: "logs:1"}]}}}
---
{apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: db-1}, revision: 1, data: {spec: {}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "db:1"}]}}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: queued}
spec:
  suspend: true
  parallelism: 3
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template: {metadata: {labels: {app: queued}}, spec: {restartPolicy: Never, containers: [{name: main, image: "db:1"}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec: {schedule: "0 3 * * *", jobTemplate: {spec: {template: {spec: {restartPolicy: OnFailure, containers: [{name: main, image: "db:1"}]}}}}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: tuned}
spec:
  maxReplicas: 5
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}
  behavior: {scaleDown: {stabilizationWindowSeconds: 60}}
  metrics:
    - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}
    - {type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 30}}}
    - {type: Pods, pods: {metric: {name: rate}, target: {type: AverageValue, averageValue: 5}}}
---
{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: old},
  spec: {maxReplicas: 5, targetCPUUtilizationPercentage: 60, scaleTargetRef: {apiVersion: apps/v1, kind: ReplicaSet, name: web}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 50%, selector: {matchLabels: {app: web}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: fixed}, spec: {type: NodePort, clusterIP: 10.96.0.50, sessionAffinity: ClientIP, ports: [{port: 80, nodePort: 30050}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: public}, spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{name: http, port: 80, targetPort: http}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None, selector: {app: db}}}
---
{apiVersion: v1, kind: Service, metadata: {name: manual}, spec: {clusterIP: None}}
---
{apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: db.example.com}}
---
{apiVersion: v1, kind: Endpoints, metadata: {name: manual}, subsets: [{addresses: [{ip: 192.0.2.7}], ports: [{port: 80}]}]}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: manual}, addressType: IPv4, ports: [{port: 80}], endpoints: [{addresses: [192.0.2.7]}]}
---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: edge, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}},
  spec: {controller: example.com/edge, parameters: {apiGroup: example.com, kind: Edge, name: main}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec: {rules: [{host: shop.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: web}, spec: {podSelector: {matchLabels: {app: web}}, egress: [{ports: [{port: 53}]}]}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: example.com/disk}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: budget}, spec: {hard: {count/widgets.example.com: 5}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: check}
webhooks:
  - {name: check.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: sample, name: web}},
    rules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [widgets]}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: change}
webhooks:
  - {name: change.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: sample, name: web}},
    rules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [widgets]}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: named}
spec:
  matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [widgets]}]}
  validations: [{expression: "has(object.metadata.name)"}]
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: named}, spec: {policyName: named, validationActions: [Deny], matchResources: {}}}
