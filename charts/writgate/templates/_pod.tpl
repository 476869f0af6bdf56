{{/* What all pods share. It takes (list ROOT COMPONENT), and ends inside the pod's spec. */}}
{{- define "writgate.pod" -}}
{{- $root := first . -}}
{{- $pods := $root.Values.pods -}}
metadata:
  labels:
    {{- include "writgate.labels" $root | nindent 4 }}
    app.kubernetes.io/component: {{ last . }}
    {{- with $pods.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with $pods.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  {{- /* The variables for a Service named writgate would begin as the settings do. */}}
  enableServiceLinks: false
  {{- range $field := list "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" "securityContext" }}
  {{- with get $pods $field }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with $root.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- with include "writgate.authorities" $root | fromYaml }}
  volumes:
    {{- range $name, $ca := . }}
    - name: {{ $name }}-ca
      {{- if $ca.secret }}
      secret:
        secretName: {{ quote $ca.secret }}
      {{- else }}
      configMap:
        name: {{ quote $ca.configMap }}
      {{- end }}
        items: [{key: {{ quote $ca.key }}, path: ca.crt}]
    {{- end }}
  {{- end }}
{{- end -}}

{{/* What all containers share. */}}
{{- define "writgate.container" -}}
name: writgate
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- with include "writgate.authorities" . | fromYaml }}
volumeMounts:
  {{- range $name, $_ := . }}
  - {name: {{ $name }}-ca, mountPath: /etc/writgate/{{ $name }}, readOnly: true}
  {{- end }}
{{- end }}
{{- end -}}

{{/* Those of `ca` that have a source. */}}
{{- define "writgate.authorities" -}}
{{- range $name, $ca := .Values.ca }}
{{- if or $ca.secret $ca.configMap }}
{{ $name }}: {{ toJson $ca }}
{{- end }}
{{- end }}
{{- end -}}
