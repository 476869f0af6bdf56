//! What surrounds a page: the navigation, the token for its forms, and what became of the last one.

use actix_web::http::StatusCode;
use askama::Template;
use askama::filters::Safe;
use writgate_domain::refusal::Refusal;
use writgate_engine::access::MayAdminister;

use crate::fields::Fields;
use crate::list::List;
use crate::page::{Answer, PageError, html, status_of};
use crate::session::{Console, Member, Visit};

const ADMIN_PAGES: [(&str, &str); 10] = [
    ("/tools", "Tools"),
    ("/policies", "Policies"),
    ("/upstreams", "Upstreams"),
    ("/secrets", "Secrets"),
    ("/keys", "Keys"),
    ("/members", "Members"),
    ("/notifications", "Notifications"),
    ("/audit", "Audit trail"),
    ("/settings", "Settings"),
    ("/start", "Get started"),
];

#[derive(Default)]
pub struct Frame {
    pub organisation: String,
    /// Nothing for the operator.
    pub member: Option<String>,
    pub sections: Vec<(&'static str, Vec<Tab>)>,
    /// The address of the tab that it is under.
    pub current: &'static str,
    pub is_paused: bool,
    pub refusal: Option<Refusal>,
    pub query: Fields,
    form: Fields,
    form_token: String,
}

pub struct Tab {
    pub path: &'static str,
    pub title: &'static str,
    pub count: u64,
}

impl Frame {
    pub fn bare(visit: &Visit) -> Self {
        Self {
            form_token: visit.engine.form_token(&visit.cookie),
            refusal: visit.refusal.clone(),
            query: visit.query.clone(),
            form: visit.form.clone(),
            ..Self::default()
        }
    }

    pub async fn of<P>(member: &Member<P>, current: &'static str) -> Result<Self, PageError> {
        let (reader, lengths) = (&member.reader, member.engine.queue_lengths(&member.reader).await?);
        let plain = |(path, title)| Tab { path, title, count: 0 };
        let counted = |list: List| Tab {
            count: list.queue().and_then(|queue| lengths.get(&queue)).copied().unwrap_or(0),
            ..plain((list.path(), list.title()))
        };
        let mut sections =
            vec![("Work", List::ALL.map(counted).into_iter().chain([plain(("/overview", "Overview"))]).collect())];
        sections.extend(reader.has::<MayAdminister>().then(|| ("Administration", ADMIN_PAGES.map(plain).into())));
        Ok(Self {
            organisation: reader.organisation().to_owned(),
            member: Some(reader.actor().to_string()),
            is_paused: reader.config().pause.everything,
            sections,
            current,
            ..Self::bare(member)
        })
    }

    pub fn of_console(console: &Console) -> Self {
        let sections = vec![("Service", vec![Tab { path: "/operator", title: "Organisations", count: 0 }])];
        Self { organisation: "operator".into(), sections, current: "/operator", ..Self::bare(console) }
    }

    /// A page that shows a refusal has its status.
    pub fn render(&self, page: &impl Template) -> Answer {
        html(self.refusal.as_ref().map_or(StatusCode::OK, status_of), page)
    }

    /// For every form that changes something.
    pub fn token(&self) -> Safe<String> {
        Safe(format!(r#"<input type="hidden" name="form_token" value="{}">"#, self.form_token))
    }

    /// What was typed in a field, in the form that came back or else in the address.
    pub fn typed(&self, name: &str) -> &str {
        if self.form.has(name) { &self.form } else { &self.query }.text(name)
    }

    /// The same, for a field that starts with a stored value.
    pub fn typed_or(&self, name: &str, stored: impl ToString) -> String {
        if self.form.named(name).any(str::is_empty) { self.form.text(name).to_owned() } else { stored.to_string() }
    }

    /// The address names it by a word, so that a link cannot put words of its own on the page.
    pub fn done(&self) -> Option<&'static str> {
        Some(match self.query.text("done") {
            "saved" => "Saved. It holds from now on.",
            "removed" => "Removed.",
            "revoked" => "The key is revoked. What it had asked for and was not yet sent is cancelled.",
            "retrying" => "It is being tried again.",
            "password" => "Your password is changed, and you are signed out everywhere else.",
            "mailed" => "If that is a member's address, a link is on its way. It works for an hour.",
            _ => return None,
        })
    }
}
