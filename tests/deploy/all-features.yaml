# Values that turn on every part of the chart.
image: {repository: example/writgate, tag: "1.2", pullSecrets: [pull]}
secrets:
  databaseUrl: {name: postgres, key: tls-url}
  spareMasterKey: {name: writgate}
  redisUrl: {name: redis, key: master-url}
  redisSentinels: {name: redis, key: sentinels}
  smtpUrl: {name: writgate}
  operatorKey: {name: writgate}
settings:
  egressAllow: [127.0.0.0/8, "::1/128"]
  egressProxies: ["http://127.0.0.1:3128"]
  maxSendsInFlight: 1000000
  retention: 30d
  mailFrom: Writgate <writgate@northwind.test>
  signUp: true
  log: writgate=debug
extraEnv:
  - {name: OTEL_RESOURCE_ATTRIBUTES, value: deployment.environment.name=test}
tracing: {endpoint: "http://collector.test:4318", sampleRatio: 1}
ca:
  postgres: {secret: postgres, key: authority}
  outbound: {configMap: authorities}
api:
  preStopSeconds: 25
  autoscaling: {enabled: true}
worker:
  autoscaling: {enabled: true}
  disruptionBudget: {maxUnavailable: 50%}
pods:
  labels: {team: platform}
  annotations: {northwind.test/owner: platform}
  serviceAccountName: writgate
  priorityClassName: writgate
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{key: dedicated, operator: Exists}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: spot, operator: DoesNotExist}]}]
service:
  type: LoadBalancer
  annotations: {northwind.test/internal: "true"}
ingress:
  enabled: true
  className: public
  host: writgate.northwind.test
  tlsSecret: writgate-tls
  annotations: {northwind.test/max-body: 64m}
networkPolicy:
  enabled: true
  apiFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}, runbookUrl: "https://docs.northwind.test/alerts"}
dashboard: {enabled: true}
