{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: hub
    app.kubernetes.io/name: atoll
    apps.clusternet.io/installed-as: hub
  name: atoll:hub
rules:
- apiGroups:
  - apps.clusternet.io
  resources:
  - subscriptions
  - manifests
  - globalizations
  - localizations
  - helmcharts
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps.clusternet.io
  resources:
  - subscriptions
  verbs:
  - patch
- apiGroups:
  - apps.clusternet.io
  resources:
  - descriptions
  - revisions
  - placements
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - apps.clusternet.io
  resources:
  - subscriptions/status
  - manifests/status
  - globalizations/status
  - localizations/status
  - helmcharts/status
  - descriptions/status
  verbs:
  - update
  - patch
- apiGroups:
  - clusters.clusternet.io
  resources:
  - managedclusters
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - clusters.clusternet.io
  resources:
  - managedclusters/status
  - clusterregistrationrequests/status
  verbs:
  - update
  - patch
- apiGroups:
  - clusters.clusternet.io
  resources:
  - clusterregistrationrequests
  verbs:
  - get
  - list
  - watch
  - delete
- apiGroups:
  - clusters.clusternet.io
  resources:
  - fitqueries
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - ""
  resourceNames:
  - atoll-agent
  resources:
  - serviceaccounts/token
  verbs:
  - create
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - atoll:agent
  resources:
  - clusterroles
  verbs:
  - bind
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - ""
  resourceNames:
  - atoll-gateway
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
