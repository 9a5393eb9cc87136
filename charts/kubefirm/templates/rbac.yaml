{{ include "kubefirm.account" (list $ "controller") }}
rules:
  - apiGroups: [kubefirm.io]
    resources: [companies, agents, issues]
    verbs: [get, list, watch]
  - apiGroups: [kubefirm.io]
    resources: [companies/status, agents/status, issues/status]
    verbs: [patch]
  # Routines, agents and triggers file Issues, which are pruned later. Agents hire Agents.
  - apiGroups: [kubefirm.io]
    resources: [issues]
    verbs: [create, delete]
  - apiGroups: [kubefirm.io]
    resources: [agents]
    verbs: [create]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, list, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list]
  # The two rightless accounts through which the plugin reads. RBAC cannot limit create to their names.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [create]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [kubefirm-reader, kubefirm-ingester]
    verbs: [get]
---
{{ include "kubefirm.account" (list $ "gateway") }}
rules:
  # Does the pod that is asking belong to the run's Job?
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  # Provider keys, by the names that Companies give.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
{{ include "kubefirm.account" (list $ "embedder") }}
rules:
  # It asks only for those labelled kubefirm.io/knowledge, but RBAC cannot select by label.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
