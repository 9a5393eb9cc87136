# Generated from operator/kubefirm/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: issues.kubefirm.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: kubefirm.io
  scope: Namespaced
  names:
    kind: Issue
    plural: issues
    singular: issue
    categories:
    - firm
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Assignee
      type: string
      jsonPath: .spec.assignee
      priority: 0
    - name: Phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: Attempts
      type: integer
      jsonPath: .status.attempts
      priority: 0
    - name: Cost
      type: string
      jsonPath: .status.costUSD
      priority: 0
    - name: Priority
      type: integer
      jsonPath: .spec.priority
      priority: 1
    - name: Title
      type: string
      jsonPath: .spec.title
      priority: 1
    - name: Status
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: A piece of work for an Agent. Once completed, it is not run again unless you ask.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 63
          spec:
            description: The desired state.
            properties:
              title:
                description: A one-line summary of the work.
                maxLength: 500
                minLength: 1
                type: string
              description:
                maxLength: 100000
                type: string
                description: The full description of the work.
              priority:
                default: 0
                description: Issues with a higher priority start first. With equal priority, the oldest starts first.
                maximum: 1000000
                minimum: -1000000
                type: integer
              budgetUSD:
                maximum: 1000000000
                minimum: 0
                type: number
                description: 'The most that the Issue and all its subtasks may ever spend. Default: no limit of
                  its own.'
              metadata:
                description: Any data, up to 32 KiB and 64 levels deep. It is stored, and the agent gets it in its
                  brief.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              assignee:
                maxLength: 63
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
                description: The Agent that works on the Issue. Without one, the Issue waits.
              parent:
                maxLength: 63
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
                description: The Issue that this is a subtask of. A parent starts after all its subtasks have ended.
              blockedBy:
                description: Issues that must complete before this one starts.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 100
                type: array
              suspend:
                default: false
                description: If true, the live runs of the Issue and its subtasks are cancelled, and no new ones
                  start.
                type: boolean
              rerun:
                maxLength: 100
                x-kubernetes-int-or-string: true
                description: To run the Issue again, set this to a value that it has never had.
            required:
            - title
            type: object
            x-kubernetes-validations:
            - fieldPath: .parent
              message: cannot change, because the Issue's costs are booked to its ancestors
              rule: has(self.parent) == has(oldSelf.parent) && (!has(self.parent) || self.parent == oldSelf.parent)
          status:
            description: The current state, as the controller reports it.
            properties:
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes. It is -1 until the controller
                  has seen the object.
                type: integer
              conditions:
                description: Ready means that the spec is accepted, Reconciling that it names something missing,
                  and Stalled that it cannot work.
                items:
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether the condition is true.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The reason, as one CamelCase word.
                      type: string
                    message:
                      description: The reason, as a sentence.
                      type: string
                    lastTransitionTime:
                      format: date-time
                      type: string
                      description: When the condition's status last changed.
                    observedGeneration:
                      type: integer
                      description: The generation of the spec that the condition describes.
                    request:
                      type: string
                      description: 'For an approval: a digest of exactly what is requested.'
                    decidedBy:
                      type: string
                      description: 'For an approval: the user who decided. The API server accepts only that user''s
                        own name.'
                  required:
                  - type
                  - status
                  - reason
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              inbox:
                description: Items that people send to the controller. It removes each item after storing it in
                  Postgres.
                items:
                  properties:
                    id:
                      description: Any text that no earlier item of this object has used. Each id is handled once.
                      maxLength: 64
                      minLength: 1
                      type: string
                    by:
                      description: Your own user name.
                      maxLength: 500
                      type: string
                    verb:
                      description: What to do. Each kind takes only some of the verbs.
                      enum:
                      - note
                      - retry
                      - wake
                      - comment
                      - stop
                      - resume
                      type: string
                    text:
                      maxLength: 10000
                      minLength: 1
                      type: string
                      description: The text of a comment or note, or the reason for a stop.
                    request:
                      maxLength: 100
                      type: string
                      description: 'For a note: the digest of the approval request that it is about.'
                    correction:
                      properties:
                        event:
                          description: The id of the estimated cost event.
                          maxLength: 36
                          pattern: ^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$
                          type: string
                        amountUSD:
                          description: What the provider really charged for the call.
                          maxLength: 22
                          pattern: ^[0-9]{1,9}(\.[0-9]{1,12})?$
                          type: string
                        platform:
                          default: false
                          description: Must be true for a call to a platform provider. That needs the verb approve
                            in the release namespace.
                          type: boolean
                      required:
                      - event
                      - amountUSD
                      type: object
                      description: 'For the verb correct: the estimate, and the real charge.'
                  required:
                  - id
                  - by
                  - verb
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .text
                    message: is required for the verbs comment and note, optional for stop, and not allowed for
                      others
                    rule: self.verb == 'stop' || has(self.text) == (self.verb in ['comment', 'note'])
                  - fieldPath: .request
                    message: is required for the verb note, and not allowed for others
                    rule: has(self.request) == (self.verb == 'note')
                  - fieldPath: .correction
                    message: is required for the verb correct, and not allowed for others
                    rule: has(self.correction) == (self.verb == 'correct')
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - id
                x-kubernetes-list-type: map
                default: []
              phase:
                enum:
                - open
                - in_progress
                - blocked
                - completed
                - failed
                type: string
                description: The Issue's progress.
              costUSD:
                type: string
                description: The total cost of the Issue and all its subtasks.
              budgetUSD:
                type: string
                description: The budget that applies now.
              summary:
                type: string
                description: The agent's latest summary, shortened. heartbeat_runs.output_summary has more of it.
              attempts:
                type: integer
                description: The attempts made since the Issue was last opened.
              lastRun:
                properties:
                  id:
                    description: The run's id in heartbeat_runs. Its Job and pod have it as the label kubefirm.io/run.
                    type: string
                  job:
                    type: string
                    description: The name of the run's Job.
                  agent:
                    description: The Agent that ran.
                    type: string
                  issue:
                    description: The Issue that the run worked on.
                    type: string
                  status:
                    description: The run's progress or result.
                    enum:
                    - pending
                    - running
                    - completed
                    - failed
                    - dry_run
                    type: string
                  triggeredBy:
                    description: 'What started the run: assignment, schedule, retry, resume, user, subtasks, approval,
                      answer or continue.'
                    type: string
                  reason:
                    type: string
                    description: Why the run failed, as one CamelCase word.
                  message:
                    type: string
                    description: Why the run failed, as a sentence.
                  startedAt:
                    format: date-time
                    type: string
                    description: When the adapter started.
                  completedAt:
                    format: date-time
                    type: string
                    description: When the run ended.
                required:
                - id
                - agent
                - issue
                - status
                - triggeredBy
                type: object
                description: The latest run.
            type: object
            default:
              observedGeneration: -1
        x-kubernetes-validations:
        - rule: self.spec.?parent.orValue('') != self.metadata.name
          message: an Issue cannot be its own parent
          fieldPath: .spec.parent
        - rule: '!has(self.spec.blockedBy) || !(self.metadata.name in self.spec.blockedBy)'
          message: an Issue cannot block itself
          fieldPath: .spec.blockedBy
