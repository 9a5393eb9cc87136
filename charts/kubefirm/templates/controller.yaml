{{- $self := list $ "controller" }}
{{- $image := dict "image" (include "kubefirm.image" $) "imagePullPolicy" .Values.image.pullPolicy -}}
# One replica leads, and the others stand by.
{{ include "kubefirm.server" $self }}
            - name: KUBEFIRM_GATEWAY_URL
              value: {{ include "kubefirm.gatewayURL" . }}
            - name: KUBEFIRM_PLATFORM
              value: {{ pick .Values "providers" "tenants" | toJson | quote }}
            - name: KUBEFIRM_RUNS
              value: {{ merge $image .Values.runs | toJson | quote }}
            - name: KUBEFIRM_COMPANY_METRICS
              value: {{ quote .Values.metrics.companies }}
            - name: KUBEFIRM_NAMESPACES
              value: {{ include "kubefirm.namespaces" . | quote }}
            {{- with .Values.retention.transcriptDays }}
            - name: KUBEFIRM_TRANSCRIPT_DAYS
              value: {{ toJson . | quote }}
            {{- end }}
            {{- with .Values.tracing.endpoint }}
            - name: KUBEFIRM_OTLP_ENDPOINT
              value: {{ quote . }}
            {{- end }}
            {{- with .Values.tracing.headersSecret }}
            - name: OTEL_EXPORTER_OTLP_HEADERS
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: headers}}
            {{- end }}
            - name: KUBEFIRM_SWEEP_INTERVAL
              value: {{ .Values.controller.sweepIntervalSeconds | toJson | quote }}
