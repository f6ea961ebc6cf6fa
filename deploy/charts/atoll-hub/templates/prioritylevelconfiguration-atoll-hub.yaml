{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
{{- if .Capabilities.APIVersions.Has "flowcontrol.apiserver.k8s.io/v1" }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  labels:
    app.kubernetes.io/component: hub
    app.kubernetes.io/name: atoll
    apps.clusternet.io/installed-as: hub
  name: atoll-hub
spec:
  limited:
    lendablePercent: 50
    limitResponse:
      queuing:
        handSize: 6
        queueLengthLimit: 50
        queues: 128
      type: Queue
    nominalConcurrencyShares: 30
  type: Limited
{{- end }}
