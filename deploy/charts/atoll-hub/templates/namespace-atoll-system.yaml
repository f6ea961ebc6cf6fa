{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
{{- if .Values.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/name: atoll
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
  name: atoll-system
{{- end }}
