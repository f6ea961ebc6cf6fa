# A Deployment's pod with a sidecar, as a running cluster has it. "hunter2" stands wherever a secret may.
apiVersion: v1
kind: Pod
metadata:
  annotations:
    controller.kubernetes.io/pod-deletion-cost: "-5"
    example.com/config: |
      - kind: Node
        password: "hunter2 \\"
      ---
    prometheus.io/port: "9090"
  creationTimestamp: "2025-03-01T10:00:00Z"
  generateName: web-6d4cf56db6-
  generation: 1
  labels:
    app: web
    app.kubernetes.io/part-of: shop
    app.kubernetes.io/version: "1.20"
    pod-template-hash: 6d4cf56db6
  name: web-6d4cf56db6-x7k2p
  namespace: shop
  ownerReferences:
  - apiVersion: apps/v1
    blockOwnerDeletion: true
    controller: true
    kind: ReplicaSet
    name: web-6d4cf56db6
    uid: 3f0c1a52-7b1e-4c0a-9d53-5a8e2f6b7c10
  resourceVersion: "48213377"
  uid: 9b2e6d14-0c7f-4e38-b1a6-2d94c7e05f83
spec:
  containers:
  - args:
    - --listen=:8080
    - --token=hunter2
    command:
    - /app/server
    env:
    - name: DATABASE_URL
      value: postgres://web:hunter2@db.shop.svc:5432/shop
    - name: POD_NAME
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    image: registry.example/shop/web:1.20
    imagePullPolicy: IfNotPresent
    name: web
    ports:
    - containerPort: 8080
      name: http
      protocol: TCP
    readinessProbe:
      failureThreshold: 3
      httpGet:
        path: /ready?key=hunter2
        port: http
        scheme: HTTP
      periodSeconds: 10
      successThreshold: 1
      timeoutSeconds: 1
    resources:
      limits:
        memory: 2Gi
      requests:
        cpu: 900m
        memory: 1Gi
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-q8z4n
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  initContainers:
  - image: registry.example/mesh/proxy:2.4
    imagePullPolicy: IfNotPresent
    name: proxy
    resources:
      requests:
        cpu: 100m
        memory: 64Mi
    restartPolicy: Always
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
  nodeName: n1
  nodeSelector:
    kubernetes.io/os: linux
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - csi:
      driver: secrets.example.com
      volumeAttributes:
        token: hunter2
    name: keys
  - name: kube-api-access-q8z4n
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2025-03-01T10:00:02Z"
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2025-03-01T10:00:09Z"
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2025-03-01T10:00:09Z"
    status: "True"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2025-03-01T10:00:00Z"
    status: "True"
    type: PodScheduled
  containerStatuses:
  - allocatedResources:
      cpu: 900m
      memory: 1Gi
    containerID: containerd://5c1f0e7ab94d42c8a6e3b7d09f18c2a45e6d7b8091a2f3c4d5e6f708192a3b4c
    image: registry.example/shop/web:1.20
    imageID: registry.example/shop/web@sha256:0a1b2c3d4e5f60718293a4b5c6d7e8f90a1b2c3d4e5f60718293a4b5c6d7e8f9
    lastState:
      terminated:
        exitCode: 1
        message: 'could not log in with hunter2: the database refused the connection,
          and the server gave up'
        reason: Error
    name: web
    ready: true
    resources:
      limits:
        memory: 2Gi
      requests:
        cpu: 900m
        memory: 1Gi
    restartCount: 1
    started: true
    state:
      running:
        startedAt: "2025-03-01T10:00:04Z"
  hostIP: 10.0.3.17
  phase: Running
  podIP: 10.244.3.41
  podIPs:
  - ip: 10.244.3.41
  qosClass: Burstable
  startTime: "2025-03-01T10:00:00Z"
