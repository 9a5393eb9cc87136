# Generated from the gateway by `make generate`.
openapi: 3.1.0
info:
  title: Kubefirm gateway
  version: 0.1.0
paths:
  /run/start:
    post:
      summary: Trade a pod's identity for its run's token and brief
      security:
      - pod: []
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /run/brief:
    get:
      summary: The run's brief
      security:
      - run: []
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /run/log:
    post:
      summary: Keep the end of the run's output so far
      security:
      - run: []
      requestBody:
        required: true
        x-max-bytes: 1048576
        content:
          application/json:
            schema:
              description: The end of a pod's output so far.
              properties:
                log:
                  maxLength: 131072
                  title: Log
                  type: string
              required:
              - log
              title: Output
              type: object
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /run/result:
    post:
      summary: End the run
      security:
      - run: []
      requestBody:
        required: true
        x-max-bytes: 1048576
        content:
          application/json:
            schema:
              description: How a run ended, as the runner or the controller reports it.
              properties:
                outcome:
                  enum:
                  - completed
                  - failed
                  title: Outcome
                  type: string
                summary:
                  default: ''
                  title: Summary
                  type: string
                reason:
                  default: Failed
                  pattern: ^[A-Z][A-Za-z0-9]{0,63}$
                  title: Reason
                  type: string
                message:
                  default: ''
                  title: Message
                  type: string
                permanent:
                  default: false
                  title: Permanent
                  type: boolean
                costUSD:
                  anyOf:
                  - maximum: 1000000000.0
                    minimum: 0.0
                    type: number
                  - type: string
                  - type: 'null'
                  default: null
                  title: Costusd
                log:
                  anyOf:
                  - type: string
                  - type: 'null'
                  default: null
                  title: Log
              required:
              - outcome
              title: Result
              type: object
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /openai/v1/chat/completions:
    post:
      summary: A metered call in the provider's chat API
      security:
      - run: []
      requestBody:
        required: true
        x-max-bytes: 33554432
        content:
          application/json:
            schema:
              type: object
              required:
              - model
              - messages
              properties:
                model:
                  type: string
                  minLength: 1
                  maxLength: 200
                messages:
                  type: array
                  items:
                    type: object
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /openai/v1/responses:
    post:
      summary: A metered call in the provider's responses API
      security:
      - run: []
      requestBody:
        required: true
        x-max-bytes: 33554432
        content:
          application/json:
            schema:
              type: object
              required:
              - model
              - input
              properties:
                model:
                  type: string
                  minLength: 1
                  maxLength: 200
                input:
                  type:
                  - string
                  - array
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /openai/v1/responses/input_tokens:
    post:
      summary: Count a request's tokens, at no cost
      security:
      - run: []
      requestBody:
        required: true
        x-max-bytes: 33554432
        content:
          application/json:
            schema:
              type: object
              required:
              - model
              - input
              properties:
                model:
                  type: string
                  minLength: 1
                  maxLength: 200
                input:
                  type:
                  - string
                  - array
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /openai/v1/embeddings:
    post:
      summary: A metered call in the provider's embeddings API
      security:
      - run: []
      requestBody:
        required: true
        x-max-bytes: 33554432
        content:
          application/json:
            schema:
              type: object
              required:
              - model
              - input
              properties:
                model:
                  type: string
                  minLength: 1
                  maxLength: 200
                input:
                  type:
                  - string
                  - array
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /anthropic/v1/messages:
    post:
      summary: A metered call in the provider's messages API
      security:
      - run: []
      requestBody:
        required: true
        x-max-bytes: 33554432
        content:
          application/json:
            schema:
              type: object
              required:
              - model
              - messages
              properties:
                model:
                  type: string
                  minLength: 1
                  maxLength: 200
                messages:
                  type: array
                  items:
                    type: object
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /anthropic/v1/messages/count_tokens:
    post:
      summary: Count a request's tokens, at no cost
      security:
      - run: []
      requestBody:
        required: true
        x-max-bytes: 33554432
        content:
          application/json:
            schema:
              type: object
              required:
              - model
              - messages
              properties:
                model:
                  type: string
                  minLength: 1
                  maxLength: 200
                messages:
                  type: array
                  items:
                    type: object
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /openai/v1/models:
    get:
      summary: The models that the agent may call
      security:
      - run: []
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /anthropic/v1/models:
    get:
      summary: The models that the agent may call
      security:
      - run: []
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /mcp:
    post:
      summary: The agent's tools, over MCP
      security:
      - run: []
      requestBody:
        required: true
        x-max-bytes: 1048576
        content:
          application/json:
            schema:
              type: object
              required:
              - jsonrpc
              - method
              properties:
                jsonrpc:
                  const: '2.0'
                method:
                  type: string
                  enum:
                  - initialize
                  - ping
                  - tools/list
                  - tools/call
                id:
                  type:
                  - integer
                  - string
                params:
                  anyOf:
                  - type: object
                    required:
                    - name
                    - arguments
                    properties:
                      name:
                        const: list_agents
                      arguments:
                        additionalProperties: false
                        properties:
                          reportsTo:
                            description: Only this agent's direct reports.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          after:
                            description: 'For the next page: the last answer''s `next`.'
                            maxLength: 63
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        type: object
                  - type: object
                    required:
                    - name
                    - arguments
                    properties:
                      name:
                        const: list_issues
                      arguments:
                        additionalProperties: false
                        properties:
                          phase:
                            enum:
                            - open
                            - in_progress
                            - blocked
                            - completed
                            - failed
                            type: string
                          assignee:
                            maxLength: 63
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          parent:
                            maxLength: 63
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          limit:
                            default: 50
                            maximum: 200
                            minimum: 1
                            type: integer
                          after:
                            description: 'For the next page: the last answer''s `next`.'
                            maxLength: 63
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        type: object
                  - type: object
                    required:
                    - name
                    - arguments
                    properties:
                      name:
                        const: get_issue
                      arguments:
                        additionalProperties: false
                        properties:
                          issue:
                            description: 'Default: your own.'
                            maxLength: 63
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        type: object
                  - type: object
                    required:
                    - name
                    - arguments
                    properties:
                      name:
                        const: create_issue
                      arguments:
                        additionalProperties: false
                        properties:
                          title:
                            maxLength: 500
                            minLength: 1
                            type: string
                          description:
                            description: All that the assignee needs to know.
                            maxLength: 100000
                            type: string
                          assignee:
                            description: You (the default), or an agent below you.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          priority:
                            default: 0
                            description: Higher goes first.
                            maximum: 1000000
                            minimum: -1000000
                            type: integer
                          budgetUSD:
                            description: A limit of its own.
                            minimum: 0
                            type: number
                          metadata:
                            default: {}
                            type: object
                          blockedBy:
                            default: []
                            description: The names of other subtasks of your Issue that must complete first.
                            items:
                              maxLength: 63
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                            maxItems: 50
                            type: array
                          wait:
                            default: true
                            description: False lets your Issue complete without it.
                            type: boolean
                        required:
                        - title
                        type: object
                  - type: object
                    required:
                    - name
                    - arguments
                    properties:
                      name:
                        const: comment
                      arguments:
                        additionalProperties: false
                        properties:
                          text:
                            maxLength: 10000
                            minLength: 1
                            type: string
                          issue:
                            description: 'Default: your own. Or one in its tree, or of an agent below you.'
                            maxLength: 63
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - text
                        type: object
                  - type: object
                    required:
                    - name
                    - arguments
                    properties:
                      name:
                        const: set_metadata
                      arguments:
                        additionalProperties: false
                        properties:
                          metadata:
                            additionalProperties: true
                            description: The keys and their values; null removes a key.
                            minProperties: 1
                            type: object
                          issue:
                            description: 'Default: your own. Or one in its tree, or of an agent below you.'
                            maxLength: 63
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - metadata
                        type: object
                  - type: object
                    required:
                    - name
                    - arguments
                    properties:
                      name:
                        const: finish
                      arguments:
                        additionalProperties: false
                        properties:
                          status:
                            default: completed
                            description: 'completed: it is done. failed: it cannot be done, so do not retry. waiting:
                              wake me when its subtasks have

                              ended and my requests are decided. continue: give me another run. question: wake me
                              when a person has answered.'
                            enum:
                            - completed
                            - failed
                            - waiting
                            - continue
                            - question
                            type: string
                          summary:
                            default: ''
                            description: The result, the cause of the failure, or the question.
                            maxLength: 16000
                            type: string
                        type: object
                  - type: object
                    required:
                    - name
                    - arguments
                    properties:
                      name:
                        const: request_approval
                      arguments:
                        additionalProperties: false
                        properties:
                          action:
                            enum:
                            - hire_agent
                            - terminate_agent
                            - strategy_change
                            - budget_increase
                            - tool_call
                            type: string
                          reason:
                            description: Why, for the person who decides.
                            maxLength: 2000
                            minLength: 1
                            type: string
                          name:
                            description: 'The agent to hire or terminate, or the Agent or Issue whose budget it
                              is (default: yours).'
                            maxLength: 63
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          role:
                            maxLength: 500
                            minLength: 1
                            type: string
                          systemPrompt:
                            maxLength: 100000
                            type: string
                          displayName:
                            maxLength: 500
                            minLength: 1
                            type: string
                          monthlyBudgetUSD:
                            minimum: 0
                            type: number
                          reportsTo:
                            description: 'The hire''s manager: you (the default), or an agent below you.'
                            maxLength: 63
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          strategy:
                            description: The company's whole new strategy.
                            maxLength: 100000
                            type: string
                          kind:
                            enum:
                            - Company
                            - Agent
                            - Issue
                            type: string
                          extraUSD:
                            description: 'How much to add: for this month, or for an Issue''s life.'
                            minimum: 0
                            type: number
                          tool:
                            maxLength: 500
                            minLength: 1
                            type: string
                          arguments:
                            additionalProperties: true
                            type: object
                        required:
                        - action
                        - reason
                        type: object
                  - type: object
                    required:
                    - name
                    - arguments
                    properties:
                      name:
                        const: report_cost
                      arguments:
                        additionalProperties: false
                        properties:
                          amountUSD:
                            description: Each report adds to the earlier ones, and cannot be taken back.
                            type: number
                          model:
                            description: The model or service that it was spent on.
                            maxLength: 500
                            minLength: 1
                            type: string
                        required:
                        - amountUSD
                        type: object
                  - type: object
                    required:
                    - name
                    - arguments
                    properties:
                      name:
                        const: remember
                      arguments:
                        additionalProperties: false
                        properties:
                          content:
                            anyOf:
                            - type: string
                            - type: object
                          key:
                            description: A name for it. Writing to the same key replaces it.
                            maxLength: 200
                            minLength: 1
                            type: string
                          type:
                            default: scratchpad
                            enum:
                            - conversation
                            - tool
                            - scratchpad
                            type: string
                          importance:
                            default: 0.5
                            maximum: 1
                            minimum: 0
                            type: number
                          expiresIn:
                            description: 'Such as 30m or 72h. Default: never. 0s forgets what the key held.'
                            pattern: ^([0-9]{1,6}[hms]){1,3}$
                            type: string
                        required:
                        - content
                        type: object
                  - type: object
                    required:
                    - name
                    - arguments
                    properties:
                      name:
                        const: recall
                      arguments:
                        additionalProperties: false
                        properties:
                          query:
                            maxLength: 2000
                            minLength: 1
                            type: string
                          key:
                            maxLength: 200
                            minLength: 1
                            type: string
                          type:
                            enum:
                            - conversation
                            - tool
                            - scratchpad
                            type: string
                          limit:
                            default: 5
                            maximum: 50
                            minimum: 1
                            type: integer
                        type: object
                  - type: object
                    required:
                    - name
                    - arguments
                    properties:
                      name:
                        const: search_knowledge
                      arguments:
                        additionalProperties: false
                        properties:
                          query:
                            maxLength: 2000
                            minLength: 1
                            type: string
                          limit:
                            default: 5
                            maximum: 50
                            minimum: 1
                            type: integer
                        required:
                        - query
                        type: object
                  - type: object
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/McpError'
        5XX:
          $ref: '#/components/responses/McpError'
  /hooks/{namespace}/{name}:
    post:
      summary: File an Issue
      security:
      - trigger: []
      requestBody:
        required: true
        x-max-bytes: 1048576
        content:
          application/json:
            schema: {}
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: name
        in: path
        required: true
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/namespaces:
    get:
      summary: Every company; for the release namespace's reader
      security:
      - kubefirm-reader: []
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/activity:
    get:
      summary: The plugin's activity
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: kind
        in: query
        required: false
        schema:
          enum:
          - Company
          - Agent
          - Issue
          type: string
      - name: name
        in: query
        required: false
        schema:
          type: string
      - name: actor
        in: query
        required: false
        schema:
          type: string
      - name: action
        in: query
        required: false
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/agents:
    get:
      summary: The plugin's agents
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/approvals:
    get:
      summary: The plugin's approvals
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: status
        in: query
        required: false
        schema:
          enum:
          - pending
          - approved
          - rejected
          - expired
          type: string
      - name: action
        in: query
        required: false
        schema:
          enum:
          - hire_agent
          - terminate_agent
          - strategy_change
          - budget_increase
          - tool_call
          type: string
      - name: kind
        in: query
        required: false
        schema:
          enum:
          - Company
          - Agent
          - Issue
          type: string
      - name: name
        in: query
        required: false
        schema:
          type: string
      - name: request
        in: query
        required: false
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/calls:
    get:
      summary: The plugin's calls
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: run
        in: query
        required: false
        schema:
          format: uuid
          type: string
      - name: day
        in: query
        required: false
        schema:
          format: date
          type: string
      - name: event
        in: query
        required: false
        schema:
          format: uuid
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/comments:
    get:
      summary: The plugin's comments
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: issue
        in: query
        required: true
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/conversations:
    get:
      summary: The plugin's conversations
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: issue
        in: query
        required: true
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/costs:
    get:
      summary: The plugin's costs
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: by
        in: query
        required: false
        schema:
          default: agent
          enum:
          - agent
          - model
          - issue
          - day
          type: string
      - name: month
        in: query
        required: false
        schema:
          pattern: ^[12][0-9]{3}-(0[1-9]|1[0-2])$
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/documents:
    get:
      summary: The plugin's documents
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: agent
        in: query
        required: false
        schema:
          type: string
      - name: unfinished
        in: query
        required: false
        schema:
          default: false
          type: boolean
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/estimates:
    get:
      summary: The plugin's estimates
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: month
        in: query
        required: false
        schema:
          pattern: ^[12][0-9]{3}-(0[1-9]|1[0-2])$
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/ingest:
    post:
      summary: The plugin's ingest
      security:
      - kubefirm-ingester: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: source
        in: query
        required: true
        schema:
          maxLength: 500
          minLength: 1
          pattern: ^[^\x00-\x1f]+$
          type: string
      - name: agent
        in: query
        required: false
        schema:
          maxLength: 63
          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
          type: string
      requestBody:
        required: true
        x-max-bytes: 67108864
        content:
          application/octet-stream:
            schema:
              type: string
              format: binary
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/ingested:
    delete:
      summary: The plugin's ingested
      security:
      - kubefirm-ingester: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: source
        in: query
        required: true
        schema:
          maxLength: 500
          minLength: 1
          pattern: ^[^\x00-\x1f]+$
          type: string
      - name: agent
        in: query
        required: false
        schema:
          maxLength: 63
          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/issue:
    get:
      summary: The plugin's issue
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: issue
        in: query
        required: true
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/issues:
    get:
      summary: The plugin's issues
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: phase
        in: query
        required: false
        schema:
          enum:
          - open
          - in_progress
          - blocked
          - completed
          - failed
          type: string
      - name: agent
        in: query
        required: false
        schema:
          type: string
      - name: parent
        in: query
        required: false
        schema:
          type: string
      - name: stuck
        in: query
        required: false
        schema:
          default: false
          type: boolean
      - name: deleted
        in: query
        required: false
        schema:
          default: false
          type: boolean
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/log:
    get:
      summary: The plugin's log
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: run
        in: query
        required: true
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/memories:
    get:
      summary: The plugin's memories
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: agent
        in: query
        required: false
        schema:
          type: string
      - name: key
        in: query
        required: false
        schema:
          type: string
      - name: as_of
        in: query
        required: false
        schema:
          format: date-time
          type: string
      - name: history
        in: query
        required: false
        schema:
          default: false
          type: boolean
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/messages:
    get:
      summary: The plugin's messages
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: run
        in: query
        required: true
        schema:
          format: uuid
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/models:
    get:
      summary: The plugin's models
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: provider
        in: query
        required: false
        schema:
          type: string
      - name: match
        in: query
        required: false
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/notifications:
    get:
      summary: The plugin's notifications
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/overview:
    get:
      summary: The plugin's overview
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/plans:
    get:
      summary: The plugin's plans
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/revisions:
    get:
      summary: The plugin's revisions
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: agent
        in: query
        required: true
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/run:
    get:
      summary: The plugin's run
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: run
        in: query
        required: true
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/runs:
    get:
      summary: The plugin's runs
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: agent
        in: query
        required: false
        schema:
          type: string
      - name: issue
        in: query
        required: false
        schema:
          type: string
      - name: status
        in: query
        required: false
        schema:
          enum:
          - pending
          - running
          - completed
          - failed
          - dry_run
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/search:
    get:
      summary: The plugin's search
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: query
        in: query
        required: true
        schema:
          maxLength: 2000
          minLength: 1
          type: string
      - name: agent
        in: query
        required: false
        schema:
          maxLength: 63
          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 5
          maximum: 50
          minimum: 1
          type: integer
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/steps:
    get:
      summary: The plugin's steps
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: run
        in: query
        required: true
        schema:
          format: uuid
          type: string
      - name: since
        in: query
        required: false
        schema:
          type: integer
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /read/{namespace}/verdicts:
    get:
      summary: The plugin's verdicts
      security:
      - kubefirm-reader: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        required: false
        schema:
          default: 100
          maximum: 1000
          minimum: 1
          type: integer
      - name: after
        in: query
        required: false
        schema:
          type: string
      - name: run
        in: query
        required: false
        schema:
          format: uuid
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /internal/secrets/{namespace}/{name}:
    get:
      summary: The names of a Secret's keys
      security:
      - controller: []
      parameters:
      - name: namespace
        in: path
        required: true
        schema:
          type: string
      - name: name
        in: path
        required: true
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /internal/embeddings/{company}:
    post:
      summary: Metered vectors for texts
      security:
      - embedder: []
      requestBody:
        required: true
        x-max-bytes: 4194304
        content:
          application/json:
            schema:
              properties:
                embedder:
                  title: Embedder
                  type: string
                texts:
                  items:
                    type: string
                  maxItems: 2048
                  minItems: 1
                  title: Texts
                  type: array
              required:
              - embedder
              - texts
              title: Texts
              type: object
      parameters:
      - name: company
        in: path
        required: true
        schema:
          type: string
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /healthz:
    get:
      summary: Fails once the outbox worker has died
      security: []
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
  /readyz:
    get:
      summary: Fails once the outbox worker has died
      security: []
      parameters: []
      responses:
        2XX:
          description: Done.
        4XX:
          $ref: '#/components/responses/Error'
        5XX:
          $ref: '#/components/responses/Error'
components:
  securitySchemes:
    pod:
      type: http
      scheme: bearer
      description: A pod's projected token for the audience kubefirm.
    run:
      type: http
      scheme: bearer
      description: A run token. It is also taken in X-Api-Key.
    trigger:
      type: http
      scheme: bearer
      description: The token in the trigger's Secret.
    controller:
      type: http
      scheme: bearer
      description: The controller's own token.
    embedder:
      type: http
      scheme: bearer
      description: The embedder's own token.
    kubefirm-ingester:
      type: apiKey
      in: header
      name: Kubefirm-Token
      description: A token of the ServiceAccount kubefirm-ingester in that namespace.
    kubefirm-reader:
      type: apiKey
      in: header
      name: Kubefirm-Token
      description: A token of the ServiceAccount kubefirm-reader in that namespace.
  responses:
    Error:
      description: A provider's error, or with the header Kubefirm-Reason the gateway's.
      content:
        application/json:
          schema:
            type: object
            required:
            - error
            properties:
              error:
                type: object
                required:
                - message
                properties:
                  message:
                    type: string
                  code:
                    type:
                    - string
                    - 'null'
    McpError:
      description: The gateway's error, or one of JSON-RPC.
      content:
        application/json:
          schema:
            type: object
            required:
            - error
            properties:
              error:
                type: object
                required:
                - message
                properties:
                  message:
                    type: string
                  code:
                    type:
                    - string
                    - integer
