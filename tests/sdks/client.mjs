// A write, its replay and an approval, by the official TypeScript client: client.mjs MODE

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const mode = process.argv[2] === "legacy" ? "legacy" : "auto";
const client = new Client({ name: "check", version: "1" }, { versionNegotiation: { mode } });
const requestInit = { headers: { authorization: `Bearer ${process.env.WRITGATE_KEY}` } };
await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", process.env.WRITGATE_URL), { requestInit }));

/** @type {(name: string, input: Record<string, unknown>) => Promise<{id?: string}>} */
const call = async (name, input) => (await client.callTool({ name, arguments: input })).structuredContent ?? {};
/** @param {{id?: string}} operation */
const settled = (operation) => call("writgate_get_operation", { operation_id: operation.id, wait_seconds: 50 });

await client.listTools();
const write = await settled(await call("order", { customer: "A", idempotency_key: "k1" }));
const replay = await call("order", { customer: "A", idempotency_key: "k1" });
const refusal = await call("order", { customer: "B", idempotency_key: "k1" });
const held = await call("held", { customer: "C", idempotency_key: "k2" });
const results = [write, replay, refusal, held, await settled(held)];
console.log(JSON.stringify({ revision: client.getNegotiatedProtocolVersion(), results }));
await client.close();
