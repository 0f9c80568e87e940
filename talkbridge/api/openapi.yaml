openapi: 3.1.0
info:
  title: talkbridge
  version: "2026-12-31"
  description: >-
    The Snag agent API, Snag's webhooks, and what a monitor reads. Unknown fields in a request are ignored.
    A body over 256 KiB gets a plain-text 413, and a request that takes over 10 seconds to arrive gets 408.
security: [key: []]

paths:
  /snag/v1/agents:
    get:
      summary: The agents that this key can use
      responses:
        "200":
          description: "`approval_auth` is there if the key has the approve scope."
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [agents]
                properties:
                  agents: {type: array, items: {$ref: "#/components/schemas/Agent"}}
                  approval_auth: {const: 1}
        "401": &no_key {$ref: "#/components/responses/NoKey"}

  /snag/v1/ask:
    post:
      summary: Ask, and wait for the answer
      parameters: [&once {$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [agent_id, utterance]
              properties:
                agent_id: &short {type: string, maxLength: 200}
                utterance: &utterance {type: string, minLength: 1, maxLength: 32000, pattern: '\S'}
                context: &context {$ref: "#/components/schemas/Context"}
                timeout: {type: [integer, "null"], minimum: 1, maximum: 300}
      responses:
        "200":
          description: The answer came within the timeout.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [answer]
                properties:
                  answer: {$ref: "#/components/schemas/Answer"}
        "202": &task {$ref: "#/components/responses/Task"}
        "400": &unreadable {$ref: "#/components/responses/Unreadable"}
        "401": *no_key
        "403": &no_scope {$ref: "#/components/responses/NoScope"}
        "422": &unprocessable {$ref: "#/components/responses/Unprocessable"}
        "429": &overloaded {$ref: "#/components/responses/Overloaded"}

  /snag/v1/tasks:
    post:
      summary: Hand over a job
      parameters: [*once]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [agent_id, utterance]
              properties: {agent_id: *short, utterance: *utterance, context: *context, mode: *short}
      responses:
        {"202": *task, "400": *unreadable, "401": *no_key, "403": *no_scope, "422": *unprocessable, "429": *overloaded}

  /snag/v1/tasks/{id}:
    get:
      summary: Where a task has got to
      parameters: [&id {name: id, in: path, required: true, schema: {type: string, minLength: 1}}]
      responses:
        "200": *task
        "401": *no_key
        "403": *no_scope
        "404": &unknown {$ref: "#/components/responses/Unknown"}
        "410": &gone {$ref: "#/components/responses/Gone"}

  /snag/v1/attention:
    get:
      summary: The open approvals that this key may decide
      responses:
        "200":
          description: Pending and held approvals, oldest first.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [items]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [type, agent_id, approval]
                      properties:
                        type: {const: approval}
                        agent_id: &text {type: string}
                        approval: &approval {$ref: "#/components/schemas/Approval"}
        "401": *no_key

  /snag/v1/approvals/{id}:
    post:
      summary: Approve, hold or deny
      parameters: [*id, *once]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [decision]
              properties:
                decision: {enum: [approve, hold, deny]}
                heard_phrase: {type: [string, "null"], maxLength: 1000}
                context: *context
                auth:
                  description: An assertion. Anything else counts as unsigned.
                  anyOf: [$ref: "#/components/schemas/Assertion", {}]
      responses:
        "200":
          description: Decided. `spoken` is the action's result, if it came within 15 seconds.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [state]
                properties:
                  spoken: *text
                  state: &approval_state {enum: [pending, held, approved, denied, expired]}
        "400": *unreadable
        "401": *no_key
        "404": *unknown
        "409": &refused {$ref: "#/components/responses/Refused"}
        "422": *unprocessable

  /snag/v1/devices:
    post:
      summary: Register a phone's keys, or replace its Face ID key
      parameters: [*once]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [device_id, keys, signed_at, sig]
              properties:
                device_id: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"}
                keys:
                  type: array
                  minItems: 1
                  maxItems: 2
                  items:
                    type: object
                    required: [use, kid, jwk]
                    properties:
                      use: {enum: [device, face_id]}
                      kid: *text
                      jwk:
                        type: object
                        required: [kty, crv, x, "y"]
                        properties: {kty: {const: EC}, crv: {const: P-256}, x: *text, "y": *text}
                signed_at: &time {type: string, format: date-time}
                sig: *text
      responses:
        "200":
          description: A pending phone's signatures count once the admin has trusted it.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [device]
                properties:
                  device:
                    type: object
                    additionalProperties: false
                    required: [device_id, status]
                    properties: {device_id: *text, status: {enum: [active, pending]}}
        "400": *unreadable
        "401": *no_key
        "403": *no_scope
        "409": *refused
        "422": *unprocessable

  /snag/v1/devices/{id}:
    delete:
      summary: Revoke a phone that is registered under this key
      parameters: [*id, *once]
      responses:
        "204": {description: Revoked.}
        "400": *unreadable
        "401": *no_key
        "403": *no_scope
        "404": *unknown
        "422": *unprocessable

  /snag/v1/chats:
    get:
      summary: The user's chats, 50 at a time, the most recent first
      parameters: [&before {$ref: "#/components/parameters/Before"}]
      responses:
        "200":
          description: "`before` is there if another page may follow."
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [chats]
                properties:
                  chats: {type: array, items: &chat {$ref: "#/components/schemas/Chat"}}
                  before: {type: integer}
        "400": *unreadable
        "401": *no_key
        "403": *no_scope

  /snag/v1/chats/{id}:
    get:
      summary: A chat's latest 20 tasks as messages, oldest first
      parameters: [*id, *before]
      responses:
        "200":
          description: "`before` is there if older messages may exist."
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [chat, messages]
                properties:
                  chat: *chat
                  messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
                  plan:
                    type: object
                    required: [todos]
                    properties:
                      todos:
                        type: array
                        items: {type: object, required: [text, status], properties: {text: *text, status: *text}}
                  before: {type: integer}
        "400": *unreadable
        "401": *no_key
        "403": *no_scope
        "404": *unknown
        "410": *gone

  /webhooks/{name}:
    post:
      summary: A capture, a command or alerts, as the webhook's `kind` says
      description: A webhook of the kind `json` takes any JSON value.
      security: []
      parameters:
        - &name {name: name, in: path, required: true, schema: {type: string, minLength: 1}}
        - {name: X-Snag-Secret, in: header, description: For a capture., schema: *text}
        - {name: Authorization, in: header, description: "For alerts: Bearer and the secret.", schema: *text}
        - {name: webhook-id, in: header, description: For a command., schema: *text}
        - {name: webhook-timestamp, in: header, description: For a command., schema: *text}
        - {name: webhook-signature, in: header, description: For a command., schema: *text}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - title: Capture
                  type: object
                  required: [capture_id]
                  properties:
                    capture_id: {type: string, minLength: 1, maxLength: 200}
                    text: {type: [string, "null"]}
                    locale: &optional {type: [string, "null"], maxLength: 200}
                - title: Command
                  type: object
                  required: [transcript]
                  properties: {transcript: *text, context: *context}
                - {title: Alertmanager or Grafana, type: object, required: [alerts]}
                - {title: Uptime Kuma, type: object, required: [msg]}
      responses:
        "200": &progress {$ref: "#/components/responses/Progress"}
        "202": *progress
        "400": *unreadable
        "401": {description: The secret or the signature is wrong., content: &rejection {application/json: {schema: {$ref: "#/components/schemas/Rejection"}}}}
        "404": *unknown
        "413": {description: The body is too large.}
        "429": *overloaded
        "503": {description: Too many alerts are waiting., content: *rejection}

  /webhooks/{name}/status/{id}:
    get:
      summary: A command's status URL
      security: []
      parameters: [*name, *id]
      responses: {"200": *progress, "404": *unknown, "410": *gone}

  /talk/wake:
    post:
      summary: A wake-up from Talk's webhook bot
      security: []
      parameters:
        - {name: X-Nextcloud-Talk-Random, in: header, schema: *text}
        - {name: X-Nextcloud-Talk-Signature, in: header, schema: *text}
      responses:
        "200": {description: The room will be read.}
        "401": {description: It is not signed with `nextcloud.wake_secret`.}

  /health:
    get:
      summary: Whether every room is being read and answered
      security: []
      responses:
        "200": &health
          description: 200 if it is, and 503 if not.
          content:
            application/json:
              schema:
                {type: object, additionalProperties: false, required: [healthy], properties: {healthy: {type: boolean}}}
        "503": *health

  /metrics:
    get:
      summary: Prometheus metrics
      security: []
      responses:
        "200": {description: The text format., content: {text/plain: {}}}

  /openapi.yaml:
    get:
      summary: This description
      security: []
      responses:
        "200": {description: OpenAPI 3.1., content: {application/yaml: {}}}

components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: From `talkbridge keys create`.}

  parameters:
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: For 24 hours, the same request gets the same response, marked `X-Idempotency-Replayed`.
      schema: {type: string, pattern: "^[A-Za-z0-9_.-]{1,128}$"}
    Before:
      name: before
      in: query
      description: The `before` of the page that was read last.
      schema: {type: string, pattern: "^[0-9]{1,18}$"}

  responses:
    Unreadable: {description: "`detail` says what is wrong with the request.", content: *rejection}
    NoKey: {description: "The key is missing, wrong or revoked.", content: *rejection}
    NoScope: {description: The key lacks the scope., content: *rejection}
    Unknown: {description: "It was never issued, or is someone else's.", content: *rejection}
    Refused: {description: Nothing was changed., content: *rejection}
    Gone: {description: It is no longer kept., content: *rejection}
    Unprocessable: {description: "No such agent, or the Idempotency-Key came with another request.", content: *rejection}
    Overloaded: {description: "1,000 of the user's tasks are waiting.", content: *rejection}
    Task:
      description: A task to follow.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [task]
            properties:
              task: {$ref: "#/components/schemas/Task"}
    Progress:
      description: A capture or an alert is `accepted`. A command has a `reply`, a `status_url`, or both.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [state]
            properties:
              state: {enum: [accepted, working, completed, failed]}
              reply: *text
              status_url: *text
              new: {type: integer, description: How many of the alerts were not repeats.}

  schemas:
    Rejection:
      type: object
      additionalProperties: false
      required: [spoken]
      properties:
        spoken: *text
        detail: *text
        code: {const: IDEMPOTENCY_KEY_REUSED}
        state: {enum: [approved, denied, expired, failed]}
        requires: {const: face_id}
        auth_nonce: *text
    Context:
      type: object
      properties: {driving: {type: boolean}, source: *optional, locale: *optional, session_id: *optional}
    Assertion:
      type: object
      required: [v, method, device_id, kid, signed_at, sig]
      properties: {v: {const: 1}, method: *text, device_id: *text, kid: *text, signed_at: *time, sig: *text}
    Agent:
      type: object
      additionalProperties: false
      required: [id, name, spoken_name, aliases, can, sensitivity, approval_classes, ask_timeout]
      properties:
        id: *text
        name: *text
        spoken_name: *text
        aliases: {type: array, items: *text}
        can: {type: array, items: {enum: [ask, dispatch, approve]}}
        sensitivity: &sensitivity {enum: [personal, private]}
        approval_classes: {type: array, items: &class {enum: [routine, consequential, destructive]}}
        ask_timeout: {type: integer, minimum: 1, maximum: 300}
    Answer:
      type: object
      additionalProperties: false
      required: [spoken, sensitivity, text, state, chat_id]
      properties:
        spoken: *text
        sensitivity: *sensitivity
        detail_url: *text
        text: &written {type: string, description: "What the agent wrote, unchanged and uncut."}
        state: {enum: [completed, failed]}
        chat_id: *text
    Task:
      type: object
      additionalProperties: false
      required: [id, agent_id, state, chat_id]
      properties:
        id: *text
        agent_id: *text
        state: {enum: [submitted, working, needs_approval, completed, failed]}
        speech:
          type: object
          additionalProperties: false
          properties: {ack: *text, step: *text, step_at: *time, status: *text, digest: {type: array, items: *text}}
        approval: *approval
        sensitivity: *sensitivity
        detail_url: *text
        text: *written
        chat_id: *text
    Approval:
      type: object
      additionalProperties: false
      required: [id, action, target, class, spoken_prompt, car_allowed, expires_at, state, auth_nonce, number, title]
      properties:
        id: *text
        task_id: *text
        action: *text
        target: *text
        class: *class
        spoken_prompt: *text
        confirm_phrase: *text
        car_allowed: {type: boolean}
        expires_at: *time
        state: *approval_state
        requires: {const: face_id}
        auth_nonce: *text
        number: {type: integer, description: The proposal's number in a room and in the audit trail.}
        title: {type: string, description: "The action with every field, exactly."}
        evidence: *text
        reason: *text
        verification: *text
    Chat:
      type: object
      additionalProperties: false
      required: [id, agent_id, title, status, sensitivity, created_at, updated_at]
      properties:
        id: *text
        agent_id: *text
        title: *text
        status: {enum: [running, waiting, idle], description: "`waiting` is for a decision or its action."}
        sensitivity: *sensitivity
        created_at: *time
        updated_at: *time
    Message:
      type: object
      additionalProperties: false
      required: [id, role, parts, task_id, created_at]
      properties:
        id: *text
        role: {enum: [user, assistant]}
        task_id: *text
        created_at: *time
        parts:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [type, text]
            properties:
              type: {enum: [text, card, confirmation, notice, approval]}
              text: *text
              ok: {type: boolean}
              detail_url: *text
              approval_id: *text
              result: *text
