image:
  repository: writgate
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The origin in review links, mail and sign-on. Empty for the ingress's host, or else http://localhost:8080.
publicUrl: ""

# Keys of Secrets that already exist. One with no name is not set.
secrets:
  databaseUrl: {name: writgate, key: database-url}
  masterKey: {name: writgate, key: master-key}
  spareMasterKey: {name: "", key: spare-master-key}
  redisUrl: {name: "", key: redis-url}
  redisSentinels: {name: "", key: redis-sentinels}
  smtpUrl: {name: "", key: smtp-url}
  operatorKey: {name: "", key: operator-key}

# Each is the variable of that name in docs/running.md. An empty one has Writgate's default.
settings:
  egressAllow: []
  egressProxies: []
  maxSendsInFlight: 256
  retention: 90d
  mailFrom: ""
  signUp: false
  log: ""
  logFormat: json

# More variables for every container, as in a container's `env`.
extraEnv: []

tracing:
  # A collector that takes OTLP over HTTP, such as http://collector.monitoring:4318. Empty for no traces.
  endpoint: ""
  # The share of traces kept, among calls whose agent has not decided.
  sampleRatio: 0.1

# Private certificate authorities, each from either a Secret or a ConfigMap.
ca:
  # Mounted as /etc/writgate/postgres/ca.crt, for `sslrootcert=` in the database's URL.
  postgres: {secret: "", configMap: "", key: ca.crt}
  # Trusted beside the public roots by all outbound TLS: Redis, upstreams, mail and sign-on.
  outbound: {secret: "", configMap: "", key: ca.crt}

api:
  # Unless autoscaling is on.
  replicas: 2
  # How long a stopping pod goes on serving, while load balancers learn that it is gone.
  preStopSeconds: 10
  # Keep a CPU limit. Without one, a process has threads and Postgres connections for every core of its node.
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {cpu: 2, memory: 1Gi}
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 6, cpuPercent: 75}
  disruptionBudget: {enabled: true, maxUnavailable: 1}

worker:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {cpu: 1, memory: 1Gi}
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 4, cpuPercent: 75}
  disruptionBudget: {enabled: true, maxUnavailable: 1}

# A job that runs before each install and upgrade. Without it, the first new pod migrates.
migration:
  enabled: true
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {cpu: 1, memory: 256Mi}

# For every pod, the migration's too.
pods:
  labels: {}
  annotations: {}
  # One that already exists. Its token is not mounted.
  serviceAccountName: ""
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}

service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # Empty if TLS ends before the ingress, or with its default certificate.
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: false
  # The peers that may reach the API, and the metrics. An empty list lets all in.
  apiFrom: []
  metricsFrom: []
  # Egress rules for Postgres, PgBouncer, Redis, its sentinels and the collector. Add a private proxy or mail relay.
  # DNS, public addresses and settings.egressAllow are always open.
  backends:
    - ports: [{port: 5432}, {port: 6432}, {port: 6379}, {port: 26379}, {port: 4318}]

# These two need the Prometheus Operator. Their labels are those by which your Prometheus selects them.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s

prometheusRule:
  enabled: false
  labels: {}
  # Where you publish docs/alerts.md. With it, each alert has a `runbook_url`.
  runbookUrl: ""

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
