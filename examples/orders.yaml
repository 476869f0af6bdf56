# A plain REST store: create an order. It takes no idempotency key, so a write in doubt is found by its marker.
#
# It works as it is against json-server 0.17, with {"orders": []} in db.json:
#   npx json-server@0.17 --host 127.0.0.1 db.json
#
# Run: against json-server 0.17.4, with lost answers.

upstreams:
  shop:
    base_url: http://127.0.0.1:3000

tools:
  - id: create_order
    upstream: shop
    tool:
      title: Create an order
      description: Places one order.
      input_schema:
        type: object
        required: [customer, quantity]
        properties:
          customer: {type: string}
          quantity: {type: integer, minimum: 1}
    samples:
      - {customer: ALFKI, quantity: 2}
    request:
      method: POST
      url: /orders
      map:
        body:
          customer: $.customer
          quantity: $.quantity
          reference: {source: operation, path: $.reference}
    response: {id_path: $.id}
    behavior:
      effect: side-effect
      confirmation:
        required: true
        auto_approve: args.quantity <= 100
        summary: {expr: "'Order ' + string(args.quantity) + ' for ' + args.customer"}
      verify:
        request: {method: GET, url: "/orders/{id}", map: {path: {id: {source: operation, path: $.record_id}}}}
        expect: status == 200 && body.quantity == args.quantity
      reconcile:
        request: {method: GET, url: /orders, map: {query: {reference: {source: operation, path: $.reference}}}}
        items_path: $
        match: item.reference == operation.reference
        id_path: $.id
