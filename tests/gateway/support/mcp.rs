//! The agent, as it reaches its organisation over MCP.

use reqwest::RequestBuilder;

use super::{Answer, Org, Value, json};

/// A revision of each generation.
pub const HANDSHAKE: &str = "2025-06-18";
pub const STATELESS: &str = "2026-07-28";

pub fn rpc(revision: &str, method: &str, mut params: Value) -> Value {
    if revision == STATELESS {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = revision.into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    }
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

impl Org {
    pub fn mcp_request(&self) -> RequestBuilder {
        self.request("POST", "/mcp").bearer_auth(&self.agent).header("content-type", "application/json")
    }

    pub async fn mcp(&self, revision: &str, method: &str, params: Value) -> Answer {
        let mut request = self.mcp_request().header("mcp-protocol-version", revision).header("mcp-method", method);
        if let Some(name) = params["name"].as_str() {
            request = request.header("mcp-name", name);
        }
        Answer::of(request.body(rpc(revision, method, params).to_string())).await
    }

    /// The structured content, once a slow machine has finished the work.
    pub async fn mcp_call(&self, tool: &str, arguments: Value) -> Answer {
        let call = async |name, arguments| {
            self.mcp(STATELESS, "tools/call", json!({"name": name, "arguments": arguments})).await.structured()
        };
        match call(tool, arguments).await {
            first if first["status"] == "executing" => {
                call("writgate_get_operation", json!({"operation_id": first["id"], "wait_seconds": 50})).await
            }
            first => first,
        }
    }
}

impl Answer {
    /// The structured content of a tool's result, which its text and `isError` must agree with.
    #[track_caller]
    pub fn structured(self) -> Self {
        let (result, text) = (&self["result"], self.string("/result/content/0/text"));
        let body = result["structuredContent"].clone();
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), body);
        assert_eq!(result["isError"], body["status"].is_null() || body["outcome"] == "failed", "{text}");
        Self { body, text, ..self }
    }
}
