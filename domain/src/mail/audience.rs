//! Who a message reaches: the members of its groups, and the readers of the documents that it links to.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;
use wildmatch::WildMatch;

use super::address::domain_of;
use super::{Letter, Recipient};
use crate::prepare::{PrepareError, Request};
use crate::tool::{Connection, Directory, Mail};
use crate::value::{Scope, Variable};

/// Each is a read before review and another before sending.
const MAX_GROUPS: usize = 50;
const MAX_CHECKED_LINKS: usize = 25;
/// Over all look-ups, since the operation keeps them and the page shows them.
const MAX_LISTED: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Members(String),
    Readers(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lookup {
    pub question: Question,
    /// In order, and in lower case. Nothing for a link whose sharing could not be read.
    pub answer: Option<Vec<String>>,
}

impl Question {
    pub fn in_words(&self) -> String {
        match self {
            Self::Members(group) => format!("the members of {group}"),
            Self::Readers(link) => format!("the readers of {}", crate::text::shorten(link, 200)),
        }
    }

    pub fn directory<'m>(&self, mail: &'m Mail) -> Option<&'m Directory> {
        match self {
            Self::Members(_) => mail.groups.as_ref(),
            Self::Readers(_) => mail.links.as_ref(),
        }
    }

    pub fn request(&self, mail: &Mail, scope: Scope) -> Result<(Request, Arc<Connection>), PrepareError> {
        let tool = &self.directory(mail).ok_or(PrepareError("the tool has no such look-up".into()))?.tool;
        let arguments = match self {
            Self::Members(address) => json!({"address": address}),
            Self::Readers(url) => json!({"url": url}),
        };
        let arguments = tool.schema.accept(&arguments)?;
        let request = tool.request.prepare(&scope.with(Variable::Args, &*arguments), None)?;
        Ok((request, Arc::clone(&tool.request.connection)))
    }

    /// Nothing unless every entry can be read, since a member who is passed over would get the mail unseen.
    pub fn read_list(&self, list: &Value) -> Option<Vec<String>> {
        let entry = |item: &Value| match (self, Recipient::parse(item.as_str()?)) {
            (_, Ok(recipient)) => Some(recipient.bare.to_lowercase()),
            (Self::Readers(_), Err(_)) => item.as_str().map(str::to_lowercase),
            (Self::Members(_), Err(_)) => None,
        };
        let items = list.as_array().filter(|items| items.len() <= MAX_LISTED)?;
        Some(items.iter().map(entry).collect::<Option<BTreeSet<_>>>()?.into_iter().collect())
    }
}

/// The people behind some addresses, as far as the look-ups so far show.
#[derive(Default)]
pub(super) struct Reach {
    pub people: Vec<String>,
    pub groups: Vec<String>,
    /// The first group whose members are not known.
    unread: Option<String>,
}

impl Mail {
    pub(super) fn reach<'a>(&self, addresses: &[&'a str], lookups: &'a [Lookup]) -> Reach {
        let patterns = Vec::from_iter(self.groups.iter().flat_map(|it| &it.patterns).map(|it| WildMatch::new(it)));
        let (mut reach, mut seen, mut waiting) = (Reach::default(), BTreeSet::new(), addresses.to_vec());
        waiting.reverse();
        while let Some(address) = waiting.pop() {
            let folded = address.to_lowercase();
            if !seen.insert(folded.clone()) {
                continue;
            }
            if !patterns.iter().any(|pattern| pattern.matches(&folded)) {
                reach.people.push(address.to_owned());
                continue;
            }
            match answer_to(lookups, &Question::Members(folded.clone())) {
                Some(members) => waiting.extend(members.iter().rev().map(String::as_str)),
                None => drop(reach.unread.get_or_insert(folded.clone())),
            }
            reach.groups.push(folded);
        }
        reach
    }

    /// What must still be read before the letter can be shown.
    pub fn next_question(&self, letter: &Letter, lookups: &[Lookup]) -> Result<Option<Question>, PrepareError> {
        if lookups.iter().flat_map(|lookup| &lookup.answer).map(Vec::len).sum::<usize>() > MAX_LISTED {
            return Err(PrepareError(format!("its groups and links list more than {MAX_LISTED} people")));
        }
        let reach = self.reach(&letter.envelope(), lookups);
        if reach.groups.len() > MAX_GROUPS {
            return Err(PrepareError(format!("the message goes to more than {MAX_GROUPS} groups")));
        }
        let checked = letter.links.iter().filter(|link| self.checks(link)).take(MAX_CHECKED_LINKS);
        let mut links = checked.map(|link| Question::Readers(link.clone()));
        let is_new = |question: &Question| lookups.iter().all(|lookup| lookup.question != *question);
        Ok(reach.unread.map(Question::Members).or_else(|| links.find(is_new)))
    }

    fn checks(&self, link: &str) -> bool {
        let Some((links, url)) = self.links.as_ref().zip(Url::parse(link).ok()) else { return false };
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        links.patterns.iter().any(|pattern| WildMatch::new(pattern).matches(host))
    }

    pub(super) fn is_external(&self, address: &str) -> bool {
        !self.internal_domains.iter().any(|domain| domain == domain_of(address))
    }

    /// A reader is an address, a group that the message goes to, a domain, or `anyone`.
    pub(super) fn shut_out(&self, people: &[String], readers: &[String], lookups: &[Lookup]) -> Vec<String> {
        let readers = self.reach(&Vec::from_iter(readers.iter().map(String::as_str)), lookups).people;
        let readers = BTreeSet::from_iter(readers.iter().map(|it| it.trim_start_matches("*@").trim_start_matches('@')));
        let may_read = |person: &str| [person, domain_of(person), "anyone", "*"].iter().any(|it| readers.contains(it));
        people.iter().filter(|person| !may_read(&person.to_lowercase())).cloned().collect()
    }
}

pub(super) fn answer_to<'a>(lookups: &'a [Lookup], question: &Question) -> Option<&'a Vec<String>> {
    lookups.iter().find(|lookup| lookup.question == *question)?.answer.as_ref()
}
