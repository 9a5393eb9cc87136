{{- define "kubefirm.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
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

{{/* A workload's selector and pod template. Takes (list $ COMPONENT UID), and ends inside the pod's spec. */}}
{{- define "kubefirm.template" -}}
{{- $self := initial . -}}
{{- $values := get (first .).Values (last $self) -}}
selector:
  matchLabels: {{- include "kubefirm.selector" $self | nindent 4 }}
template:
  metadata:
    labels: {{- include "kubefirm.labels" $self | nindent 6 }}
    {{- with $values.podAnnotations }}
    annotations: {{ toJson . }}
    {{- end }}
  spec:
    {{- include "kubefirm.pod" (list (first .) (last .) $values) | nindent 4 }}
{{- end }}

{{/* Takes (list $ COMPONENT), and ends inside spec. */}}
{{- define "kubefirm.service" -}}
apiVersion: v1
kind: Service
metadata: {{- include "kubefirm.metadata" . | nindent 2 }}
spec:
  selector: {{- include "kubefirm.selector" . | nindent 4 }}
{{- end }}
