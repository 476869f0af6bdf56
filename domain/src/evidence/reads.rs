//! The one read-and-judge step behind `target`, `poll`, `verify` and `reconcile`.

use serde_json::Value;

use super::answer::first_rule;
use super::mcp::McpAnswer;
use super::options::offered;
use super::write::declared_id;
use super::{Answer, Exchange, Finding, Purpose, Record, TargetRecord};
use crate::fingerprint::Hasher;
use crate::mail::Question;
use crate::operation::{Facts, Operation};
use crate::tool::{Expectation, Poll, Proof, Reconcile, Rule, RuleOutcome, Target, Tool, Verify};
use crate::value::effort::metered;
use crate::value::{EvalError, Path, Scope, Variable};

pub fn judge_read(purpose: Purpose, operation: &Operation, tool: &Tool, exchange: Exchange) -> Finding {
    metered(|| finding(purpose, operation, tool, exchange))
}

fn finding(purpose: Purpose, operation: &Operation, tool: &Tool, exchange: Exchange) -> Finding {
    let answer = match exchange {
        Exchange::NotSent { reason, .. } | Exchange::InDoubt { reason } => {
            return Finding::Nothing { reason, after: None };
        }
        Exchange::Answered(answer) => &answer.hiding_inputs(operation, tool),
    };
    let facts = Facts::of(operation, tool);
    let judge = Judge { tool, answer, scope: answer.within(facts.scope()), known_id: operation.record_id() };
    let behavior = &tool.behavior;
    // An MCP server's 404 is about its session or address, so no condition may take it for a missing record.
    let has_no_result = answer.mcp.as_ref().is_some_and(|mcp| !mcp.is_result());
    let finding = match purpose {
        Purpose::Result | Purpose::Dependency | Purpose::Target if has_no_result && judge.is_refusal() => {
            Some(Finding::Failed { reason: judge.message(), is_conclusive: true })
        }
        _ if has_no_result => None,
        Purpose::Result => Some(judge.read_only(tool).unwrap_or_else(|| {
            Finding::Saved(answer.record(tool, declared_id(tool, answer, &judge.scope), &answer.body))
        })),
        Purpose::Dependency => facts
            .need
            .as_ref()
            .map(|need| judge.read_only(&need.dependency.tool).unwrap_or_else(|| offered(need, tool, answer))),
        Purpose::Audience => operation.progress.asking.as_ref().and_then(|question| judge.audience(question)),
        Purpose::Target => behavior.target.as_ref().map(|target| judge.target(target)),
        Purpose::Poll => behavior.poll.as_ref().map(|poll| judge.poll(poll)),
        Purpose::Verify => behavior.verify.as_ref().map(|verify| judge.verify(verify)),
        Purpose::LookUp => behavior.reconcile.as_ref().map(|reconcile| judge.look_up(reconcile)),
    };
    finding.unwrap_or_else(|| judge.nothing(judge.message()))
}

struct Judge<'a> {
    tool: &'a Tool,
    answer: &'a Answer,
    scope: Scope<'a>,
    known_id: Option<&'a str>,
}

impl Judge<'_> {
    /// Why the answer to a read-only tool is of no use, if it is not.
    fn read_only(&self, tool: &Tool) -> Option<Finding> {
        let rule = match first_rule(&tool.response.rules, &self.scope) {
            Ok(rule) => rule,
            Err(error) => return Some(self.unevaluated("A rule", &error)),
        };
        let reason = || self.answer.message(self.tool, rule, &self.answer.body);
        match rule.map(|rule| rule.outcome) {
            Some(RuleOutcome::Saved) => None,
            None if self.is_sound() => None,
            None if !self.is_refusal() => Some(self.nothing(reason())),
            Some(RuleOutcome::Failed) | None => Some(Finding::Failed { reason: reason(), is_conclusive: true }),
            Some(_) => Some(self.nothing(reason())),
        }
    }

    fn audience(&self, question: &Question) -> Option<Finding> {
        let directory = question.directory(self.tool.mail.as_ref()?)?;
        let list =
            || question.read_list(&self.answer.for_agents(self.tool, &*directory.list_path.pick(&self.answer.body)?));
        let unread = || Finding::Failed {
            reason: format!("The answer of {} has no list of addresses at {}.", directory.tool.id, directory.list_path),
            is_conclusive: true,
        };
        Some(self.read_only(&directory.tool).unwrap_or_else(|| list().map_or_else(unread, Finding::Listed)))
    }

    fn is_refusal(&self) -> bool {
        let Answer { status, mcp, .. } = self.answer;
        mcp.as_ref().is_some_and(|mcp| mcp.is_error() || matches!(mcp, McpAnswer::Refused))
            || ((400..500).contains(status) && !matches!(status, 408 | 425 | 429))
    }

    fn target(&self, target: &Target) -> Finding {
        let (answer, body) = (self.answer, &self.answer.body);
        if self.is_refusal() {
            return Finding::Failed {
                reason: format!("The record to change could not be read. {}", self.message()),
                is_conclusive: true,
            };
        }
        if !self.is_sound() {
            return self.nothing(self.message());
        }
        let id = answer.id_at(target.id_path.as_ref(), body);
        if id.is_none() && target.id_path.is_some() {
            return Finding::Failed {
                reason: format!("The record to change has no id where the tool expects one. {}", self.message()),
                is_conclusive: true,
            };
        }
        let watched = match &target.watch[..] {
            [] => Hasher::new("target").json(body),
            paths => paths.iter().fold(Hasher::new("target"), |hasher, path| {
                hasher.json(path.pick(body).as_deref().unwrap_or(&Value::Null))
            }),
        };
        let watched = watched.bytes(id.as_deref().unwrap_or_default()).finish();
        Finding::Target(TargetRecord {
            id,
            record: answer.without_secrets(body),
            headers: answer.stored_headers(),
            watched,
        })
    }

    fn poll(&self, poll: &Poll) -> Finding {
        self.by_rules(&poll.rules, &self.scope, poll.id_path.as_ref(), &self.answer.body)
    }

    fn verify(&self, verify: &Verify) -> Finding {
        let answer = self.answer;
        let holds = match &verify.expect {
            Expectation::Exists => self.is_sound(),
            Expectation::Gone => answer.is_gone(),
            Expectation::When(expect) => expect.holds(&self.scope).unwrap_or(false),
        };
        match holds {
            true => Finding::Saved(self.record(None, &answer.body)),
            false if self.is_sound() || answer.is_gone() => {
                Finding::Differs(format!("The record is not as expected. {}", self.message()))
            }
            false => self.nothing(self.message()),
        }
    }

    fn look_up(&self, reconcile: &Reconcile) -> Finding {
        let (answer, id_path) = (self.answer, reconcile.id_path.as_ref());
        let (items_path, matches, rules, absence) = match &reconcile.proof {
            Proof::Match { items_path, matches, rules, absence } => (items_path, matches, rules, absence),
            Proof::Mailbox => {
                return match answer.id(answer.body.get("message_id")) {
                    Some(id) => Finding::Saved(answer.record(self.tool, Some(id), &answer.body)),
                    None => self.nothing(answer.body["remark"].as_str().unwrap_or_default().into()),
                };
            }
            Proof::SavedWhen(condition) => {
                return match condition.holds(&self.scope) {
                    Ok(true) => Finding::Saved(self.record(id_path, &answer.body)),
                    Ok(false) => self.nothing(format!("The effect is not to be seen yet. {}", self.message())),
                    Err(error) => self.unevaluated("`saved_when`", &error),
                };
            }
        };
        let list = items_path.pick(&answer.body).filter(|_| answer.is_success());
        let Some(items) = list.as_deref().and_then(Value::as_array) else {
            return self.nothing(format!("The look-up gave no list. {}", self.message()));
        };
        let judged =
            Vec::from_iter(items.iter().map(|item| (item, matches.holds(&self.scope.with(Variable::Item, item)))));
        match Vec::from_iter(judged.iter().filter(|(_, holds)| matches!(holds, Ok(true))))[..] {
            [(item, _)] if rules.is_empty() => Finding::Saved(self.record(id_path, item)),
            [(item, _)] => match self.by_rules(rules, &self.scope.with(Variable::Item, *item), id_path, item) {
                // The record itself speaks for every attempt.
                Finding::Failed { reason, .. } => Finding::Failed { reason, is_conclusive: true },
                other => other,
            },
            [] => {
                let is_complete =
                    absence.as_ref().is_some_and(|absence| absence.complete_when.holds(&self.scope).unwrap_or(false));
                if is_complete && self.is_sound() && judged.iter().all(|(_, holds)| holds.is_ok()) {
                    return Finding::Absent;
                }
                let found = match items.len() {
                    0 => "Nothing was found".into(),
                    count => format!("None of the {count} records found is this one"),
                };
                self.nothing(format!("{found}, which does not prove that it was not saved."))
            }
            ref several => {
                let ids = Vec::from_iter(several.iter().take(10).filter_map(|(item, _)| answer.id_at(id_path, item)));
                Finding::Alarming(format!("The look-up found {} matching records: {}.", several.len(), ids.join(", ")))
            }
        }
    }

    fn by_rules(&self, rules: &[Rule], scope: &Scope, id_path: Option<&Path>, source: &Value) -> Finding {
        let rule = match first_rule(rules, scope) {
            Ok(rule) => rule,
            Err(error) => return self.unevaluated("A rule", &error),
        };
        let reason = self.answer.message(self.tool, rule, source);
        match rule.map(|rule| (rule.outcome, rule.is_conclusive)) {
            Some((RuleOutcome::Saved, _)) => Finding::Saved(self.record(id_path, source)),
            Some((RuleOutcome::Failed, is_conclusive)) => Finding::Failed { reason, is_conclusive },
            Some((RuleOutcome::Unknown, _)) => Finding::Differs(reason),
            Some((RuleOutcome::Pending | RuleOutcome::Retry, _)) | None => Finding::Nothing {
                reason: format!("It is not finished. {reason}"),
                after: self.answer.wait_by(rule, scope),
            },
        }
    }

    fn is_sound(&self) -> bool {
        self.answer.is_success() && !self.answer.hides_an_error()
    }

    /// The body of a 404 that proves a deletion is not the record.
    fn record(&self, id_path: Option<&Path>, source: &Value) -> Record {
        let id = self.answer.id_at(id_path, source).or(self.known_id.map(str::to_owned)).or_else(|| {
            let declared = self.tool.response.id.as_ref().filter(|id| id.is_path_into(Variable::Args))?;
            self.answer.id(declared.evaluate(&self.scope).ok()?.as_deref())
        });
        if self.answer.is_success() { self.answer.record(self.tool, id, source) } else { Record { id, data: None } }
    }

    fn message(&self) -> String {
        self.answer.message(self.tool, None, &self.answer.body)
    }

    fn unevaluated(&self, what: &str, error: &EvalError) -> Finding {
        self.nothing(self.answer.cannot_evaluate(self.tool, what, error, &self.answer.body))
    }

    fn nothing(&self, reason: String) -> Finding {
        Finding::Nothing { reason, after: self.answer.retry_after() }
    }
}
