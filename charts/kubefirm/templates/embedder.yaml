{{- $self := list $ "embedder" -}}
{{ include "kubefirm.service" $self }}
  ports: [{name: http, port: 8080, targetPort: http}]
---
# It has no replicas: two at once would embed the same text twice. While it is away, search goes by words.
{{ include "kubefirm.server" $self }}
            - name: KUBEFIRM_GATEWAY_URL
              value: {{ include "kubefirm.gatewayURL" . }}
            - name: KUBEFIRM_EMBEDDER
              value: {{ pick .Values.embedder "provider" "model" "dimensions" | toJson | quote }}
            - name: KUBEFIRM_NAMESPACES
              value: {{ include "kubefirm.namespaces" $ | quote }}
            - name: KUBEFIRM_SWEEP_INTERVAL
              value: {{ .Values.controller.sweepIntervalSeconds | toJson | quote }}
