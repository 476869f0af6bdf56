//! Reads the answer to a write: by the tool's rules first, and then by the defaults.

use serde_json::Value;
use url::Url;

use super::answer::{first_rule, shows_an_error};
use super::mcp::McpAnswer;
use super::{Answer, Exchange, Leads, Record, Verdict};
use crate::operation::{Facts, Operation};
use crate::tool::{BulkMode, PollSource, Rule, RuleOutcome, Tool};
use crate::value::effort::metered;
use crate::value::{Scope, Variable};

pub fn judge_write(operation: &Operation, tool: &Tool, exchange: Exchange) -> Verdict {
    metered(|| verdict(operation, tool, exchange))
}

fn verdict(operation: &Operation, tool: &Tool, exchange: Exchange) -> Verdict {
    let answer = match exchange {
        Exchange::NotSent { reason, is_final: true } => {
            return Verdict::Failed { reason, is_conclusive: false };
        }
        Exchange::NotSent { reason, .. } => return Verdict::not_sent(reason),
        Exchange::InDoubt { reason } => return Verdict::Unknown { reason, after: None },
        Exchange::Answered(answer) => &answer.hiding_inputs(operation, tool),
    };
    // Most tools read nothing but the answer, and need not have the arguments parsed again.
    let reads_facts = operation.is_parent()
        || !tool.response.rules.is_empty()
        || tool.response.id.as_ref().is_some_and(|id| !id.is_path_into(Variable::Body));
    let facts = reads_facts.then(|| Facts::of(operation, tool));
    let scope = answer.within(facts.as_ref().map(Facts::scope).unwrap_or_default());
    let unknown = |reason| Verdict::Unknown { reason, after: answer.retry_after() };

    let applies = |rule: &&Rule| answer.mcp.as_ref().is_none_or(|mcp| mcp.is_judged_by(answer.status, rule));
    let rule = match first_rule(tool.response.rules.iter().filter(applies), &scope) {
        Ok(rule) => rule,
        Err(error) => return unknown(answer.cannot_evaluate(tool, "A rule", &error, &answer.body)),
    };
    let reason = || answer.message(tool, rule, &answer.body);
    let is_conclusive = rule.is_some_and(|rule| rule.is_conclusive);
    let target_id = operation.plan.target().and_then(|target| target.id.clone());
    let id =
        declared_id(tool, answer, &scope).or(target_id.filter(|_| tool.response.id.is_none() || tool.is_deletion()));
    let is_complete = id.is_some() || tool.response.id.is_none();
    let leads = |poll_url| Leads { response: tool.reads_response.then(|| answer.stored(&answer.body)), poll_url };

    if let Some(BulkMode::Native { results_path, rules }) = tool.behavior.bulk.as_ref().map(|bulk| &bulk.mode)
        && rule.map_or(answer.is_success(), |rule| rule.outcome == RuleOutcome::Saved)
    {
        let sent = operation.progress.items.iter().filter(|item| !item.is_replayed).count();
        return match results_path.pick(&answer.body).as_deref().and_then(Value::as_array) {
            Some(results) if results.len() == sent => {
                Verdict::Items(results.iter().map(|result| judge_item(tool, rules, answer, scope, result)).collect())
            }
            _ => Verdict::Unfinished {
                reason: format!("The answer does not list one result for each of the {sent} items. {}", reason()),
                needs_a_person: false,
            },
        };
    }
    match (outcome(rule, answer), &tool.behavior.poll) {
        (RuleOutcome::Saved, _) if rule.is_none() && answer.status == 200 && !is_complete => {
            unknown(format!("The answer has no record id, and a 200 alone proves nothing. {}", reason()))
        }
        (RuleOutcome::Saved, _) => {
            Verdict::Saved { record: answer.record(tool, id, &answer.body), is_complete, leads: leads(None) }
        }
        (RuleOutcome::Failed, _)
            if tool.behavior.recovery.as_ref().is_some_and(|it| it.statuses.contains(&answer.status)) =>
        {
            Verdict::Stale { reason: reason() }
        }
        (RuleOutcome::Failed, _) => Verdict::Failed { reason: reason(), is_conclusive },
        (RuleOutcome::Retry, _) => {
            Verdict::Retry { reason: reason(), is_conclusive, after: answer.wait_by(rule, &scope) }
        }
        (RuleOutcome::Pending, Some(poll)) => {
            let poll_url = match &poll.source {
                PollSource::Read(_) => None,
                PollSource::LocationHeader(name) => match polling_address(operation, answer, name) {
                    Ok(url) => Some(url.into()),
                    Err(fault) => {
                        let reason = format!("The upstream accepted the write, but its `{name}` header {fault}.");
                        return Verdict::Unfinished { reason, needs_a_person: true };
                    }
                },
            };
            Verdict::Accepted { record: Record { id, data: None }, leads: leads(poll_url) }
        }
        (RuleOutcome::Pending, None) => Verdict::Unfinished { reason: reason(), needs_a_person: false },
        (RuleOutcome::Unknown, _) => Verdict::Unknown { reason: reason(), after: answer.wait_by(rule, &scope) },
    }
}

/// One entry of the list that answers a native bulk write.
fn judge_item(tool: &Tool, rules: &[Rule], answer: &Answer, scope: Scope, result: &Value) -> Verdict {
    let scope = scope.with(Variable::Item, result);
    let rule = match first_rule(rules, &scope) {
        Ok(rule) => rule,
        Err(error) => {
            return Verdict::Unknown { reason: answer.cannot_evaluate(tool, "A rule", &error, result), after: None };
        }
    };
    let id = declared_id(tool, answer, &scope.with(Variable::Body, result));
    let is_complete = id.is_some() || tool.response.id.is_none();
    let reason = answer.message(tool, rule, result);
    // Without a rule, only an id and no sign of an error are proof.
    match rule.map_or(
        if id.is_some() && !shows_an_error(result) { RuleOutcome::Saved } else { RuleOutcome::Unknown },
        |rule| rule.outcome,
    ) {
        RuleOutcome::Saved => {
            let leads = Leads { response: tool.reads_response.then(|| answer.stored(result)), poll_url: None };
            Verdict::Saved { record: answer.record(tool, id, result), is_complete, leads }
        }
        RuleOutcome::Failed | RuleOutcome::Retry => {
            Verdict::Failed { reason, is_conclusive: rule.is_some_and(|rule| rule.is_conclusive) }
        }
        RuleOutcome::Pending => Verdict::Unfinished { reason, needs_a_person: false },
        RuleOutcome::Unknown => Verdict::Unknown { reason, after: None },
    }
}

fn outcome(rule: Option<&Rule>, answer: &Answer) -> RuleOutcome {
    match (rule, answer.status) {
        (Some(rule), _) => rule.outcome,
        (None, _) if matches!(answer.mcp, Some(McpAnswer::Refused)) => RuleOutcome::Failed,
        (None, 200..300) if !answer.is_success() => RuleOutcome::Unknown,
        (None, 200) if answer.hides_an_error() => RuleOutcome::Unknown,
        (None, 200 | 201 | 204) => RuleOutcome::Saved,
        (None, 202) => RuleOutcome::Pending,
        (None, 429) => RuleOutcome::Retry,
        // A timeout, a replay risk and a closed request all leave open whether the work began.
        (None, 408 | 425 | 499) => RuleOutcome::Unknown,
        (None, 400..500) => RuleOutcome::Failed,
        (None, _) => RuleOutcome::Unknown,
    }
}

pub(super) fn declared_id(tool: &Tool, answer: &Answer, scope: &Scope) -> Option<String> {
    answer.id(tool.response.id.as_ref()?.evaluate(scope).ok()?.as_deref())
}

/// Credentials go with each poll, so it must stay on the write's own origin.
fn polling_address(operation: &Operation, answer: &Answer, header: &str) -> Result<Url, &'static str> {
    let sent_to = operation.plan.request().and_then(|request| Url::parse(&request.url).ok());
    let (sent_to, location) =
        sent_to.zip(answer.header(header).filter(|location| !location.is_empty())).ok_or("is missing")?;
    let url = sent_to.join(location).map_err(|_| "is not an address")?;
    if url.origin() == sent_to.origin() && url.authority() == sent_to.authority() {
        Ok(url)
    } else {
        Err("leads to another origin, which is not followed")
    }
}
