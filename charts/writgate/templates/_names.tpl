{{/* Short enough for the longest suffix, "-worker-metrics". */}}
{{- define "writgate.name" -}}
{{- ternary .Release.Name (printf "%s-writgate" .Release.Name) (contains "writgate" .Release.Name) | trunc 48 | trimSuffix "-" -}}
{{- end -}}

{{- define "writgate.selector" -}}
app.kubernetes.io/name: writgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "writgate.labels" -}}
{{ include "writgate.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "writgate.publicUrl" -}}
{{- .Values.publicUrl | default (ternary (printf "https://%s" .Values.ingress.host) "http://localhost:8080" .Values.ingress.enabled) -}}
{{- end -}}
