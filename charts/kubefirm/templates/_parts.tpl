{{- define "kubefirm.image" -}}
{{- $missing := "image.repository is required. No image is published: build the Dockerfile, push it, and name it there" -}}
{{ required $missing .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The next three take (list $ COMPONENT). */}}
{{- define "kubefirm.selector" -}}
app.kubernetes.io/name: kubefirm
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "kubefirm.labels" -}}
{{ include "kubefirm.selector" . }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- end }}

{{- define "kubefirm.metadata" -}}
name: kubefirm-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "kubefirm.labels" . | nindent 2 }}
{{- end }}

{{/* What every pod's spec has. Takes (list $ UID VALUES), where VALUES say where it is scheduled. */}}
{{- define "kubefirm.pod" -}}
{{- $uid := index . 1 -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ $uid }}
  runAsGroup: {{ $uid }}
  fsGroup: {{ $uid }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $field, $value := pick (last .) "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "kubefirm.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "kubefirm.gatewayURL" -}}
http{{ if .Values.gateway.tlsSecret }}s{{ end }}://kubefirm-gateway.{{ .Release.Namespace }}.svc:8080
{{- end }}

{{/* What the servers' pods share. Takes (list $ COMPONENT). */}}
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

{{/* What the containers of kubefirm-server share. Takes (list $ COMPONENT), and ends inside env. */}}
{{- define "kubefirm.server" -}}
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

{{/* A ClusterRole, bound to a component's account. Takes (list $ COMPONENT NAME NAMESPACES), and ends before the
rules. With no NAMESPACES it is bound everywhere. */}}
{{- define "kubefirm.rights" -}}
{{- $root := first . }}
{{- $self := list $root (index . 1) }}
{{- $name := index . 2 }}
{{- range $namespace := last . | default (list "") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if $namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "kubefirm.labels" $self | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: kubefirm-{{ last $self }}, namespace: {{ $root.Release.Namespace | quote }}}
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "kubefirm.labels" $self | nindent 4 }}
{{- end }}

{{/* The namespaces that the install is confined to, with its own; an empty list if it is not confined. As JSON. */}}
{{- define "kubefirm.namespaces" -}}
{{ if .Values.namespaces }}{{ append .Values.namespaces .Release.Namespace | uniq | toJson }}{{ else }}[]{{ end }}
{{- end }}

{{/* A ServiceAccount and its rights in each company's namespace. Takes (list $ COMPONENT), and ends before the rules. */}}
{{- define "kubefirm.account" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "kubefirm.metadata" . | nindent 2 }}
---
{{- $namespaces := include "kubefirm.namespaces" (first .) | fromJsonArray }}
{{ include "kubefirm.rights" (list (first .) (last .) (printf "kubefirm-%s" (last .)) $namespaces) }}
{{- end }}
