{{- if .Values.fail }}{{ fail .Values.fail }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  version: {{ .Chart.Version | quote }}
  values: {{ toJson .Values | quote }}
  {{- range $key, $value := .Values.settings }}
  {{ $key }}: {{ $value | quote }}
  {{- end }}
{{- if .Values.replicas }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: {{ .Release.Name }} }}
  template:
    metadata: {labels: {app: {{ .Release.Name }} }}
    spec:
      containers:
        - {name: shop, image: {{ toString .Values.image | quote }}, resources: {requests: {cpu: 100m}}}
{{- end }}
{{- if .Values.password }}
{{- $password := randAlphaNum 24 }}
{{- with and (eq .Values.password "lookup") (lookup "v1" "Secret" .Release.Namespace .Release.Name) }}{{ $password = b64dec .data.password }}{{ end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  password: {{ b64enc $password | quote }}
  url: {{ printf "db://shop:%s@%s" $password .Values.settings.mode | b64enc | quote }}
{{- end }}
{{- if .Values.volume }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
{{- end }}
{{- range .Values.extra }}
---
{{ toYaml . }}
{{- end }}
