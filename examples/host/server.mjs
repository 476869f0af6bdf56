// A small host: a chat whose agent orders through Writgate, and a card on which its user approves.
// It needs Node.js 26 and a host key: see docs/hosts.md. The "model" is one regular expression.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const { WRITGATE_URL = "http://127.0.0.1:8080", WRITGATE_KEY = "", PORT = "8090" } = process.env;
// A real host takes these from its own sign-in, and never from the browser's form.
const USER = { id: "sample-user", accessToken: "the-users-own-token" };

/**
 * @typedef {{ id: string, summary: string, preview: Record<string, unknown> }} Card
 * @typedef {{ id?: string, code?: string, token?: string, detail?: string, next: { message: string }, confirmation?: Card }} Answer
 * @typedef {{ session: string, lines: string[], pending?: Answer }} Chat
 * @type {Map<string, Chat>}
 */
const chats = new Map();

/** @type {(path: string, bearer: string, body: object, headers?: Record<string, string>) => Promise<Answer>} */
async function post(path, bearer, body, headers = {}) {
  const options = { method: "POST", headers: { authorization: `Bearer ${bearer}`, ...headers }, body: JSON.stringify(body) };
  return (await fetch(`${WRITGATE_URL}/v1${path}`, options)).json();
}

/** @type {(chat: Chat, answer: Answer) => void} */
function show(chat, answer) {
  chat.pending = answer.confirmation ? answer : undefined;
  chat.lines.push(`Agent: ${answer.confirmation ? "Please check the card." : (answer.detail ?? answer.next.message)}`);
}

/**
 * The agent's turn. It holds an agent token, which cannot approve, whatever the user types.
 * @type {(chat: Chat, message: string) => Promise<void>}
 */
async function say(chat, message) {
  chat.lines.push(`You: ${message}`);
  const wish = /^order (\d+) for (.+)$/i.exec(message.trim());
  if (chat.pending || !wish) {
    chat.lines.push(`Agent: ${chat.pending ? "Nothing is sent until you press Approve." : "Try: order 500 for ALFKI"}`);
    return;
  }
  const { token = "" } = await post("/tokens", WRITGATE_KEY, { subject: USER.id, session: chat.session, ttl: "10m" });
  const call = { arguments: { customer: wish[2], quantity: Number(wish[1]) } };
  show(chat, await post("/tools/create_order/calls", token, call, { "idempotency-key": randomUUID() }));
}

/**
 * The card's buttons: the only way to the host key's power to approve.
 * @type {(chat: Chat, shown: string, action: "confirm" | "reject") => Promise<void>}
 */
async function decide(chat, shown, action) {
  const decision = { session: chat.session, approver: USER.id, auth: { token: USER.accessToken } };
  const answer = await post(`/confirmations/${encodeURIComponent(shown)}/${action}`, WRITGATE_KEY, decision);
  // A card that has gone stale is shown afresh, and never approved in the user's place.
  const isStale = answer.code === "CONFIRMATION_STALE" && chat.pending;
  show(chat, isStale ? await post(`/operations/${chat.pending?.id}/refresh`, WRITGATE_KEY, {}) : answer);
}

/** @type {(value: unknown) => string} */
const asText = (value) =>
  (typeof value === "string" ? value : JSON.stringify(value))
    .replace(/\p{C}/gu, (hidden) => `[U+${hidden.codePointAt(0)?.toString(16)}]`)
    .replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);

/** @type {(chat: Chat) => string} */
function page({ lines, pending }) {
  const card = pending?.confirmation;
  const facts = Object.entries(card?.preview ?? {}).map(([name, value]) => `<li>${asText(name)}: ${asText(value)}</li>`);
  const form = `<form method="post" id="card"><fieldset><legend>${asText(card?.summary ?? "")}</legend><ul>${facts.join("")}</ul>
    <input type="hidden" name="shown" value="${asText(card?.id ?? "")}">
    <button name="action" value="confirm">Approve</button> <button name="action" value="reject">Reject</button></fieldset></form>`;
  return `<!doctype html><html lang="en"><title>Northwind chat</title><h1>Northwind chat</h1>
    <div id="chat">${lines.map((line) => `<p>${asText(line)}</p>`).join("")}</div>${card ? form : ""}
    <form method="post"><p><label>Message <input name="message" autofocus required></label> <button id="send">Send</button></form>`;
}

createServer(async (request, response) => {
  const cookie = /chat=([\w-]+)/.exec(request.headers.cookie ?? "")?.[1] ?? "";
  const chat = chats.get(cookie) ?? { session: randomUUID(), lines: ["Agent: Try: order 500 for ALFKI"] };
  if (request.method !== "POST" || !chats.has(cookie)) {
    const id = chats.has(cookie) ? cookie : randomUUID();
    chats.set(id, chat);
    const headers = { "content-type": "text/html; charset=utf-8", "x-frame-options": "DENY" };
    response.writeHead(200, { ...headers, "set-cookie": `chat=${id}; HttpOnly; SameSite=Strict` }).end(page(chat));
    return;
  }
  const form = new URLSearchParams(await text(request));
  const action = form.get("action");
  const turn = action === "confirm" || action === "reject" ? decide(chat, form.get("shown") ?? "", action) : say(chat, form.get("message") ?? "");
  await turn.catch((error) => chat.lines.push(`Writgate could not be reached: ${error}`));
  response.writeHead(303, { location: "/" }).end();
}).listen(Number(PORT), "127.0.0.1", () => console.log(`The chat is at http://127.0.0.1:${PORT}`));
