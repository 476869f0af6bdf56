// An OpenID Connect provider on loopback: node provider.mjs PORT REDIRECT_URI

import Provider from "oidc-provider";

const [port, redirectUri] = process.argv.slice(2);

new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "writgate", client_secret: "the client's sample secret", redirect_uris: [redirectUri] }],
  claims: { openid: ["sub"], email: ["email", "email_verified"] },
  pkce: { required: () => true },
  findAccount: (_, login) => ({
    accountId: login,
    claims: () => ({
      sub: login,
      email: `${login.split(" ")[0]}@northwind.test`,
      email_verified: !login.endsWith("unverified"),
    }),
  }),
}).listen(Number(port), "127.0.0.1");
