{{- $name := include "writgate.name" . }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels:
    {{- include "writgate.labels" . | fromYaml | merge (dict) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "writgate.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ $name }}}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
{{- /* The rules are narrowed to this release, so that each of several alerts only for itself. */}}
{{- $rules := .Files.Get "files/alerts.yaml" | replace `job="writgate"` (printf "job=%q, namespace=%q" $name .Release.Namespace) }}
{{- with .Values.prometheusRule.runbookUrl }}
{{- $rules = replace "runbook: docs/alerts.md" (printf "runbook_url: %s" .) $rules }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels:
    {{- include "writgate.labels" . | fromYaml | merge (dict) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  {{- fromYaml $rules | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  labels:
    {{- include "writgate.labels" . | fromYaml | merge (dict) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  writgate.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
