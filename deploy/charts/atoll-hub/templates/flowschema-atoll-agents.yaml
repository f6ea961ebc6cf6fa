{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
{{- if .Capabilities.APIVersions.Has "flowcontrol.apiserver.k8s.io/v1" }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  labels:
    app.kubernetes.io/component: hub
    app.kubernetes.io/name: atoll
    apps.clusternet.io/installed-as: hub
  name: atoll-agents
spec:
  distinguisherMethod:
    type: ByUser
  matchingPrecedence: 8100
  priorityLevelConfiguration:
    name: atoll-agents
  rules:
  - resourceRules:
    - apiGroups:
      - apps.clusternet.io
      clusterScope: true
      namespaces:
      - '*'
      resources:
      - descriptions
      - descriptions/status
      verbs:
      - '*'
    - apiGroups:
      - clusters.clusternet.io
      clusterScope: true
      namespaces:
      - '*'
      resources:
      - fitqueries
      - fitqueries/status
      verbs:
      - '*'
    subjects:
    - group:
        name: system:serviceaccounts
      kind: Group
{{- end }}
