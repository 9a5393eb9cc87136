{{- $self := list $ "gateway" -}}
{{ include "kubefirm.service" $self }}
  ports: [{name: http, port: 8080, targetPort: http{{ if .Values.gateway.tlsSecret }}, appProtocol: https{{ end }}}]
---
{{ include "kubefirm.server" $self }}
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
