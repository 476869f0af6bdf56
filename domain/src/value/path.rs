//! JSONPath (RFC 9535), less the parts that can visit a value more than a few times.

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;
use serde_json_path::JsonPath;

use super::effort::{self, TooHeavy};

const MAX_LENGTH: usize = 500;
/// The parser's time doubles with each level of nested filters.
const MAX_NESTING: usize = 6;
const MAX_TESTS: usize = 6;

#[derive(Clone, Debug)]
pub struct Path {
    text: String,
    query: JsonPath,
    names: Vec<String>,
    is_singular: bool,
    has_index: bool,
}

impl Path {
    pub fn is_meant(text: &str) -> bool {
        text == "$" || text.starts_with("$.") || text.starts_with("$[")
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LENGTH || text.matches(['?', '(']).count() > MAX_NESTING {
            return Err(format!("a path has at most {MAX_LENGTH} characters and {MAX_NESTING} filters or brackets"));
        }
        let query = JsonPath::parse(text).map_err(|error| error.to_string())?;
        let bare = without_quoted(&text[1..]);
        if bare.contains("..") || bare.contains([',', '$']) || bare.matches(['&', '|']).count() / 2 >= MAX_TESTS {
            return Err(format!(
                "a path cannot have `..`, a list of selectors, `match`, `search`, a second `$` or more than \
                 {MAX_TESTS} tests; use an `expr` for that"
            ));
        }
        let (mut rest, mut names, mut has_index) = (&text[1..], Vec::new(), false);
        while let Some((name, after)) = plain_step(rest) {
            has_index |= name.is_none();
            names.extend(name.map(str::to_owned));
            rest = after;
        }
        Ok(Self { text: text.to_owned(), query, names, is_singular: rest.is_empty(), has_index })
    }

    /// The member names at the start of the path, up to any wildcard or filter.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether the path is nothing but member names, so that it also names a place to write to.
    pub fn is_names_only(&self) -> bool {
        self.is_singular && !self.has_index && !self.names.is_empty()
    }

    /// The value that a plain path leads to. A wildcard or filter gives the list of its matches.
    pub fn pick<'a>(&self, root: &'a Value) -> Option<Cow<'a, Value>> {
        let matches = self.query.query(root);
        if self.is_singular {
            return matches.first().map(Cow::Borrowed);
        }
        // No match inside a member that is not there is a missing value, not an empty list.
        if !self.has_index {
            self.names.iter().try_fold(root, |value, name| value.get(name))?;
        }
        Some(Cow::Owned(matches.into_iter().cloned().collect()))
    }

    /// The same, paying for what it gives or has to search.
    pub(super) fn pick_metered<'a>(&self, root: &'a Value) -> Result<Option<Cow<'a, Value>>, TooHeavy> {
        if self.is_singular {
            return self.pick(root).map(|value| effort::spend_on(&value).map(|()| value)).transpose();
        }
        effort::spend_on(self.names.iter().try_fold(root, |value, name| value.get(name)).unwrap_or(root))?;
        Ok(self.pick(root))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn without_quoted(path: &str) -> String {
    let (mut bare, mut quote, mut characters) = (String::new(), None, path.chars());
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (None, _) => bare.push(character),
            (Some(_), '\\') => drop(characters.next()),
            (Some(open), _) => quote = quote.filter(|_| character != open),
        }
    }
    bare
}

/// Splits `.name`, `['name']` or `[0]` (which has no name) off the start of a valid path's remainder.
fn plain_step(path: &str) -> Option<(Option<&str>, &str)> {
    let path = path.trim_start();
    if let Some(rest) = path.strip_prefix('.') {
        let (name, rest) = rest.split_at(rest.find(['.', '[', '*', ' ']).unwrap_or(rest.len()));
        return (!name.is_empty()).then_some((Some(name), rest));
    }
    let inside = path.strip_prefix('[')?.trim_start();
    if let Some(quote) = inside.chars().next().filter(|first| ['\'', '"'].contains(first)) {
        let (name, rest) = inside[1..].split_once(quote).filter(|(name, _)| !name.contains('\\'))?;
        return Some((Some(name), rest.trim_start().strip_prefix(']')?));
    }
    let (index, rest) = inside.split_once(']')?;
    index.trim().parse::<i64>().ok().map(|_| (None, rest))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_plain_path_gives_a_value_and_a_wildcard_a_list() {
        let root = json!({"a-b": [{"id": 1}], "none": []});
        let pick = |text| Path::parse(text).unwrap().pick(&root).map(Cow::into_owned);
        assert_eq!(pick("$['a-b'][0].id"), Some(json!(1)));
        assert_eq!(pick("$['a-b'][*].id"), Some(json!([1])));
        assert_eq!(pick("$.none[*]"), Some(json!([])));
        assert_eq!([pick("$.missing"), pick("$.missing[*]")], [None, None]);
    }
}
