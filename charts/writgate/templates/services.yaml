apiVersion: v1
kind: Service
metadata:
  name: {{ include "writgate.name" . }}
  labels:
    {{- include "writgate.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "writgate.selector" . | nindent 4 }}
    app.kubernetes.io/component: api
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
{{- /* The metrics have Services of their own, which no load balancer exposes and which keep pods that are not ready. */}}
{{- range $component := list "api" "worker" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "writgate.name" $ }}-{{ $component }}-metrics
  labels:
    {{- include "writgate.labels" $ | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "writgate.selector" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
{{- end }}
