{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
{{- if .Capabilities.APIVersions.Has "flowcontrol.apiserver.k8s.io/v1" }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  labels:
    app.kubernetes.io/component: hub
    app.kubernetes.io/name: atoll
    apps.clusternet.io/installed-as: hub
  name: atoll-hub-election
spec:
  distinguisherMethod:
    type: ByUser
  matchingPrecedence: 7900
  priorityLevelConfiguration:
    name: leader-election
  rules:
  - resourceRules:
    - apiGroups:
      - coordination.k8s.io
      namespaces:
      - clusternet-reserved
      resources:
      - leases
      verbs:
      - get
      - create
      - update
    subjects:
    - kind: ServiceAccount
      serviceAccount:
        name: atoll-hub
        namespace: atoll-system
{{- end }}
