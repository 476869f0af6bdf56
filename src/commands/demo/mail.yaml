tools:
  # Mail cannot be recalled, so a person sees each message whole before it is sent.
  - id: send_mail
    tool:
      title: Send an email
      description: Sends mail from the orders account.
    email:
      account: orders@northwind.test
      smtp: {host: 127.0.0.1, port: MAIL_PORT, tls: none}
    behavior:
      effect: side-effect
      confirmation: {required: true, summary: $.subject}
