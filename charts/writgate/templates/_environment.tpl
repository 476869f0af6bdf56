{{/* Takes variables by name, each with a key of a Secret. */}}
{{- define "writgate.secretVariables" -}}
{{- range $name, $secret := . }}
{{- if $secret.name }}
- name: {{ $name }}
  valueFrom: {secretKeyRef: {{ toJson $secret }}}
{{- end }}
{{- end }}
{{- end -}}

{{/* Takes variables by name, and leaves out the empty ones. */}}
{{- define "writgate.variables" -}}
{{- range $name, $value := . }}
{{- if $value }}
- {name: {{ $name }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- end -}}

{{/* The settings of the API or a worker. It takes (list ROOT COMPONENT). */}}
{{- define "writgate.environment" -}}
{{- $root := first . -}}
{{- $values := $root.Values -}}
{{- with $values.secrets }}
{{- include "writgate.secretVariables" (dict
  "WRITGATE_DATABASE_URL" .databaseUrl
  "WRITGATE_MASTER_KEY" .masterKey
  "WRITGATE_SPARE_MASTER_KEY" .spareMasterKey
  "WRITGATE_REDIS_URL" .redisUrl
  "WRITGATE_REDIS_SENTINELS" .redisSentinels
  "WRITGATE_SMTP_URL" .smtpUrl
  "WRITGATE_OPERATOR_KEY" .operatorKey
) }}
{{- end }}
{{- with $values.settings }}
{{- include "writgate.variables" (dict
  "WRITGATE_EGRESS_ALLOW" (join "," .egressAllow)
  "WRITGATE_EGRESS_PROXIES" (join "," .egressProxies)
  "WRITGATE_MAX_SENDS_IN_FLIGHT" (int .maxSendsInFlight)
  "WRITGATE_RETENTION" .retention
  "WRITGATE_MAIL_FROM" .mailFrom
  "WRITGATE_SIGN_UP" .signUp
  "WRITGATE_LOG" .log
  "WRITGATE_LOG_FORMAT" .logFormat
) }}
{{- end }}
{{- include "writgate.variables" (dict
  "WRITGATE_LISTEN" (ternary "0.0.0.0:8080" "" (eq (last .) "api"))
  "WRITGATE_METRICS_LISTEN" "0.0.0.0:9464"
  "WRITGATE_PUBLIC_URL" (include "writgate.publicUrl" $root)
) }}
{{- if $values.tracing.endpoint }}
{{- include "writgate.variables" (dict
  "OTEL_EXPORTER_OTLP_ENDPOINT" $values.tracing.endpoint
  "OTEL_SERVICE_NAME" (printf "%s-%s" (include "writgate.name" $root) (last .))
  "OTEL_TRACES_SAMPLER" "parentbased_traceidratio"
  "OTEL_TRACES_SAMPLER_ARG" (toString $values.tracing.sampleRatio)
) }}
{{- end }}
{{- if or $values.ca.outbound.secret $values.ca.outbound.configMap }}
{{- /* This replaces the system's roots, so it names them too. */}}
- {name: SSL_CERT_DIR, value: "/etc/ssl/certs:/etc/writgate/outbound"}
{{- end }}
{{- with $values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end -}}
