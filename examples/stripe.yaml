# Stripe: charge a card, and refund a charge. A person approves each one.
#
# Store a secret key, or a restricted key that may write charges and refunds, as STRIPE_KEY.
#
# Stripe keeps the first answer under a key for 24 hours, so a lost answer is fetched by sending again.
# It keeps a 500 too, and a 500 may have moved money: then only the look-up can tell. That reads a list,
# since search lags, and sees 100 records at most, so finding nothing proves nothing.
# POST /v1/charges is Stripe's older way to take a payment; it recommends Payment Intents for new work.
#
# Run: both tools against stripe-stateful-mock, with declines and lost answers. Never against Stripe.
# Only read: the `pending` states and the `created` filter, in Stripe's OpenAPI document (2023-08-16),
# and the storing of errors, in an excerpt of docs.stripe.com/error-low-level. The 24 hours and the
# Idempotent-Replayed header are as others quote that page.

upstreams:
  stripe:
    base_url: https://api.stripe.com
    auth: {type: bearer, secret: STRIPE_KEY}
    headers: {Stripe-Version: "2023-08-16"}
    encoding: form
    idempotency: {header: Idempotency-Key, window: 23h}
    rules:
      # A replayed refusal is the answer that the first attempt got.
      - when: status in [400, 402, 404] && 'idempotent-replayed' in headers && headers['idempotent-replayed'] == 'true'
        outcome: failed
        conclusive: true
        message_path: $.error.message
      # Another request with this key may still be running.
      - {when: status == 409, outcome: unknown, message_path: $.error.message}
      - {when: "status in [400, 401, 402, 403, 404]", outcome: failed, message_path: $.error.message}

tools:
  - id: create_charge
    upstream: stripe
    tool:
      title: Charge a card
      description: Takes one payment from a card token or source.
      input_schema:
        type: object
        required: [amount, currency, source]
        properties:
          amount: {type: integer, minimum: 1, maximum: 99999999, description: "In the currency's smallest unit: 1050 is 10.50 USD, or 1050 JPY."}
          currency: {type: string, pattern: "^[a-z]{3}$", description: "An ISO code in lower case, such as usd."}
          source: {type: string, minLength: 1, description: The id of a token or source. Never a card number.}
          description: {type: string, maxLength: 1000}
    samples:
      - {amount: 1050, currency: usd, source: tok_visa}
    request:
      method: POST
      url: /v1/charges
      map:
        body:
          amount: $.amount
          currency: $.currency
          source: $.source
          description: $.description
          metadata: {writgate_reference: {source: operation, path: $.reference}}
    response:
      id_path: $.id
      data: {id: $.id, status: $.status, amount: $.amount, currency: $.currency, description: $.description}
      private_fields: [client_secret, fingerprint, receipt_url]
      rules:
        - {when: status == 200 && body.status == 'succeeded', outcome: saved}
        - {when: status == 200 && body.status == 'failed', outcome: failed, conclusive: true, message_path: $.failure_message}
        - {when: status == 200, outcome: pending}
    behavior:
      effect: side-effect
      sensitive: true
      confirmation:
        required: true
        summary: {expr: "'Charge ' + money(args.amount, args.currency) + ' (' + string(args.amount) + ' minor units)'"}
      poll:
        request: {method: GET, url: "/v1/charges/{id}", map: {path: {id: {source: operation, path: $.record_id}}}}
        rules:
          - {when: status == 200 && body.status == 'succeeded', outcome: saved}
          - {when: status == 200 && body.status == 'failed', outcome: failed, message_path: $.failure_message}
        every: 30s
        escalate_after: 7d # a bank debit takes days
      verify:
        request: {method: GET, url: "/v1/charges/{id}", map: {path: {id: {source: operation, path: $.record_id}}}}
        expect: status == 200 && body.status == 'succeeded' && body.amount == args.amount && body.currency == args.currency
      reconcile:
        request:
          method: GET
          url: /v1/charges
          map:
            query:
              limit: 100
              created[gte]: {expr: "int(timestamp(operation.first_sent_at)) - 60"}
              created[lte]: {expr: "int(timestamp(operation.first_sent_at)) + 900"}
        items_path: $.data
        match: has(item.metadata.writgate_reference) && item.metadata.writgate_reference == operation.reference
        id_path: $.id
        rules: # a declined charge is listed too
          - {when: item.status == 'succeeded', outcome: saved}
          - {when: item.status == 'failed', outcome: failed, message_path: $.failure_message}
        runbook: >-
          In the Stripe Dashboard, search the payments for the reference, which is in the metadata as
          writgate_reference. If one succeeded, resolve as saved with its ch_ id. If there is none, find the
          upstream key in the request logs: resolve as failed if Stripe refused the request or never got it,
          and ask Stripe's support if it answered 500.

  - id: refund_charge
    upstream: stripe
    tool:
      title: Refund a charge
      description: Gives back part of a charge, or all that is left of it. This cannot be undone.
      input_schema:
        type: object
        required: [charge]
        properties:
          charge: {type: string, pattern: "^(ch|py)_[A-Za-z0-9]+$", description: The charge's id.}
          amount: {type: integer, minimum: 1, maximum: 99999999, description: In the currency's smallest unit. Leave it out to refund all that is left.}
          reason: {type: string, enum: [duplicate, fraudulent, requested_by_customer]}
    samples:
      - {charge: "${create_charge}", amount: 100}
    request:
      method: POST
      url: /v1/refunds
      map:
        body:
          charge: $.charge
          amount: $.amount
          reason: $.reason
          metadata: {writgate_reference: {source: operation, path: $.reference}}
    response:
      id_path: $.id
      data: {id: $.id, status: $.status, amount: $.amount, currency: $.currency, charge: $.charge}
      private_fields: [client_secret, fingerprint, receipt_url]
      rules:
        - {when: status == 200 && body.status == 'succeeded', outcome: saved}
        - {when: "status == 200 && body.status in ['failed', 'canceled']", outcome: failed, conclusive: true, message_path: $.failure_reason}
        - {when: status == 200, outcome: pending}
    behavior:
      effect: side-effect
      sensitive: true
      # The reviewer sees Stripe's figures. If another refund lands before this is sent, it is reviewed again.
      target:
        request: {method: GET, url: "/v1/charges/{id}", map: {path: {id: $.charge}}}
        id_path: $.id
        watch: [$.amount, $.amount_refunded, $.currency]
      confirmation:
        required: true
        summary:
          expr: >-
            'Refund ' + money(has(args.amount) ? args.amount : target.amount - target.amount_refunded, target.currency)
            + ' of the ' + money(target.amount - target.amount_refunded, target.currency) + ' left on ' + args.charge
      poll:
        request: {method: GET, url: "/v1/refunds/{id}", map: {path: {id: {source: operation, path: $.record_id}}}}
        rules:
          - {when: status == 200 && body.status == 'succeeded', outcome: saved}
          - {when: "status == 200 && body.status in ['failed', 'canceled']", outcome: failed, message_path: $.failure_reason}
        every: 30s
        escalate_after: 7d
      verify:
        request: {method: GET, url: "/v1/refunds/{id}", map: {path: {id: {source: operation, path: $.record_id}}}}
        expect: >-
          status == 200 && body.status == 'succeeded' && body.charge == args.charge
          && (!has(args.amount) || body.amount == args.amount)
      reconcile:
        request: {method: GET, url: /v1/refunds, map: {query: {charge: $.charge, limit: 100}}}
        items_path: $.data
        match: has(item.metadata.writgate_reference) && item.metadata.writgate_reference == operation.reference
        id_path: $.id
        rules:
          - {when: item.status == 'succeeded', outcome: saved}
          - {when: "item.status in ['failed', 'canceled']", outcome: failed, message_path: $.failure_reason}
        runbook: >-
          Open the charge in the Stripe Dashboard and look for a refund whose writgate_reference metadata is the
          reference. If it succeeded, resolve as saved with its re_ id. If there is none, find the upstream key
          in the request logs: resolve as failed if Stripe refused the request or never got it, and ask Stripe's
          support if it answered 500.
