# Generated from operator/kubefirm/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: companies.kubefirm.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: kubefirm.io
  scope: Namespaced
  names:
    kind: Company
    plural: companies
    singular: company
    categories:
    - firm
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Budget
      type: string
      jsonPath: .status.budgetUSD
      priority: 0
    - name: Spent
      type: string
      jsonPath: .status.spentUSD
      priority: 0
    - name: Held
      type: string
      jsonPath: .status.heldUSD
      priority: 1
    - name: Running
      type: integer
      jsonPath: .status.activeRuns
      priority: 0
    - name: Agents
      type: integer
      jsonPath: .status.agents
      priority: 0
    - name: Open
      type: integer
      jsonPath: .status.openIssues
      priority: 0
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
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
        description: A company of agents, with its budget and model providers. A namespace can have only one.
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
              monthlyBudgetUSD:
                description: The most that all Agents together may spend in a calendar month. At 0, nothing runs.
                maximum: 1000000000
                minimum: 0
                type: number
              displayName:
                maxLength: 500
                minLength: 1
                type: string
                description: 'The name shown to people. Default: the object''s name.'
              timezone:
                default: UTC
                description: The IANA time zone for budget periods, windows and schedules.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be an IANA time zone, such as Europe/Berlin
                  rule: self.matches('^[A-Z]') && self != 'Local' && timestamp('2000-01-01T00:00:00Z').getHours(self)
                    >= 0
              strategy:
                maxLength: 100000
                type: string
                description: The company's goals. Every agent gets them in its brief.
              suspend:
                default: false
                description: If true, live runs are cancelled and no new runs start.
                type: boolean
              maxConcurrentRuns:
                default: 10
                description: How many live runs the whole company may have.
                maximum: 10000
                minimum: 1
                type: integer
              windows:
                description: 'The working hours in which runs may start. Default: always.'
                items:
                  properties:
                    days:
                      items:
                        enum:
                        - Mon
                        - Tue
                        - Wed
                        - Thu
                        - Fri
                        - Sat
                        - Sun
                        type: string
                      maxItems: 7
                      minItems: 1
                      type: array
                      description: 'The days on which the window opens. Default: every day.'
                    from:
                      default: 00:00
                      description: The time when the window opens, such as "09:00".
                      maxLength: 5
                      pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                      type: string
                    to:
                      default: '24:00'
                      description: The time when the window closes. A time before `from` means the next day.
                      maxLength: 5
                      pattern: ^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: from and to must differ
                    rule: self.from != self.to
                maxItems: 50
                type: array
              metadata:
                description: Any data, up to 32 KiB and 64 levels deep. It is stored, and every agent gets it in
                  its brief.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              providers:
                description: The model providers that agents can call through the gateway.
                items:
                  properties:
                    name:
                      description: The name that an Agent gives in adapter.provider.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    api:
                      description: The API that the provider speaks.
                      enum:
                      - openai
                      - anthropic
                      type: string
                    baseURL:
                      maxLength: 2000
                      type: string
                      x-kubernetes-validations:
                      - message: must be an http:// or https:// URL with no user name or password in it
                        rule: self.matches('^https?://[^/@?#\\s]+(/\\S*)?$')
                      description: 'The base URL, in the form that the API''s SDK takes. Default: OpenAI''s or Anthropic''s
                        own URL.'
                    vendor:
                      enum:
                      - openai
                      - azure
                      - anthropic
                      - openrouter
                      - gemini
                      - xai
                      - mistral
                      - deepseek
                      - groq
                      - llama.cpp
                      - vllm
                      - ollama
                      - self-hosted
                      type: string
                      description: 'The vendor whose prices and billing rules apply. Default: detected from baseURL,
                        or else self-hosted.'
                    apiKeySecretRef:
                      properties:
                        name:
                          description: The name of an object in the same namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                        key:
                          description: The key to read from that object.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                      required:
                      - name
                      - key
                      type: object
                      description: 'The Secret with the API key. Only the gateway reads it. Default: no key is sent.'
                    apiKeyHeader:
                      maxLength: 100
                      pattern: ^[A-Za-z0-9][-_A-Za-z0-9]*$
                      type: string
                      description: 'The header for the key, such as api-key for Azure. Default: the API''s usual
                        header.'
                    prices:
                      description: Prices that add to or override the built-in catalogue. A model with no price
                        cannot be called.
                      items:
                        properties:
                          inputPerMillionUSD:
                            maximum: 1000000000
                            minimum: 0
                            type: number
                            description: Dollars per million input tokens.
                          outputPerMillionUSD:
                            maximum: 1000000000
                            minimum: 0
                            type: number
                            description: Dollars per million output tokens, reasoning included.
                          cacheReadPerMillionUSD:
                            maximum: 1000000000
                            minimum: 0
                            type: number
                            description: 'Dollars per million input tokens read from the provider''s cache. Default:
                              the input price.'
                          cacheWritePerMillionUSD:
                            maximum: 1000000000
                            minimum: 0
                            type: number
                            description: 'Dollars per million input tokens written to the provider''s cache. Default:
                              1.25 times the input price.'
                          longCacheWritePerMillionUSD:
                            maximum: 1000000000
                            minimum: 0
                            type: number
                            description: 'The write price for a cache that lasts an hour or more. Default: twice
                              the input price, or the ordinary write price if that is higher.'
                          model:
                            description: The model's name, exactly as requests give it.
                            maxLength: 200
                            minLength: 1
                            type: string
                          pricedAs:
                            maxLength: 200
                            minLength: 1
                            type: string
                            description: Use the prices of this model from the built-in catalogue, for example for
                              an Azure deployment.
                          longContext:
                            properties:
                              inputPerMillionUSD:
                                maximum: 1000000000
                                minimum: 0
                                type: number
                                description: Dollars per million input tokens.
                              outputPerMillionUSD:
                                maximum: 1000000000
                                minimum: 0
                                type: number
                                description: Dollars per million output tokens, reasoning included.
                              cacheReadPerMillionUSD:
                                maximum: 1000000000
                                minimum: 0
                                type: number
                                description: 'Dollars per million input tokens read from the provider''s cache.
                                  Default: the input price.'
                              cacheWritePerMillionUSD:
                                maximum: 1000000000
                                minimum: 0
                                type: number
                                description: 'Dollars per million input tokens written to the provider''s cache.
                                  Default: 1.25 times the input price.'
                              longCacheWritePerMillionUSD:
                                maximum: 1000000000
                                minimum: 0
                                type: number
                                description: 'The write price for a cache that lasts an hour or more. Default: twice
                                  the input price, or the ordinary write price if that is higher.'
                              aboveTokens:
                                description: If a call has more input tokens than this, these prices apply to all
                                  its tokens.
                                maximum: 100000000
                                minimum: 1
                                type: integer
                            required:
                            - aboveTokens
                            type: object
                            x-kubernetes-validations:
                            - message: give inputPerMillionUSD and outputPerMillionUSD
                              rule: has(self.inputPerMillionUSD) && has(self.outputPerMillionUSD)
                            description: The prices for a call with a long input.
                          contextWindow:
                            maximum: 100000000
                            minimum: 1
                            type: integer
                            description: 'The most tokens that one call can have. It limits the hold for images
                              and files. Default: the catalogue''s value.'
                        required:
                        - model
                        type: object
                        x-kubernetes-validations:
                        - message: give either pricedAs, or inputPerMillionUSD and outputPerMillionUSD
                          rule: 'has(self.pricedAs) ? !has(self.longContext) && !has(self.inputPerMillionUSD) &&
                            !has(self.outputPerMillionUSD) && !has(self.cacheReadPerMillionUSD) && !has(self.cacheWritePerMillionUSD)
                            && !has(self.longCacheWritePerMillionUSD) : has(self.inputPerMillionUSD) && has(self.outputPerMillionUSD)'
                      maxItems: 500
                      type: array
                      x-kubernetes-list-map-keys:
                      - model
                      x-kubernetes-list-type: map
                    responseTimeout:
                      maxLength: 24
                      pattern: ^([0-9]{1,7}[hms]){1,3}$
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration such as 90s or 1h30m, from 1s to 1h
                        rule: duration(self) >= duration('1s') && duration(self) <= duration('1h')
                      description: 'How long the provider may stay silent during a call before it counts as unavailable.
                        Default: 15m for a hosted vendor, and no limit for any other server.'
                    resetOverruns:
                      maxLength: 500
                      minLength: 1
                      type: string
                      description: To clear this provider's cost overruns after you fix their cause, set this to
                        any new value.
                  required:
                  - name
                  - api
                  type: object
                  x-kubernetes-validations:
                  - message: baseURL is required when vendor differs from api
                    rule: '!has(self.vendor) || has(self.baseURL) || self.vendor == self.api'
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              usagePlans:
                description: Daily limits and allowed models. An Agent chooses a plan with usagePlan.
                items:
                  properties:
                    name:
                      description: The name that an Agent gives in usagePlan.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    dailyRequests:
                      maximum: 1000000000000000
                      minimum: 0
                      type: integer
                      description: 'Model calls that each Agent on the plan may make in a day. Default: no limit.'
                    dailyTokens:
                      maximum: 1000000000000000
                      minimum: 0
                      type: integer
                      description: 'Input and output tokens that each Agent on the plan may use in a day. Default:
                        no limit.'
                    models:
                      items:
                        maxLength: 200
                        minLength: 1
                        type: string
                      maxItems: 100
                      minItems: 1
                      type: array
                      description: 'The models that Agents on the plan may call. * matches anything. Default: all.'
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              approvals:
                properties:
                  requireFor:
                    description: 'The edits by people that need approval. With tool_call, every call to an MCP server
                      needs it. An agent''s requests always need approval. Default: none.'
                    items:
                      enum:
                      - hire_agent
                      - terminate_agent
                      - strategy_change
                      - budget_increase
                      - tool_call
                      type: string
                    maxItems: 5
                    type: array
                    x-kubernetes-list-type: set
                  expireAfter:
                    default: 72h
                    description: How long a request waits for a decision before it expires.
                    maxLength: 24
                    pattern: ^([0-9]{1,7}[hms]){1,3}$
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m, from 1s to 8760h
                      rule: duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                type: object
                default:
                  requireFor: []
                  expireAfter: 72h
                description: Which edits need a person's approval, and how long a request waits.
              guardrails:
                description: Rules that check prompts, answers and tool calls. They are tried in order.
                items:
                  properties:
                    name:
                      description: The name under which the rule's verdicts are recorded.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    stage:
                      description: 'What the rule checks: the text sent to a model, the model''s answer, or the
                        name of a called tool.'
                      enum:
                      - input
                      - output
                      - tool
                      type: string
                    match:
                      description: An RE2 regular expression. It may match anywhere in a text, but must match a
                        tool's whole name.
                      maxLength: 1000
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must be a valid RE2 regular expression
                        rule: '''''.matches(self) == ''''.matches(self)'
                    verdict:
                      description: What happens on a match. flag only records it. The first matching rule with another
                        verdict decides.
                      enum:
                      - allow
                      - flag
                      - block
                      - review
                      type: string
                    message:
                      maxLength: 500
                      minLength: 1
                      type: string
                      description: An explanation, which is shown to the agent and recorded.
                  required:
                  - name
                  - stage
                  - match
                  - verdict
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .verdict
                    message: review is only for stage tool, because a model call cannot wait for a person
                    rule: self.verdict != 'review' || self.stage == 'tool'
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              triggers:
                description: Webhooks that create Issues.
                items:
                  properties:
                    name:
                      description: 'The last part of the trigger''s URL on the gateway: /hooks/NAMESPACE/NAME.'
                      maxLength: 63
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    tokenSecretRef:
                      properties:
                        name:
                          description: The name of an object in the same namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                        key:
                          description: The key to read from that object.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                      required:
                      - name
                      - key
                      type: object
                      description: The Secret with the bearer token that senders must present.
                    issue:
                      properties:
                        title:
                          description: A template for the Issue's title.
                          maxLength: 500
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: every {{ must begin a look-up, such as {{ alerts[0].status }} or {{ labels['a.b']
                              }}
                            rule: self.matches(r'''^(?:[^{]|\{[^{]|\{\{ *(\.|\.?(?:[\w-]+|\[(?:\d{1,6}|"[^"]*"|'[^']*')\])(?:\.[\w-]+|\[(?:\d{1,6}|"[^"]*"|'[^']*')\])*)
                              *\}\})*\{?$''')
                        description:
                          maxLength: 10000
                          type: string
                          x-kubernetes-validations:
                          - message: every {{ must begin a look-up, such as {{ alerts[0].status }} or {{ labels['a.b']
                              }}
                            rule: self.matches(r'''^(?:[^{]|\{[^{]|\{\{ *(\.|\.?(?:[\w-]+|\[(?:\d{1,6}|"[^"]*"|'[^']*')\])(?:\.[\w-]+|\[(?:\d{1,6}|"[^"]*"|'[^']*')\])*)
                              *\}\})*\{?$''')
                          description: 'A template for the Issue''s description. Default: the whole payload.'
                        priority:
                          default: 0
                          description: Issues with a higher priority start first. With equal priority, the oldest
                            starts first.
                          maximum: 1000000
                          minimum: -1000000
                          type: integer
                        budgetUSD:
                          maximum: 1000000000
                          minimum: 0
                          type: number
                          description: 'The most that the Issue and all its subtasks may ever spend. Default: no
                            limit of its own.'
                        metadata:
                          description: Any data, up to 32 KiB and 64 levels deep. It is stored, and the agent gets
                            it in its brief.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        assignee:
                          description: The Agent that works on the Issue.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - title
                      - assignee
                      type: object
                      description: The Issue to create. In a template, {{ a.b[0] }} is a value from the payload,
                        and {{ . }} is all of it.
                    dedupeKey:
                      maxLength: 500
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: every {{ must begin a look-up, such as {{ alerts[0].status }} or {{ labels['a.b']
                          }}
                        rule: self.matches(r'''^(?:[^{]|\{[^{]|\{\{ *(\.|\.?(?:[\w-]+|\[(?:\d{1,6}|"[^"]*"|'[^']*')\])(?:\.[\w-]+|\[(?:\d{1,6}|"[^"]*"|'[^']*')\])*)
                          *\}\})*\{?$''')
                      description: 'A template for a key. No Issue is created while an unfinished one has the same
                        key. Default: the whole payload.'
                    maxOpen:
                      default: 10
                      description: How many of the trigger's Issues may be unfinished at once.
                      maximum: 1000
                      minimum: 1
                      type: integer
                  required:
                  - name
                  - tokenSecretRef
                  - issue
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              notifications:
                description: Where to send notifications about approvals, budgets and failures.
                items:
                  properties:
                    urlSecretRef:
                      properties:
                        name:
                          description: The name of an object in the same namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                        key:
                          description: The key to read from that object.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                      required:
                      - name
                      - key
                      type: object
                      description: The Secret with the URL to post to, such as a Slack incoming webhook.
                    events:
                      items:
                        enum:
                        - approval.requested
                        - budget.warning
                        - budget.exhausted
                        - issue.failed
                        - provider.unavailable
                        - spend.unusual
                        type: string
                      maxItems: 6
                      minItems: 1
                      type: array
                      description: 'The events to send. Default: all.'
                  required:
                  - urlSecretRef
                  type: object
                maxItems: 20
                type: array
              issueTTL:
                default: 168h
                description: How long a finished Issue from a routine, a trigger or an agent stays in the cluster.
                  Its history is kept.
                maxLength: 24
                pattern: ^([0-9]{1,7}[hms]){1,3}$
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s or 1h30m, from 0s to 87600h
                  rule: duration(self) >= duration('0s') && duration(self) <= duration('87600h')
            required:
            - monthlyBudgetUSD
            type: object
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
                      - stop
                      - resume
                      - correct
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
              month:
                type: string
                description: The month that the amounts belong to, in the Company's time zone.
              budgetUSD:
                type: string
                description: The monthly budget that applies now.
              spentUSD:
                type: string
                description: The amount spent this month.
              heldUSD:
                type: string
                description: The amount reserved for model calls in flight.
              activeRuns:
                type: integer
                description: The number of pending and running runs.
              platformSpentUSD:
                type: string
                description: The part of spentUSD that went to platform providers. It counts against the platform
                  ceiling.
              agents:
                type: integer
                description: The number of Agents.
              openIssues:
                type: integer
                description: The number of Issues that have neither completed nor failed.
              completedIssues:
                type: integer
                description: The number of completed Issues.
              failedIssues:
                type: integer
                description: The number of failed Issues.
              ledgerPosition:
                type: integer
                description: A counter that grows with the history in Postgres. A database with a lower value is
                  an old backup.
              grantedStrategy:
                type: string
                description: A strategy that was approved at an agent's request, shortened. It applies until spec.strategy
                  is edited.
            type: object
            default:
              observedGeneration: -1
