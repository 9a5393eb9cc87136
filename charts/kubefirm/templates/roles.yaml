{{- /* Roles for people. Bind them in a company's namespace. Takes (list $ NAME BUILT-IN-ROLES-THAT-GET-IT). */}}
{{- define "kubefirm.role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubefirm-{{ index . 1 }}
  labels:
    {{- include "kubefirm.labels" (list (first .) (index . 1)) | nindent 4 }}
    {{- range last . }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
    {{- end }}
rules:
  - apiGroups: [kubefirm.io]
    resources: [companies, agents, issues, companies/status, agents/status, issues/status]
    verbs: [get, list, watch]
  {{- if not (has "view" (last .)) }}
  # The gateway shows a company's history to whoever can get a token of this rightless account.
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [kubefirm-reader], verbs: [create]}
  {{- end }}
{{- end }}
{{- /* The role view reads no Secret, and transcripts can hold some. So it gets the objects, and no history. */}}
{{ include "kubefirm.role" (list $ "objects" (list "view")) }}
---
{{ include "kubefirm.role" (list $ "viewer" (list)) }}
---
{{ include "kubefirm.role" (list $ "editor" (list "edit" "admin")) }}
  - apiGroups: [kubefirm.io]
    resources: [companies, agents, issues]
    verbs: [create, update, patch, delete, deletecollection]
  # For the inbox. The admission policy allows nothing else there without the verb approve.
  - {apiGroups: [kubefirm.io], resources: [companies/status, agents/status, issues/status], verbs: [patch]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [kubefirm-ingester], verbs: [create]}
---
{{- /* Part of no built-in role: who may edit must not thereby approve the edit. */}}
{{ include "kubefirm.role" (list $ "approver" (list)) }}
  - {apiGroups: [kubefirm.io], resources: [companies/status, agents/status, issues/status], verbs: [patch]}
  - {apiGroups: [kubefirm.io], resources: [companies, agents, issues], verbs: [approve]}
