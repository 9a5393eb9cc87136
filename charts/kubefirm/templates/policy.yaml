{{- /*
What people may write into status: one decision, under their own name, and items in the inbox.
No other status field is named, so a new one is protected without an edit here. The policy stays
after an uninstall, as the CRDs do: the controller trusts no decision that it did not cover.
*/}}
{{- define "kubefirm.policy" -}}
apiVersion: admissionregistration.k8s.io/v1
metadata:
  name: kubefirm-status
  labels: {{- include "kubefirm.labels" (list . "policy") | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
{{- end }}
kind: ValidatingAdmissionPolicy
{{ include "kubefirm.policy" . }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kubefirm.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [companies/status, agents/status, issues/status]
  matchConditions:
    - name: not-the-controller
      expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:kubefirm-controller'
  variables:
    - {name: after, expression: "dyn(object).?status.orValue({})"}
    - {name: before, expression: "dyn(oldObject).?status.orValue({})"}
    - {name: conditions, expression: "variables.after.?conditions.orValue([])"}
    - {name: oldConditions, expression: "variables.before.?conditions.orValue([])"}
    - {name: decisions, expression: "variables.conditions.filter(c, !(c in variables.oldConditions))"}
    - {name: inbox, expression: "variables.after.?inbox.orValue([])"}
    - {name: oldInbox, expression: "variables.before.?inbox.orValue([])"}
    - name: corrections
      expression: variables.inbox.filter(i, i.verb == 'correct' && !(i in variables.oldInbox))
  validations:
    - message: only the controller writes status, apart from decisions and the inbox
      expression: >-
        variables.after.all(k, k in ['conditions', 'inbox']
          || (k in variables.before && variables.after[k] == variables.before[k]))
        && variables.before.all(k, k in ['conditions', 'inbox'] || k in variables.after)
    - message: conditions cannot be added or removed
      expression: >-
        size(variables.conditions) == size(variables.oldConditions)
        && variables.oldConditions.all(o, variables.conditions.exists(c, c.type == o.type))
    - message: deciding needs the RBAC verb approve, as the ClusterRole kubefirm-approver has it
      reason: Forbidden
      expression: >-
        size(variables.decisions) == 0 || authorizer.group(request.resource.group).resource(request.resource.resource)
          .namespace(request.namespace).name(request.name).check('approve').allowed()
    - message: only a pending approval can be decided, one at a time; a decision is final
      expression: >-
        size(variables.decisions) <= 1 && variables.decisions.all(c, variables.oldConditions.exists(o,
          o.type == c.type && o.status == 'Unknown' && has(o.request)))
    - message: this is not the request that is pending; read it again
      expression: >-
        variables.decisions.all(c, variables.oldConditions.exists(o, o.type == c.type && c.?request == o.?request
          && c.?message == o.?message && c.?observedGeneration == o.?observedGeneration))
    - message: a decision is status "True" with reason Approved, or status "False" with reason Rejected
      expression: >-
        variables.decisions.all(c, [c.status, c.reason] in [['True', 'Approved'], ['False', 'Rejected']])
    - messageExpression: "'decidedBy must be your own user name, ' + request.userInfo.username"
      expression: variables.decisions.all(c, c.?decidedBy.orValue('') == request.userInfo.username)
    - message: inbox items can only be added
      expression: variables.oldInbox.all(i, i in variables.inbox)
    - messageExpression: "'an inbox item must be by your own user name, ' + request.userInfo.username"
      expression: variables.inbox.all(i, i.by == request.userInfo.username || i in variables.oldInbox)
    - message: correcting a cost needs the RBAC verb approve, as the ClusterRole kubefirm-approver has it
      reason: Forbidden
      expression: >-
        size(variables.corrections) == 0 || authorizer.group(request.resource.group).resource(request.resource.resource)
          .namespace(request.namespace).name(request.name).check('approve').allowed()
    {{- /* The controller corrects a call to a platform provider only if the item says that it is one. */}}
    - message: correcting a platform provider's cost needs the RBAC verb approve on companies in {{ .Release.Namespace }}
      reason: Forbidden
      expression: >-
        !variables.corrections.exists(i, has(i.correction) && has(i.correction.platform) && i.correction.platform == true)
          || authorizer.group(request.resource.group).resource('companies')
          .namespace('{{ .Release.Namespace }}').check('approve').allowed()
---
kind: ValidatingAdmissionPolicyBinding
{{ include "kubefirm.policy" . }}
spec: {policyName: kubefirm-status, validationActions: [Deny]}
