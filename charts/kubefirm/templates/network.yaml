{{- /* A policy for one of the chart's components. Takes (list $ COMPONENT), and ends inside spec. */}}
{{- define "kubefirm.network" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "kubefirm.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "kubefirm.selector" . | nindent 6 }}
{{- end }}

{{- /* Components as a peer, in the policy's own namespace. Takes a list of their names. */}}
{{- define "kubefirm.peer" -}}
podSelector:
  matchLabels: {app.kubernetes.io/name: kubefirm}
  matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: {{ toJson . }}}]
{{- end }}

{{- define "kubefirm.runPods" -}}
podSelector: {matchExpressions: [{key: kubefirm.io/run, operator: Exists}]}
{{- end }}

{{- define "kubefirm.dns" -}}
to: {{ toJson .Values.networkPolicy.dns }}
ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}, {protocol: UDP, port: 5353}, {protocol: TCP, port: 5353}]
{{- end }}

{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- if not .Values.database.existingSecret }}
{{ include "kubefirm.network" (list $ "postgres") }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - {{ include "kubefirm.peer" (list "controller" "gateway" "embedder") | indent 10 | trim }}
      ports: [{protocol: TCP, port: 5432}]
{{- end }}
---
{{ include "kubefirm.network" (list $ "controller") }}
  policyTypes: [Ingress]
  {{- with $policy.metricsFrom }}
  ingress:
    - {from: {{ toJson . }}, ports: [{protocol: TCP, port: 9090}]}
  {{- end }}
---
{{ include "kubefirm.network" (list $ "embedder") }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - {{ include "kubefirm.peer" (list "gateway") | indent 10 | trim }}
      ports: [{protocol: TCP, port: 8080}]
    {{- with $policy.metricsFrom }}
    - {from: {{ toJson . }}, ports: [{protocol: TCP, port: 9090}]}
    {{- end }}
---
{{ include "kubefirm.network" (list $ "gateway") }}
  policyTypes: [Ingress{{ if $policy.gatewayEgress }}, Egress{{ end }}]
  ingress:
    # By default from anywhere: no selector names the API server, through which the plugin calls.
    - ports: [{protocol: TCP, port: 8080}]
      {{- with $policy.gatewayFrom }}
      from:
        - {{ include "kubefirm.peer" (list "controller" "embedder") | indent 10 | trim }}
        - namespaceSelector: {}
          {{ include "kubefirm.runPods" $ }}
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- with $policy.metricsFrom }}
    - {from: {{ toJson . }}, ports: [{protocol: TCP, port: 9090}]}
    {{- end }}
  {{- with $policy.gatewayEgress }}
  egress:
    - {{ include "kubefirm.dns" $ | indent 6 | trim }}
    - to:
        - {{ include "kubefirm.peer" (list "postgres" "embedder") | indent 10 | trim }}
    {{- toYaml . | nindent 4 }}
  {{- end }}

{{- /* Policies add up. This one allows nothing unless it is asked to, so it leaves a default of deny as it is. */}}
{{- range concat .Values.namespaces $policy.runNamespaces $policy.gatewayOnlyNamespaces | uniq }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kubefirm-runs
  namespace: {{ quote . }}
  labels: {{- include "kubefirm.labels" (list $ "runs") | nindent 4 }}
spec:
  {{ include "kubefirm.runPods" $ }}
  {{- if has . $policy.gatewayOnlyNamespaces }}
  policyTypes: [Ingress, Egress]
  egress:
    - {{ include "kubefirm.dns" $ | indent 6 | trim }}
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ $.Release.Namespace | quote }}}}
          {{- include "kubefirm.peer" (list "gateway") | nindent 10 }}
      ports: [{protocol: TCP, port: 8080}]
  {{- else }}
  policyTypes: [Ingress]
  {{- end }}
{{- end }}
{{- end }}
