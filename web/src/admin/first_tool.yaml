# Change the address, the inputs and the body to those of your own API.
upstreams:
  my_api:
    base_url: https://api.example.com
    # auth: {type: bearer, secret: SHOP_TOKEN}   # the name of a stored secret

tools:
  - id: create_order
    upstream: my_api
    tool:
      description: Places one order.
      input_schema:
        type: object
        required: [customer, quantity]
        properties:
          customer: {type: string}
          quantity: {type: integer}
    request:
      method: POST
      url: /orders
      map:
        body: {customer: $.customer, quantity: $.quantity}
      # idempotency: {header: Idempotency-Key}   # only if the API honours it
    response: {id_path: $.id}
    behavior:
      effect: side-effect
      confirmation:
        required: true
        summary: {expr: "'Order ' + string(args.quantity) + ' for ' + args.customer"}
