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
