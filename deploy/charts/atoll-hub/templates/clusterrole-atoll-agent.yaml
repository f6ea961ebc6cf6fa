{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: atoll:agent
rules:
- apiGroups:
  - apps.clusternet.io
  resources:
  - descriptions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps.clusternet.io
  resources:
  - descriptions/status
  verbs:
  - patch
- apiGroups:
  - clusters.clusternet.io
  resources:
  - fitqueries
  - managedclusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - clusters.clusternet.io
  resources:
  - fitqueries/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - configmaps
  - secrets
  verbs:
  - get
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - atoll-agent
  resources:
  - leases
  verbs:
  - get
  - create
  - update
  - patch
- apiGroups:
  - ""
  resourceNames:
  - atoll-agent
  resources:
  - serviceaccounts/token
  verbs:
  - create
