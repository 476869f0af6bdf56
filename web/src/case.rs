//! A write as a reviewer must see it to decide: whole, and with the confirmation that it stands under.

use std::sync::Arc;

use writgate_domain::id::ConfirmationId;
use writgate_domain::operation::Operation;
use writgate_domain::preview::Disclosure;
use writgate_domain::tool::{EffectKind, Tool};
use writgate_engine::Wait;

use crate::page::PageError;
use crate::session::Member;
use crate::show::{Badge, Fact, Text};

pub struct Case {
    pub operation: Arc<Operation>,
    pub tool: Arc<Tool>,
    pub badge: Badge,
    pub summary: Text,
    pub preview: Vec<Fact>,
    /// The arguments that the preview does not show as they are.
    pub other_arguments: Vec<Fact>,
    pub target: Vec<Fact>,
    pub request: Option<Text>,
    /// Nothing if the confirmation has expired or gone stale, and must be renewed first.
    pub confirmation: Option<ConfirmationId>,
    /// Whether this member's approval would count.
    pub is_needed: bool,
}

impl Case {
    pub async fn of<P>(member: &Member<P>, id: &str) -> Result<Self, PageError> {
        let (engine, reader) = (&member.engine, &member.reader);
        let operation = engine.operation(reader, id, Wait::NONE).await?;
        let tool = engine.tool_of(reader, &operation).await?;
        let Disclosure { preview, arguments, target, request } = Disclosure::of(&operation, &tool);
        let shown = preview.fields.value();
        let left_out =
            arguments.as_object().into_iter().flatten().filter(|(name, value)| shown.get(name) != Some(value));
        let is_live = |expires_at| writgate_engine::now() < expires_at && operation.is_current(reader.config());
        Ok(Self {
            badge: Badge::of(&operation),
            summary: Text(preview.summary),
            preview: Fact::all_of(&shown),
            other_arguments: left_out.map(|(name, value)| Fact::of(name, value)).collect(),
            target: target.as_ref().map(Fact::all_of).unwrap_or_default(),
            request: request.map(Text),
            confirmation: operation.confirmation().filter(|it| is_live(it.expires_at)).map(|it| it.id),
            is_needed: reader.approver().is_some_and(|approver| operation.needs_approval_of(&approver)),
            operation,
            tool,
        })
    }

    /// Renews a confirmation that has lapsed, which a GET may not do. If that is refused, the page says how it stands.
    pub async fn renewed<P>(member: &Member<P>, id: &str) -> Result<Self, PageError> {
        let case = Self::of(member, id).await?;
        if case.confirmation.is_some() || case.operation.confirmation().is_none() {
            return Ok(case);
        }
        let _ = member.engine.refresh(&member.reader.clone().require().await?, id, Wait::USUAL).await;
        Self::of(member, id).await
    }

    /// The same for as long as what is shown for approval is.
    pub fn binding(&self) -> String {
        self.operation.confirmation().map(|it| it.binding.to_string()).unwrap_or_default()
    }

    pub fn is_destructive(&self) -> bool {
        self.tool.behavior.effect == EffectKind::Destructive
    }
}
