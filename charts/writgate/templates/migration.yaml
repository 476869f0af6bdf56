{{- if .Values.migration.enabled }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "writgate.name" . }}-migration
  labels:
    {{- include "writgate.labels" . | nindent 4 }}
    app.kubernetes.io/component: migration
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    {{- include "writgate.pod" (list . "migration") | nindent 4 }}
      restartPolicy: Never
      containers:
        - {{ include "writgate.container" . | indent 10 | trim }}
          args: [migrate]
          env:
            {{- include "writgate.secretVariables" (dict "WRITGATE_DATABASE_URL" .Values.secrets.databaseUrl) | trim | nindent 12 }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          resources: {{ toJson .Values.migration.resources }}
{{- end }}
