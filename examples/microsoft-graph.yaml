# Mail through Microsoft Graph, as an application with the permissions Mail.Send and Mail.ReadBasic.All.
# Put in your TENANT_ID, CLIENT_ID and mailbox, and store the client secret as GRAPH_CLIENT_SECRET.
#
# Graph takes no idempotency key, and its 202 means only that it will try. The proof is the copy in Sent Items.
# It is given the MIME message, which has no Bcc, so a call with `bcc` is refused.
upstreams:
  graph:
    base_url: https://graph.microsoft.com/v1.0/users/orders@northwind.test
    auth:
      type: oauth2
      token_url: https://login.microsoftonline.com/TENANT_ID/oauth2/v2.0/token
      client_id: CLIENT_ID
      secret: GRAPH_CLIENT_SECRET
      scope: https://graph.microsoft.com/.default
      client_auth: body

tools:
  - id: send_mail
    upstream: graph
    tool:
      title: Send an email
      description: Sends mail from the orders account. It cannot send to Bcc recipients.
    email:
      account: orders@northwind.test
    request:
      method: POST
      url: /sendMail
      encoding: text
      map:
        body: {source: mail, path: $.mime_base64}
    behavior:
      effect: side-effect
      confirmation: {required: true}
      poll:
        request: &sent_copy
          method: GET
          url: /mailFolders/sentitems/messages
          map:
            query:
              $select: internetMessageId
              $filter:
                expr: >-
                  "internetMessageId eq '<" + operation.reference + "@northwind.test>'"
        rules:
          - {when: status == 200 && size(body.value) > 0, outcome: saved}
        id_path: $.value[0].internetMessageId
        escalate_after: 15m
      reconcile:
        request: *sent_copy
        items_path: $.value
        match: item.internetMessageId.contains(operation.reference)
        id_path: $.internetMessageId
        runbook: Look in the mailbox's Sent Items, or run a message trace in the Exchange admin center.
