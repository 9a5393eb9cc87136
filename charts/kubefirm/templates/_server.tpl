{{/* The Deployment of one role of kubefirm-server. Takes (list $ COMPONENT), and ends inside the container's env. */}}
{{- define "kubefirm.server" -}}
{{- $values := get (first .).Values (last .) -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "kubefirm.metadata" . | nindent 2 }}
spec:
  {{- if hasKey $values "replicas" }}
  replicas: {{ $values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- else }}
  replicas: 1
  strategy: {type: Recreate}
  {{- end }}
  {{- include "kubefirm.template" (append . 65532) | nindent 2 }}
      serviceAccountName: kubefirm-{{ last . }}
      {{- with $values.terminationGracePeriodSeconds }}
      terminationGracePeriodSeconds: {{ . }}
      {{- end }}
      {{- include "kubefirm.serverPod" . | nindent 6 }}
      containers:
        - {{ include "kubefirm.serverContainer" . | indent 10 | trim }}
{{- end }}

{{- define "kubefirm.serverPod" -}}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels: {{- include "kubefirm.selector" $ | nindent 8 }}
  {{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- with (first .).Values.gateway.tlsSecret }}
  - name: tls
    secret:
      secretName: {{ quote . }}
      items:
        {{- range eq (last $) "gateway" | ternary (list "tls.crt" "tls.key") (list "ca.crt") }}
        - {key: {{ . }}, path: {{ . }}}
        {{- end }}
  {{- end }}
{{- end }}

{{- define "kubefirm.serverContainer" -}}
{{- $root := first . -}}
{{- $tls := $root.Values.gateway.tlsSecret -}}
{{- $scheme := and $tls (eq (last .) "gateway") | empty | ternary "HTTP" "HTTPS" -}}
name: {{ last . }}
image: {{ include "kubefirm.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
command: [kubefirm-server, {{ last . }}]
ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]
resources: {{ toJson (get $root.Values (last .)).resources }}
{{ include "kubefirm.restricted" . }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if $tls }}
  - {name: tls, mountPath: /etc/kubefirm/tls, readOnly: true}
  {{- end }}
# It waits for the database and migrates it before it answers.
startupProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
  periodSeconds: 1
  failureThreshold: 600
livenessProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
  periodSeconds: 3
  timeoutSeconds: 3
env:
  - {name: KUBEFIRM_NAMESPACE, value: {{ $root.Release.Namespace | quote }}}
  - {name: KUBEFIRM_LOG_LEVEL, value: {{ $root.Values.logLevel }}}
  - {name: KUBEFIRM_LOG_FORMAT, value: {{ $root.Values.logFormat }}}
  {{- if $tls }}
  - {name: KUBEFIRM_TLS, value: /etc/kubefirm/tls}
  {{- end }}
  {{- with $root.Values.database.existingSecret }}
  - name: KUBEFIRM_DATABASE_URI
    valueFrom: {secretKeyRef: {name: {{ quote . }}, key: uri}}
  {{- else }}
  - name: KUBEFIRM_DATABASE_URI
    value: postgresql://kubefirm@kubefirm-postgres.{{ $root.Release.Namespace }}.svc:5432/kubefirm
  - name: PGPASSWORD
    valueFrom: {secretKeyRef: {name: kubefirm-postgres, key: password}}
  {{- end }}
{{- end }}
