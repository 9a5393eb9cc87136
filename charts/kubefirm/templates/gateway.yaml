{{- $self := list $ "gateway" -}}
{{- if not ((.Values.gateway.resources).limits).memory }}
{{- fail "gateway.resources.limits.memory is required: the gateway admits requests by it" }}
{{- end -}}
apiVersion: v1
kind: Service
metadata: {{- include "kubefirm.metadata" $self | nindent 2 }}
spec:
  selector: {{- include "kubefirm.selector" $self | nindent 4 }}
  ports: [{name: http, port: 8080, targetPort: http{{ if .Values.gateway.tlsSecret }}, appProtocol: https{{ end }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "kubefirm.metadata" $self | nindent 2 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "kubefirm.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "kubefirm.labels" $self | nindent 8 }}
      {{- with .Values.gateway.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: kubefirm-gateway
      terminationGracePeriodSeconds: {{ .Values.gateway.terminationGracePeriodSeconds }}
      {{- include "kubefirm.pod" (list $ 65532 .Values.gateway) | nindent 6 }}
      {{- include "kubefirm.serverPod" $self | nindent 6 }}
      containers:
        - {{ include "kubefirm.server" $self | indent 10 | trim }}
            - name: KUBEFIRM_EMBEDDER_URL
              value: http://kubefirm-embedder.{{ .Release.Namespace }}.svc:8080
            - name: KUBEFIRM_EMBEDDER
              value: {{ pick .Values.embedder "provider" "model" "dimensions" | toJson | quote }}
            - name: KUBEFIRM_HOLD_WAIT
              value: {{ .Values.gateway.holdWaitSeconds | toJson | quote }}
            - name: KUBEFIRM_MEMORY_LIMIT_MIB
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}
          # Calls keep arriving until every node has dropped this pod from the Service.
          lifecycle:
            preStop: {sleep: {seconds: 3}}
