{{- define "writgate.backendEgress" -}}
- ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
{{- range .backends }}
- {{ toJson . }}
{{- end }}
{{- /* For upstreams, and for a Postgres that has a public address. */}}
- to:
    - ipBlock:
        cidr: 0.0.0.0/0
        except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
    - ipBlock: {cidr: "2000::/3"}
{{- end -}}

{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "writgate.name" $ }}
  labels:
    {{- include "writgate.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "writgate.selector" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: http}]
      {{- with .apiFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: metrics}]
      {{- with .metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
  egress:
    {{- include "writgate.backendEgress" . | nindent 4 }}
    {{- range $.Values.settings.egressAllow }}
    - to: [{ipBlock: {cidr: {{ quote . }}}}]
    {{- end }}
{{- if $.Values.migration.enabled }}
---
{{- /* The migration runs before the policy above is installed or changed, in a namespace that may deny all else. */}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "writgate.name" $ }}-migration
  labels:
    {{- include "writgate.labels" $ | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  podSelector:
    matchLabels:
      {{- include "writgate.selector" $ | nindent 6 }}
      app.kubernetes.io/component: migration
  policyTypes: [Ingress, Egress]
  egress:
    {{- include "writgate.backendEgress" . | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
