{{- /* What values.schema.json cannot refuse, or not in clear words. */}}
{{- if not .Values.image.repository }}
  {{- fail "image.repository is required. No image is published: build the Dockerfile, push it, and name it there" }}
{{- end }}
{{- if not ((.Values.gateway.resources).limits).memory }}
  {{- fail "gateway.resources.limits.memory is required: the gateway admits requests by it" }}
{{- end }}
{{- $offered := list }}
{{- range $index, $provider := .Values.providers }}
  {{- if has .name $offered }}
    {{- fail (printf "providers[%d].name: %s is there twice" $index .name) }}
  {{- end }}
  {{- if and (eq .name ($.Values.embedder.provider | default "")) (ne .api "openai") }}
    {{- fail (printf "embedder.provider: %s speaks %s, and only openai has embeddings" .name .api) }}
  {{- end }}
  {{- $offered = append $offered .name }}
{{- end }}
{{- range $namespace, $tenant := .Values.tenants }}
  {{- range $tenant.providers }}
    {{- if not (has . $offered) }}
      {{- fail (printf "tenants.%s.providers names %s, which is not in providers" $namespace .) }}
    {{- end }}
  {{- end }}
{{- end }}
