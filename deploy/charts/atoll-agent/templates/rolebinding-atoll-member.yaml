{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/name: atoll
    apps.clusternet.io/installed-as: agent
  name: atoll:member
  namespace: atoll-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: atoll:member
subjects:
- kind: ServiceAccount
  name: atoll-agent
  namespace: atoll-system
