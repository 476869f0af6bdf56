//! The editor of tool and policy files. A file is checked and its difference shown, and only that
//! difference can then be applied.

use askama::Template;

use writgate_domain::refusal::{Problem, Refusal};
use writgate_domain::text::shorten;
use writgate_domain::what_if::Judgement;
use writgate_engine::admin::{Applied, Apply, PolicyChange};

use writgate_import::Note;

use crate::frame::Frame;
use crate::page::{Answer, redirect};
use crate::session::Admin;
use crate::show::{Diff, Text};

const FIRST_TOOL: &str = include_str!("first_tool.yaml");

/// A file in a text box, with its faults.
pub struct Editor {
    pub text: String,
    pub faults: Vec<Fault>,
}

pub struct Fault {
    pub problem: Problem,
    /// The line that it is on.
    pub line: Text,
}

impl Editor {
    /// With what was typed, if the form has come back.
    pub fn of(frame: &Frame, stored: String, warnings: &[Problem]) -> Self {
        let text = frame.typed_or("file", stored);
        let lines = Vec::from_iter(text.lines());
        let fault = |problem: &Problem| Fault {
            line: Text::of(shorten(
                problem.position.and_then(|at| lines.get(at.line.checked_sub(1)?)).unwrap_or(&""),
                200,
            )),
            problem: problem.clone(),
        };
        let faults = frame.refusal.iter().flat_map(|refusal| &refusal.errors).chain(warnings).map(fault).collect();
        Self { text, faults }
    }

    pub fn rows(&self) -> usize {
        (self.text.lines().count() + 1).clamp(8, 32)
    }
}

#[derive(Template)]
#[template(path = "admin/edit_tools.html")]
struct ToolsEditor {
    frame: Frame,
    editor: Editor,
    checked: Option<Applied>,
    /// Of the import that made the file.
    notes: Vec<Note>,
}

#[derive(Template)]
#[template(path = "admin/policies.html")]
struct PoliciesEditor {
    frame: Frame,
    editor: Editor,
    checked: Option<PolicyChange>,
}

impl ToolsEditor {
    fn has_changes(&self) -> bool {
        self.checked.as_ref().is_some_and(|it| !it.upstreams.is_empty() || it.items.iter().any(|tool| tool.changed))
    }
}

fn in_words(judgement: &Judgement) -> Text {
    Text::of(match judgement {
        Judgement::Allow => "Not held by any policy.",
        Judgement::Review(why) | Judgement::Deny(why) => why,
    })
}

/// The button that applies carries the plan that was shown. Without one, the file is only checked.
fn intent(admin: &Admin) -> Result<(Vec<u8>, Apply), Refusal> {
    let plan = admin.form.optional("plan")?;
    Ok((admin.form.text("file").into(), Apply { prune: false, dry_run: plan.is_none(), plan }))
}

pub async fn open_tools(admin: Admin) -> Answer {
    let (engine, query) = (&admin.engine, &admin.query);
    let stored = match (query.given("tool"), query.given("upstream")) {
        (Some(tool), _) => engine.tool_file(&admin.access, &tool, query.number("version")?).await?,
        (None, Some(upstream)) => engine.upstream_file(&admin.access, &upstream).await?,
        (None, None) => FIRST_TOOL.into(),
    };
    show_tools(admin, stored, None, Vec::new()).await
}

pub async fn submit_tools(mut admin: Admin) -> Answer {
    let (file, apply) = intent(&admin)?;
    let outcome = admin.engine.apply_tools(&admin.access, file.into(), apply).await;
    match admin.visit.note(outcome) {
        Some(Applied { items, .. }) if !apply.dry_run => Ok(redirect(&match &items[..] {
            [only] => format!("/tools/{}?done=saved", only.id),
            _ => "/tools?done=saved".into(),
        })),
        checked => show_tools(admin, String::new(), checked, Vec::new()).await,
    }
}

pub async fn show_tools(admin: Admin, stored: String, checked: Option<Applied>, notes: Vec<Note>) -> Answer {
    let frame = Frame::of(&admin, "/tools").await?;
    let editor = Editor::of(&frame, stored, checked.as_ref().map_or(&[], |checked| &checked.warnings));
    let page = ToolsEditor { frame, editor, checked, notes };
    page.frame.render(&page)
}

pub async fn open_policies(admin: Admin) -> Answer {
    show_policies(admin, None).await
}

pub async fn submit_policies(mut admin: Admin) -> Answer {
    let (file, apply) = intent(&admin)?;
    let outcome = admin.engine.put_policies(&admin.access, file.into(), apply).await;
    match admin.visit.note(outcome) {
        Some(_) if !apply.dry_run => Ok(redirect("/policies?done=saved")),
        checked => show_policies(admin, checked).await,
    }
}

async fn show_policies(admin: Admin, checked: Option<PolicyChange>) -> Answer {
    let frame = Frame::of(&admin, "/policies").await?;
    let page = PoliciesEditor {
        editor: Editor::of(&frame, admin.engine.policies_file(&admin.access).await?, &[]),
        frame,
        checked,
    };
    page.frame.render(&page)
}
