# Mail through Resend's API. Store an API key as the secret RESEND_API_KEY, and send from a domain that Resend has verified.
# Resend remembers an idempotency key for 24 hours, so a lost answer is settled by sending the same request again.
upstreams:
  resend:
    base_url: https://api.resend.com
    auth: {type: bearer, secret: RESEND_API_KEY}

tools:
  - id: send_mail
    upstream: resend
    tool:
      title: Send an email
      description: Sends mail from the orders account.
    email:
      account: orders@northwind.test
    request:
      method: POST
      url: /emails
      idempotency: {header: Idempotency-Key, window: 23h}
      map:
        body:
          from: {source: mail, path: $.from}
          to: $.to
          cc: $.cc
          bcc: $.bcc
          subject: {source: mail, path: $.subject}
          text: {source: mail, path: $.text}
          html: {source: mail, path: $.html}
          headers: {source: mail, path: $.headers}
          attachments:
            expr: "mail.attachments.map(a, {'filename': a.filename, 'content_type': a.content_type, 'content': a.content_base64})"
    response:
      id_path: $.id
      rules:
        # An earlier request under this key is still at work.
        - {when: status == 409, outcome: unknown, message_path: $.message}
    behavior:
      effect: side-effect
      confirmation: {required: true}
      reconcile:
        runbook: Look for the message under Emails in Resend's dashboard.
