{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: atoll:cluster-access
rules:
- apiGroups:
  - clusters.clusternet.io
  resources:
  - managedclusters/proxy
  verbs:
  - access
- apiGroups:
  - clusters.clusternet.io
  resources:
  - managedclusters
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - atoll-gateway
  resources:
  - configmaps
  verbs:
  - get
