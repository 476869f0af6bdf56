{{- range $component := list "api" "worker" }}
{{- $values := get $.Values $component }}
{{- $isApi := eq $component "api" }}
{{- $probed := ternary "http" "metrics" $isApi }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "writgate.name" $ }}-{{ $component }}
  labels:
    {{- include "writgate.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
spec:
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "writgate.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  template:
    {{- include "writgate.pod" (list $ $component) | nindent 4 }}
      {{- /* After SIGTERM, sends in flight have 60 s and the last answers 2 s. The sleep counts too. */}}
      terminationGracePeriodSeconds: {{ add 70 ($values.preStopSeconds | default 0) }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "writgate.selector" $ | nindent 14 }}
              app.kubernetes.io/component: {{ $component }}
        {{- end }}
      containers:
        - {{ include "writgate.container" $ | indent 10 | trim }}
          args: {{ ternary "[serve, --no-worker]" "[worker]" $isApi }}
          env:
            {{- include "writgate.environment" (list $ $component) | trim | nindent 12 }}
          ports:
            {{- if $isApi }}
            - {name: http, containerPort: 8080}
            {{- end }}
            - {name: metrics, containerPort: 9464}
          resources: {{ toJson $values.resources }}
          {{- /* A process answers only once it has migrated, or waited for another that does. */}}
          startupProbe:
            httpGet: {path: /healthz, port: {{ $probed }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: {{ $probed }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: {{ $probed }}}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          {{- with $values.preStopSeconds }}
          {{- /* SIGTERM makes calls answer 503 at once, so it must come after the pod has left the Service. */}}
          lifecycle:
            preStop:
              sleep: {seconds: {{ . }}}
          {{- end }}
{{- end }}
