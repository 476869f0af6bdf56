//! The server that answers one request, for the agent that made it.

use std::sync::{Arc, Mutex};

use actix_web::web::Bytes;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, JsonObject, ListToolsResult, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tracing::Instrument;
use writgate_domain::json::Json;
use writgate_domain::refusal::{Code, Refusal};
use writgate_domain::tool::{FunctionCall, Tool};
use writgate_engine::access::Principal;
use writgate_engine::{CallContent, CallRequest, Engine, Error, Result, Wait};

use super::{BuiltIn, listing, results};
use crate::extract::Traceparent;

const INSTRUCTIONS: &str = "These tools write through Writgate. Give each intended write its own idempotency key, and \
    repeat that key on every retry. Every result has `next`: do what it says. Only the outcome `saved` means that the \
    write is done. If it needs confirmation, give the user `confirmation.url`, end your turn, and later call \
    writgate_get_operation. You cannot approve anything. If the outcome is `unknown`, never write again under a new key.";

/// Where a client's own code can put the key, out of the model's hands.
const KEYS_IN_META: [&str; 2] = ["writgate/idempotency_key", "idempotency_key"];

#[derive(Clone)]
pub struct Server {
    pub engine: Arc<Engine>,
    pub agent: Principal,
    /// The text of the call's arguments, if the request is a call. It is taken out, since it may be 35 MiB.
    pub arguments: Arc<Mutex<Bytes>>,
    pub traceparent: Traceparent,
    /// Of the request, since the SDK answers in a task of its own.
    pub span: tracing::Span,
}

impl ServerHandler for Server {
    /// There are only tools. The rest is answered with nothing, not an error, since some clients ask regardless.
    #[expect(deprecated, reason = "logging is current in the revisions with a handshake")]
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_completions().enable_prompts().enable_resources();
        ServerConfig::new(capabilities.enable_logging().enable_tools().build())
            .with_server_info(Implementation::new("writgate", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    #[expect(deprecated, reason = "logging is current in the revisions with a handshake")]
    async fn set_level(
        &self,
        _: rmcp::model::SetLevelRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        Err(ErrorData::resource_not_found("There are no resources.", Some(json!({"uri": request.uri}))))
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some_and(|cursor| !cursor.is_empty())) {
            return Err(ErrorData::invalid_params("All tools are on one page, so there is no cursor.", None));
        }
        let tools = self.tools().await.map_err(|error| ErrorData::internal_error(error.into_refusal().detail, None))?;
        Ok(ListToolsResult::with_all_items(listing::of(&tools)))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = self.arguments.lock().map(|mut text| std::mem::take(&mut *text)).unwrap_or_default();
        let answer = async {
            let envelope = match BuiltIn::named(&call.name) {
                Some(built_in) => Box::pin(built_in.call(&self.engine, self.agent.clone(), &arguments)).await,
                None => self.call(&call.name, arguments, &context.meta).await,
            };
            envelope.map_or_else(|error| results::of_refusal(&error.into_refusal()), results::of_envelope)
        };
        Ok(answer.instrument(self.span.clone()).await.into())
    }
}

impl Server {
    async fn tools(&self) -> Result<Vec<Arc<Tool>>> {
        self.engine.tools(&self.agent.clone().require().await?).await
    }

    async fn call(&self, id: &str, arguments: Bytes, meta: &JsonObject) -> Result<Json> {
        let tool = match self.agent.config().tools.get(id) {
            Some(tool) => Some(Arc::clone(tool)),
            // It may have been registered a moment ago.
            None => Box::pin(self.tools()).await?.into_iter().find(|tool| tool.id == id),
        };
        let (known, length) = (tool.clone(), arguments.len());
        let split = move || FunctionCall::split(known.as_deref(), &arguments);
        let mut call = self.agent.compute(length, split).await?;
        let body = CallContent::Parsed(call.body.take(), length);
        let in_meta = KEYS_IN_META.iter().find_map(|name| meta.get(*name).filter(|key| !key.is_null()));
        call.key = in_meta.cloned().or(call.key);

        let traceparent = meta.get("traceparent").and_then(|it| it.as_str()).or(self.traceparent.read());
        let request =
            CallRequest { tool: id, idempotency_key: call.key_bytes()?, body, wait: Wait::USUAL, traceparent };
        match self.engine.call(self.agent.clone().require().await?, request).await {
            Ok(reply) => Ok(reply.envelope),
            // The engine's hint speaks of a header.
            Err(Error::Refused(refusal))
                if matches!(refusal.code, Code::IdempotencyKeyRequired | Code::IdempotencyKeyInvalid)
                    && tool.is_none_or(|tool| tool.behavior.derived_key.is_none()) =>
            {
                Err(Refusal { hint: call.key_hint(), ..*refusal }.into())
            }
            Err(error) => Err(error),
        }
    }
}
