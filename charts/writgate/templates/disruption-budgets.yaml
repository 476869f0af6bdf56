{{- range $component := list "api" "worker" }}
{{- with (get $.Values $component).disruptionBudget }}
{{- if .enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "writgate.name" $ }}-{{ $component }}
  labels:
    {{- include "writgate.labels" $ | nindent 4 }}
spec:
  maxUnavailable: {{ .maxUnavailable }}
  {{- /* While Postgres is down no pod is ready, and that must not hold up the draining of a node. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "writgate.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
{{- end }}
{{- end }}
{{- end }}
