{{- if .Values.hooks }}
{{- range list "pre-install" "post-upgrade" "pre-delete" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-{{ . }}
  annotations:
    helm.sh/hook: {{ . }}
data:
  revision: {{ $.Release.Revision | quote }}
{{- end }}
{{- end }}
