{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: v1
data:
  kubeconfig: {{ required "pass what 'atoll token create' prints, with --set-file bootstrapKubeconfig=FILE" .Values.bootstrapKubeconfig | b64enc | quote }}
kind: Secret
metadata:
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/name: atoll
    apps.clusternet.io/installed-as: agent
  name: atoll-agent-bootstrap
  namespace: atoll-system
