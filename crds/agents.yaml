# Generated from operator/kubefirm/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agents.kubefirm.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: kubefirm.io
  scope: Namespaced
  names:
    kind: Agent
    plural: agents
    singular: agent
    categories:
    - firm
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Role
      type: string
      jsonPath: .spec.role
      priority: 0
    - name: Adapter
      type: string
      jsonPath: .spec.adapter.type
      priority: 0
    - name: Model
      type: string
      jsonPath: .spec.adapter.model
      priority: 1
    - name: Reports to
      type: string
      jsonPath: .spec.reportsTo
      priority: 0
    - name: Next heartbeat
      type: string
      jsonPath: .status.nextHeartbeat
      priority: 1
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
        description: A member of the namespace's Company. It works on its assigned Issues, with one Job per run.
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
              role:
                description: The agent's job title, which appears in its brief.
                maxLength: 500
                minLength: 1
                type: string
              adapter:
                properties:
                  type:
                    description: 'What does the work: claude_code is the Claude Code CLI; openai is a model with
                      tools; http is a service of yours; shell is a script.'
                    enum:
                    - claude_code
                    - openai
                    - http
                    - shell
                    type: string
                  provider:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                    description: 'The provider that its model calls go to. Default: the one that has a price for
                      the model.'
                  model:
                    maxLength: 200
                    minLength: 1
                    type: string
                    description: The model to call. Only for claude_code and openai.
                  fallbacks:
                    items:
                      properties:
                        provider:
                          description: The provider to try. It must speak the same API as the one that it stands
                            in for.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                        model:
                          maxLength: 200
                          minLength: 1
                          type: string
                          description: 'The model to call there. Default: the one that was asked for.'
                      required:
                      - provider
                      type: object
                    maxItems: 5
                    type: array
                    description: 'Where a call goes, in this order, if its provider is unavailable. Default: the
                      work waits for that provider.'
                  reasoningEffort:
                    enum:
                    - none
                    - minimal
                    - low
                    - medium
                    - high
                    - xhigh
                    - max
                    type: string
                    description: 'How much the model reasons. Not every model accepts every value. Default: the
                      model''s own setting. Only for claude_code and openai.'
                  maxTurns:
                    maximum: 10000
                    minimum: 1
                    type: integer
                    description: 'The most turns in one run. Default: 50 for openai, and no limit for claude_code.
                      Only for claude_code and openai.'
                  allowedTools:
                    items:
                      maxLength: 500
                      minLength: 1
                      type: string
                    maxItems: 200
                    type: array
                    description: 'The tools that the model may use. Default: all of the gateway''s tools and, for
                      claude_code, also the tools that read files, edit files and run commands. Only for claude_code
                      and openai.'
                  command:
                    maxLength: 100000
                    minLength: 1
                    type: string
                    description: A script for sh. It gets the brief as JSON on standard input. Only for shell.
                  url:
                    maxLength: 2000
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http:// or https:// URL with no user name or password in it
                      rule: self.matches('^https?://[^/@?#\\s]+(/\\S*)?$')
                    description: The URL that the brief is posted to. Only for http.
                  headers:
                    items:
                      properties:
                        name:
                          description: The header's name.
                          maxLength: 100
                          pattern: ^[A-Za-z0-9][-_A-Za-z0-9]*$
                          type: string
                        value:
                          maxLength: 4000
                          pattern: ^[^\r\n]*$
                          type: string
                          description: The header's value.
                        secretKeyRef:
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
                          description: The Secret key that holds the header's value. Give either this or value.
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of value, secretKeyRef
                        rule: '[has(self.value), has(self.secretKeyRef)].exists_one(given, given)'
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                    description: Headers to send with the brief. Only for http.
                required:
                - type
                type: object
                x-kubernetes-validations:
                - fieldPath: .model
                  message: is required for claude_code and openai, and for no other type
                  rule: has(self.model) == (self.type in ['claude_code', 'openai'])
                - fieldPath: .reasoningEffort
                  message: is only for claude_code and openai
                  rule: '!has(self.reasoningEffort) || self.type in [''claude_code'', ''openai'']'
                - fieldPath: .maxTurns
                  message: is only for claude_code and openai
                  rule: '!has(self.maxTurns) || self.type in [''claude_code'', ''openai'']'
                - fieldPath: .allowedTools
                  message: is only for claude_code and openai
                  rule: '!has(self.allowedTools) || self.type in [''claude_code'', ''openai'']'
                - fieldPath: .command
                  message: is required for shell, and for no other type
                  rule: has(self.command) == (self.type in ['shell'])
                - fieldPath: .url
                  message: is required for http, and for no other type
                  rule: has(self.url) == (self.type in ['http'])
                - fieldPath: .headers
                  message: is only for http
                  rule: '!has(self.headers) || self.type in [''http'']'
                description: How the agent does its work.
              displayName:
                maxLength: 500
                minLength: 1
                type: string
                description: 'The name that people see. Default: the object''s name.'
              systemPrompt:
                maxLength: 100000
                type: string
                description: Instructions that the agent gets in every run.
              reportsTo:
                maxLength: 63
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
                description: The agent's manager in the org chart.
              state:
                default: active
                description: A paused or terminated agent has its runs stopped, starts no new ones, and skips its
                  ticks.
                enum:
                - active
                - paused
                - terminated
                type: string
              schedule:
                maxLength: 200
                type: string
                x-kubernetes-validations:
                - message: must be a cron line of five fields (minute 0-59, hour 0-23, day 1-31, month 1-12, weekday
                    0-7), such as 0 9 * * 1-5, or a name such as @daily
                  rule: self.matches('(?i)^ *(@(hourly|daily|midnight|weekly|monthly|yearly|annually)|([*]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?(,([*]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?)*
                    +([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?(,([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)*
                    +([*]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?(,([*]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?)*
                    +([*]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?(,([*]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?)*
                    +([*]|([0-7]|sun|mon|tue|wed|thu|fri|sat)(-([0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?(,([*]|([0-7]|sun|mon|tue|wed|thu|fri|sat)(-([0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?)*)
                    *$')
                description: A cron line, in the Company's time zone. Without a schedule, the agent starts as soon
                  as it has work.
              routine:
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
                    description: Issues with a higher priority start first. With equal priority, the oldest starts
                      first.
                    maximum: 1000000
                    minimum: -1000000
                    type: integer
                  budgetUSD:
                    maximum: 1000000000
                    minimum: 0
                    type: number
                    description: 'The most that the Issue and all its subtasks may ever spend. Default: no limit
                      of its own.'
                  metadata:
                    description: Any data, up to 32 KiB and 64 levels deep. It is stored, and the agent gets it
                      in its brief.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - title
                type: object
                description: An Issue that is created for the agent at each tick, unless the previous one is still
                  unfinished.
              monthlyBudgetUSD:
                maximum: 1000000000
                minimum: 0
                type: number
                description: 'The most that the agent may spend in a month. Default: only the Company''s budget
                  applies.'
              maxRunCostUSD:
                default: 10
                description: The most that one run may spend. A run that needs more fails its Issue.
                maximum: 1000000000
                minimum: 0
                type: number
              maxConcurrentRuns:
                default: 1
                description: How many Issues the agent may work on at once.
                maximum: 1000
                minimum: 1
                type: integer
              maxRunsPerIssue:
                default: 25
                description: How many successful runs may leave an Issue unfinished. At that number the Issue fails,
                  which ends a loop.
                maximum: 1000
                minimum: 1
                type: integer
              timeout:
                default: 30m
                description: How long a run may take, counted from when its pod has started. The time to clone the
                  workspace counts too.
                maxLength: 24
                pattern: ^([0-9]{1,7}[hms]){1,3}$
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s or 1h30m, from 1s to 168h
                  rule: duration(self) >= duration('1s') && duration(self) <= duration('168h')
              retry:
                properties:
                  maxAttempts:
                    default: 3
                    description: How many times an Issue is tried before it fails.
                    maximum: 100
                    minimum: 1
                    type: integer
                  backoff:
                    default: 30s
                    description: The pause before the second attempt. It doubles with each attempt, up to an hour.
                    maxLength: 24
                    pattern: ^([0-9]{1,7}[hms]){1,3}$
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m, from 0s to 24h
                      rule: duration(self) >= duration('0s') && duration(self) <= duration('24h')
                type: object
                default:
                  maxAttempts: 3
                  backoff: 30s
                description: How an Issue is retried after a failure that may be temporary.
              dryRun:
                default: false
                description: Only records each Issue's brief, as a run with status dry_run. No Job starts and no
                  Issue completes.
                type: boolean
              usagePlan:
                maxLength: 63
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
                description: The name of one of the Company's usagePlans.
              workspace:
                properties:
                  git:
                    properties:
                      url:
                        description: The repository to clone.
                        maxLength: 2000
                        type: string
                        x-kubernetes-validations:
                        - message: must be an https, http, ssh or git URL; credentials go in secretRef
                          rule: self.matches('^((https?|git)://[^/@\\s]+/|ssh://|\\w[-.\\w]*@[-.\\w]+:)\\S+$')
                      ref:
                        maxLength: 500
                        minLength: 1
                        type: string
                        description: 'The branch, tag or commit that an Issue''s branch starts from. Default: the
                          repository''s default branch.'
                      secretRef:
                        properties:
                          name:
                            description: The name of an object in the same namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                        description: A Secret with `token`, with `username` and `password`, or with `ssh-privatekey`
                          and `known_hosts`.
                      readOnly:
                        type: boolean
                        description: If true, the runner pushes nothing, so the credential needs only read access.
                    required:
                    - url
                    type: object
                    description: A repository that is cloned for each run. Each Issue has its own branch, which
                      is pushed when the run ends.
                required:
                - git
                type: object
                description: 'What the working folder starts with. Default: nothing. Only for claude_code and shell.'
              mcpServers:
                description: MCP servers whose tools the gateway offers to the agent.
                items:
                  properties:
                    name:
                      description: The server's name. The agent sees its tools as NAME__TOOL.
                      maxLength: 24
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    url:
                      description: The server's Streamable HTTP endpoint.
                      maxLength: 2000
                      type: string
                      x-kubernetes-validations:
                      - message: must be an http:// or https:// URL with no user name or password in it
                        rule: self.matches('^https?://[^/@?#\\s]+(/\\S*)?$')
                    headersSecretRef:
                      properties:
                        name:
                          description: The name of an object in the same namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                      description: A Secret whose keys and values are sent to the server as headers. Only the gateway
                        reads it.
                    tools:
                      items:
                        maxLength: 500
                        minLength: 1
                        type: string
                      maxItems: 200
                      minItems: 1
                      type: array
                      description: 'The tools that the agent may call; * matches anything. Default: all.'
                  required:
                  - name
                  - url
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              pod:
                properties:
                  image:
                    maxLength: 1000
                    pattern: ^\S+$
                    type: string
                    description: 'Your own image. It needs python3, 3.9 or later, and must work as uid 65532. Default:
                      Kubefirm''s image.'
                  imagePullSecrets:
                    description: Secrets for pulling the image.
                    items:
                      properties:
                        name:
                          description: The name of an object in the same namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 20
                    type: array
                  env:
                    description: Environment variables.
                    items:
                      properties:
                        name:
                          description: The variable's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: 'must not start with KUBEFIRM_: the operator''s names do'
                            rule: '!self.startsWith(''KUBEFIRM_'')'
                        value:
                          maxLength: 100000
                          type: string
                          description: The variable's value.
                        valueFrom:
                          properties:
                            secretKeyRef:
                              properties:
                                name:
                                  description: The name of an object in the same namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                  type: string
                                optional:
                                  type: boolean
                                  description: If true, the pod starts even if this is missing.
                                key:
                                  description: The key to read from that object.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                              description: A key of a Secret.
                            configMapKeyRef:
                              properties:
                                name:
                                  description: The name of an object in the same namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                  type: string
                                optional:
                                  type: boolean
                                  description: If true, the pod starts even if this is missing.
                                key:
                                  description: The key to read from that object.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                              description: A key of a ConfigMap.
                          type: object
                          x-kubernetes-validations:
                          - message: give exactly one of secretKeyRef, configMapKeyRef
                            rule: '[has(self.secretKeyRef), has(self.configMapKeyRef)].exists_one(given, given)'
                          description: Where to read the value, instead of giving it here.
                      required:
                      - name
                      type: object
                    maxItems: 200
                    type: array
                  envFrom:
                    description: Secrets and ConfigMaps whose keys become environment variables.
                    items:
                      properties:
                        secretRef:
                          properties:
                            name:
                              description: The name of an object in the same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                            optional:
                              type: boolean
                              description: If true, the pod starts even if this is missing.
                          required:
                          - name
                          type: object
                          description: A Secret, whose keys become variables.
                        configMapRef:
                          properties:
                            name:
                              description: The name of an object in the same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                            optional:
                              type: boolean
                              description: If true, the pod starts even if this is missing.
                          required:
                          - name
                          type: object
                          description: A ConfigMap, whose keys become variables.
                        prefix:
                          maxLength: 1000
                          type: string
                          description: A prefix for each variable's name.
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of secretRef, configMapRef
                        rule: '[has(self.secretRef), has(self.configMapRef)].exists_one(given, given)'
                    maxItems: 20
                    type: array
                  resources:
                    properties:
                      requests:
                        additionalProperties:
                          pattern: ^[0-9]*\.?[0-9]+([mkMGTPE]|[KMGTPE]i)?$
                          x-kubernetes-int-or-string: true
                        description: The resources that the scheduler reserves.
                        type: object
                      limits:
                        additionalProperties:
                          pattern: ^[0-9]*\.?[0-9]+([mkMGTPE]|[KMGTPE]i)?$
                          x-kubernetes-int-or-string: true
                        description: The most resources that the pod may use.
                        type: object
                    type: object
                    description: 'Requests and limits. Default: the chart''s runs.resources.'
                  volumes:
                    description: The pod's volumes.
                    items:
                      properties:
                        name:
                          description: The name that volumeMounts uses.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: 'must not start with kubefirm-: the operator''s names do'
                            rule: '!self.startsWith(''kubefirm-'')'
                        configMap:
                          properties:
                            name:
                              description: The name of an object in the same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                            items:
                              items:
                                properties:
                                  key:
                                    description: The key.
                                    maxLength: 1000
                                    type: string
                                  path:
                                    description: The path of the key's file.
                                    maxLength: 1000
                                    type: string
                                required:
                                - key
                                - path
                                type: object
                              maxItems: 100
                              type: array
                              description: 'The keys to mount. Default: all.'
                            defaultMode:
                              maximum: 511
                              minimum: 0
                              type: integer
                              description: The files' permission bits.
                            optional:
                              type: boolean
                              description: If true, the pod starts even if this is missing.
                          required:
                          - name
                          type: object
                          description: A ConfigMap, as files.
                        secret:
                          properties:
                            items:
                              items:
                                properties:
                                  key:
                                    description: The key.
                                    maxLength: 1000
                                    type: string
                                  path:
                                    description: The path of the key's file.
                                    maxLength: 1000
                                    type: string
                                required:
                                - key
                                - path
                                type: object
                              maxItems: 100
                              type: array
                              description: 'The keys to mount. Default: all.'
                            defaultMode:
                              maximum: 511
                              minimum: 0
                              type: integer
                              description: The files' permission bits.
                            optional:
                              type: boolean
                              description: If true, the pod starts even if this is missing.
                            secretName:
                              description: The Secret's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - secretName
                          type: object
                          description: A Secret, as files.
                        emptyDir:
                          properties:
                            medium:
                              enum:
                              - ''
                              - Memory
                              type: string
                              description: Set to Memory for a tmpfs.
                            sizeLimit:
                              pattern: ^[0-9]*\.?[0-9]+([mkMGTPE]|[KMGTPE]i)?$
                              x-kubernetes-int-or-string: true
                              description: The volume's maximum size.
                          type: object
                          description: A folder that lasts for one run.
                        persistentVolumeClaim:
                          properties:
                            claimName:
                              description: The PersistentVolumeClaim's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                            readOnly:
                              type: boolean
                              description: If true, the volume is read-only.
                          required:
                          - claimName
                          type: object
                          description: A volume that keeps its data between runs.
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of configMap, secret, emptyDir, persistentVolumeClaim
                        rule: '[has(self.configMap), has(self.secret), has(self.emptyDir), has(self.persistentVolumeClaim)].exists_one(given,
                          given)'
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  volumeMounts:
                    description: Where to mount the volumes.
                    items:
                      properties:
                        name:
                          description: One of the pod's volumes.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        mountPath:
                          description: Where to mount the volume. At /workspace, /home/agent or /tmp, it replaces
                            the default empty folder.
                          maxLength: 1000
                          pattern: ^/
                          type: string
                        subPath:
                          maxLength: 1000
                          type: string
                          description: The part of the volume to mount.
                        readOnly:
                          type: boolean
                          description: If true, the mount is read-only.
                      required:
                      - name
                      - mountPath
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - mountPath
                    x-kubernetes-list-type: map
                  serviceAccountName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                    description: 'A ServiceAccount whose rights the agent gets. Default: the pod has no token for
                      the API server.'
                  nodeSelector:
                    additionalProperties:
                      maxLength: 1000
                      type: string
                    description: Labels that the pod's node must have.
                    maxProperties: 100
                    type: object
                  tolerations:
                    description: Taints that the pod tolerates.
                    items:
                      properties:
                        key:
                          maxLength: 1000
                          type: string
                          description: The taint's key.
                        operator:
                          enum:
                          - Exists
                          - Equal
                          type: string
                          description: How the value is compared.
                        value:
                          maxLength: 1000
                          type: string
                          description: The taint's value.
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                          description: The taint's effect.
                        tolerationSeconds:
                          type: integer
                          description: How long a NoExecute taint is tolerated.
                      type: object
                    maxItems: 50
                    type: array
                  affinity:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: The pod's affinity, as in a pod spec.
                  runtimeClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                    description: A RuntimeClass, such as one for gVisor or Kata.
                  labels:
                    additionalProperties:
                      maxLength: 1000
                      type: string
                    description: Labels for the pod. It does not inherit the Agent's labels.
                    maxProperties: 100
                    type: object
                  annotations:
                    additionalProperties:
                      maxLength: 1000
                      type: string
                    description: Annotations for the pod.
                    maxProperties: 100
                    type: object
                type: object
                x-kubernetes-validations:
                - fieldPath: .volumeMounts
                  message: each mount must name one of the pod's volumes
                  rule: '!has(self.volumeMounts) || self.volumeMounts.all(m, has(self.volumes) && self.volumes.exists(v,
                    v.name == m.name))'
                description: Changes to the pod that the agent runs in.
            required:
            - role
            - adapter
            type: object
            x-kubernetes-validations:
            - fieldPath: .routine
              message: needs a schedule
              rule: '!has(self.routine) || has(self.schedule)'
            - fieldPath: .workspace
              message: is only for claude_code and shell
              rule: '!has(self.workspace) || self.adapter.type in [''claude_code'', ''shell'']'
            - message: 'claude_code needs pod.image: an image built with `docker build --target claude-code`'
              rule: self.adapter.type != 'claude_code' || self.?pod.?image.hasValue()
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
              state:
                enum:
                - active
                - paused
                - terminated
                type: string
                description: The state that applies now. It differs from spec.state while a change waits for approval,
                  or after a termination that an agent requested.
              revision:
                type: integer
                description: The version of the agent's spec. Each run records the version that it used.
              nextHeartbeat:
                format: date-time
                type: string
                description: The time of the agent's next tick.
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
                description: The agent's latest run.
            type: object
            default:
              observedGeneration: -1
        x-kubernetes-validations:
        - rule: self.spec.?reportsTo.orValue('') != self.metadata.name
          message: an Agent cannot report to itself
          fieldPath: .spec.reportsTo
