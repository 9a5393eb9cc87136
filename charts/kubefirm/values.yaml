# docs/install.md describes every value.

# No image is published: build the Dockerfile, push it, and name it here.
image:
  repository: ""  # required
  tag: ""  # default: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []  # [{name: ...}], in the release's namespace

logLevel: INFO
logFormat: json

metrics:
  companies: false  # each company's spend and work, which only a NetworkPolicy keeps from other tenants
  serviceMonitor: false  # these two need the Prometheus operator
  prometheusRule: false
  labels: {}  # on both, for your Prometheus to select them by
  dashboard: false  # a ConfigMap for Grafana's sidecar

tracing:
  endpoint: ""  # OTLP over HTTP, such as http://collector.monitoring:4318
  headersSecret: ""  # a Secret with the key `headers`

networkPolicy:
  enabled: true
  metricsFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  gatewayFrom: []  # peers beside runs and Kubefirm itself; default: any
  gatewayEgress: []  # rules beside DNS and Kubefirm itself; default: no limit
  runNamespaces: []  # beside `namespaces`: where nothing may connect to a run's pod
  gatewayOnlyNamespaces: []  # the same, and a run's pod reaches only DNS and the gateway
  dns:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}

namespaces: []  # the only ones that Kubefirm works in and has rights in; default: all

retention:
  transcriptDays: 0  # how long briefs, steps, messages and logs are kept; 0 keeps them for good

database:
  existingSecret: ""  # a Secret with the key `uri`; unset, the chart runs Postgres itself

# Providers whose keys no tenant can read. As on a Company, with Secrets in the release's namespace.
providers: []
# Who may use them, and up to what: {team-a: {monthlyBudgetUSD: 500, providers: [claude]}}
tenants: {}

plugin:
  # Who may reach the gateway through the API server. What each of them may read is for their roles to say.
  groups: ["system:authenticated"]

controller:
  replicas: 2
  sweepIntervalSeconds: 300
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

gateway:
  replicas: 2
  tlsSecret: ""  # a Secret with tls.crt, tls.key and ca.crt
  holdWaitSeconds: 60
  terminationGracePeriodSeconds: 900
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# What gives memories and documents their vectors: by default, the small multilingual model in the image.
embedder:
  # provider: openai  # one of the providers above, or each Company's own of that name; metered
  # model: text-embedding-3-small
  # dimensions: 512   # for a model that takes it
  resources:
    requests: {cpu: 100m, memory: 640Mi}
    limits: {memory: 2Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

runs:
  imagePullSecrets: []  # [{name: ...}], in each company's namespace
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 2Gi}
  startDeadline: 10m
  jobTTL: 10m

postgres:
  image: pgvector/pgvector:0.8.1-pg18
  storage: 10Gi
  storageClassName: ""  # default: the cluster's
  resources:
    requests: {cpu: 100m, memory: 320Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
