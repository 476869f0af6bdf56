# A test compares each block's keys, and each list of words, with the compiler's.
$schema: http://json-schema.org/draft-07/schema#
title: Writgate tool file
type: object
additionalProperties: false
anyOf: [{required: [tools]}, {required: [upstreams]}]

definitions:
  name: &name {type: string, pattern: "^[A-Za-z0-9_-]{1,64}$"}
  path: &path {type: string, pattern: "^\\$", description: "A JSONPath, such as $.order.id."}
  duration: &duration {type: string, pattern: "^\\s*[0-9].*[a-zµ]\\s*$", description: "With a unit: 500ms, 30s, 10m, 24h or 7d."}
  milliseconds: &milliseconds {type: integer, minimum: 0}
  condition: &condition {type: [string, boolean], description: A CEL expression.}
  value: &value
    description: "A path into the arguments, a literal, {source, path}, {expr}, or a mapping or list of values."
  values: &values {type: object, description: Values by name.}
  block: &block {type: object, additionalProperties: false}
  secret: &secret {<<: *name, description: "The name of a stored secret, never its value."}

  rules:
    type: array
    items:
      <<: *block
      required: [when, outcome]
      properties:
        when: {<<: *condition, description: The first rule whose condition holds decides. Start with a test of status.}
        outcome:
          enum: [saved, failed, unknown, pending, retry]
          description: retry means not applied. Still in progress is unknown.
        message_path: {<<: *path, description: Where the upstream gives its reason.}
        conclusive: {type: boolean, description: This answer speaks for earlier attempts too.}
        retry_after: {description: "A value: the seconds to wait before the next try."}

  auth:
    <<: *block
    required: [type]
    properties:
      type: {enum: [none, bearer, api-key, basic, oauth2, session]}
      secret: *secret
      header: {type: string, description: "For api-key: the header that holds the secret."}
      username: {type: string}
      token_url: {type: string}
      client_id: {type: string}
      scope: {type: string}
      refresh_token_secret: *secret
      client_auth: {enum: [basic, body]}

  connection:
    properties: &connection
      auth: {$ref: "#/definitions/auth"}
      headers:
        type: object
        description: Fixed text.
        additionalProperties: {type: [string, number, boolean]}
      tls:
        <<: *block
        properties: {ca_secret: *secret, client_cert_secret: *secret}
      proxy: {type: string, description: One of the proxies that the operator allows.}
      rules: {$ref: "#/definitions/rules"}
      circuit_breaker: &circuit_breaker
        <<: *block
        properties:
          threshold: {type: integer, minimum: 1, default: 5}
          reset_ms: {<<: *milliseconds, default: 30000}
      allow_insecure_http: {type: boolean, description: Lets credentials go over http.}
      timeout_ms: {type: integer, minimum: 1, default: 30000}
      max_response_bytes: {type: integer, minimum: 1, default: 1048576}
      retry: &retry
        <<: *block
        properties:
          attempts: {type: integer, minimum: 1, default: 12, description: Counts every send.}
          backoff_ms: {<<: *milliseconds, default: 200}

  key:
    properties: &key
      source: {const: generated}
      window: {<<: *duration, default: 5m, description: How long the upstream surely remembers a key.}

  upstream:
    <<: *block
    properties: &http
      <<: *connection
      base_url: {type: string}
      encoding: {enum: [json, form, multipart, text], default: json}
      idempotency:
        <<: *block
        description: Where the upstream takes a key. Declare it only if the upstream honours it.
        oneOf: [{required: [header]}, {required: [query]}, {required: [body]}]
        properties:
          <<: *key
          header: {type: string}
          query: {type: string}
          body: {type: string, description: A field's name or a path.}

  request:
    <<: *block
    required: [method, url]
    properties:
      <<: *http
      method: {anyOf: [{enum: [GET, HEAD, POST, PUT, PATCH, DELETE]}, {enum: [get, head, post, put, patch, delete]}]}
      url: {type: string, description: "Absolute, or appended to base_url. {name} may stand in its path."}
      safe: {type: boolean, description: "This request changes nothing, though it is not a GET."}
      map:
        <<: *block
        properties: {path: *values, query: *values, headers: *values, body: *value}

  mcp:
    <<: *block
    required: [tool]
    properties:
      <<: *connection
      url: {type: string, description: The MCP server. By default the upstream's base_url.}
      tool: {type: string, description: The tool's name on that server.}
      map: {description: The MCP tool's arguments. By default all of this tool's.}
      idempotency:
        <<: *block
        description: Where the MCP tool takes a key. Declare it only if the tool honours it.
        required: [argument]
        properties:
          <<: *key
          argument: {type: string, description: An argument's name or a path.}

  mail_server:
    properties: &mail_server
      host: {type: string}
      port: {type: integer, minimum: 1, maximum: 65535}
      tls: {enum: [implicit, starttls, none], default: implicit}
      username: {type: string, description: By default the account.}
      secret: {<<: *secret, description: The name of the secret that holds the password.}
      auth: {$ref: "#/definitions/auth"}
      ca_secret: *secret
      timeout_ms: {type: integer, minimum: 1, default: 30000}

  email:
    <<: *block
    required: [account]
    properties:
      account: {type: string, description: The sender's address.}
      smtp:
        <<: *block
        required: [host]
        properties:
          <<: *mail_server
          retry: *retry
          circuit_breaker: *circuit_breaker
          receipts: {type: boolean, description: "Ask for delivery receipts, where the server offers them."}
      imap:
        <<: *block
        description: The mailbox that settles doubt.
        required: [host]
        properties:
          <<: *mail_server
          sent_folder: {type: string, description: By default the folder that the server marks as Sent.}
      internal_domains: {type: array, items: {type: string}, description: By default the account's domain.}
      groups:
        <<: *block
        required: [addresses, tool, members_path]
        properties:
          addresses: {type: array, items: {type: string}}
          tool: {<<: *name, description: A read-only tool that takes address.}
          members_path: *path
      links:
        <<: *block
        required: [hosts, tool, readers_path]
        properties:
          hosts: {type: array, items: {type: string}}
          tool: {<<: *name, description: A read-only tool that takes url.}
          readers_path: *path

  read:
    properties: &read
      request: {$ref: "#/definitions/request"}
      tool: {<<: *name, description: "A read-only tool, in place of a request."}
      arguments: *value

  dependency:
    <<: *block
    required: [tool]
    properties:
      tool: {<<: *name, description: A read-only tool.}
      arguments: *value
      map:
        type: object
        description: "This tool's input: a path in the result or the chosen item."
        additionalProperties: *path
      when: {const: missing, description: Look up only if the agent does not send the input.}
      ttl_ms: {<<: *milliseconds, default: 60000}
      select:
        <<: *block
        required: [items_path, id_path]
        properties:
          items_path: *path
          id_path: *path
          label_path: *path
          facts: {type: object, additionalProperties: *path, description: For display only.}
          id_sensitive: {type: boolean, description: Show random ids in place of the options' own.}
          match:
            <<: *block
            required: [input_path, item_path]
            properties: {input_path: *path, item_path: *path}

  behavior:
    <<: *block
    properties:
      effect: {enum: [read-only, side-effect, destructive], default: read-only}
      sensitive: {type: boolean, description: Forbids auto_approve.}
      confirmation:
        <<: *block
        required: [required]
        properties:
          required: {const: true}
          auto_approve: {<<: *condition, description: A standing approval. Anything but true means review.}
          summary: {description: "One line for the reviewer: text, a path or {expr}."}
          preview: *values
          ttl_ms: {<<: *milliseconds, default: 300000}
          review_within: {<<: *duration, default: 24h}
          approvers: {type: array, items: {enum: [reviewer, host]}}
      idempotency:
        <<: *block
        properties:
          window: {<<: *duration, default: 7d, description: How long a result is replayed.}
          key: {<<: *path, description: Derives the key from the arguments.}
      duplicates:
        <<: *block
        properties:
          window: {<<: *duration, default: 10m}
          by: {type: array, items: *path}
      verify:
        <<: *block
        description: Reads the record back after a write.
        properties: {<<: *read, expect: *condition, every: *duration}
      reconcile:
        <<: *block
        description: Looks for a write whose answer was lost.
        properties:
          <<: *read
          items_path: *path
          match: *condition
          id_path: *path
          rules: {$ref: "#/definitions/rules"}
          saved_when: {<<: *condition, description: "For updates and deletions, in place of a list and a match."}
          absence:
            <<: *block
            description: When finding nothing proves that the write failed.
            required: [after, complete_when]
            properties: {after: *duration, complete_when: *condition}
          every: *duration
          escalate_after: {<<: *duration, default: 15m}
          runbook: {type: string, description: Where a person should look.}
      poll:
        <<: *block
        description: Follows a write that the upstream finishes later.
        required: [rules]
        properties:
          <<: *read
          location_header: {type: string}
          rules: {$ref: "#/definitions/rules"}
          id_path: *path
          every: *duration
          escalate_after: {<<: *duration, default: 1h}
      target:
        <<: *block
        description: "Reads the record before review, and again before sending."
        properties:
          <<: *read
          id_path: *path
          watch: {type: array, items: *path}
      bulk:
        <<: *block
        required: [items_path, key_path, mode]
        properties:
          items_path: *path
          key_path: *path
          mode: {enum: [each, native]}
          results_path: *path
          rules: {$ref: "#/definitions/rules"}
          review_above: {type: integer, minimum: 0, default: 25}
      recovery:
        <<: *block
        required: [refresh_dependency]
        properties:
          refresh_dependency: *name
          statuses: {type: array, items: {type: integer, minimum: 400, maximum: 499}}

  tool:
    <<: *block
    required: [id, tool]
    if: {required: [email]}
    else:
      oneOf: [{required: [request]}, {required: [mcp]}]
      properties: {tool: {required: [input_schema]}}
    properties:
      id: *name
      upstream: *name
      hidden: {type: boolean, description: Keeps a read-only tool from agents.}
      tool:
        <<: *block
        required: [description]
        properties:
          title: {type: string}
          description: {type: string}
          input_schema: {type: object, description: JSON Schema. Its root refuses undeclared properties.}
      samples: {type: array, items: {type: object}, description: Arguments for the drill. Agents never see them.}
      depends_on: {type: array, items: {$ref: "#/definitions/dependency"}}
      vars: *values
      request: {$ref: "#/definitions/request"}
      mcp: {$ref: "#/definitions/mcp"}
      email: {$ref: "#/definitions/email"}
      response:
        <<: *block
        properties:
          id_path: {<<: *path, description: Where the answer has the record's id.}
          id: *value
          data: {description: "What the agent gets, in place of the whole record."}
          private_fields: {type: array, items: {type: string}, description: Names that are hidden at any depth.}
          rules: {$ref: "#/definitions/rules"}
      behavior: {$ref: "#/definitions/behavior"}

properties:
  upstreams:
    type: object
    propertyNames: *name
    additionalProperties: {$ref: "#/definitions/upstream"}
  tools: {type: array, items: {$ref: "#/definitions/tool"}}
