//! Bounds the time and memory that a tenant's expressions, paths and schemas may take.
//!
//! Work is counted and not timed, so the same call gets the same answer on every machine. The unit is
//! one byte that is read or copied, and everything else has a price in that unit. Whatever costs more
//! than its inputs is paid for before it is done.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind, Look};
use serde_json::Value;

/// Enough to copy the largest call several times over.
const MOST: usize = 64 << 20;
/// Of a value, beside its text.
pub const NODE: usize = 32;
/// A pattern is compiled under the first limit on its size that it fits, and pays for each that it tries.
const PATTERN_SIZES: [usize; 3] = [32 << 10, 512 << 10, 4 << 20];
const PATTERN_CHARACTER: usize = 8 << 10;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("it would take too much time or memory")]
pub struct TooHeavy;

/// The work that may still be done. Once it has been overdrawn, nothing more fits.
#[derive(Clone, Copy)]
pub struct Room(Option<usize>);

impl Room {
    pub const FULL: Self = Self(Some(MOST));

    pub fn spend(&mut self, cost: usize) -> Result<(), TooHeavy> {
        self.0 = self.0.and_then(|left| left.checked_sub(cost));
        self.0.map(drop).ok_or(TooHeavy)
    }
}

thread_local! {
    /// The interpreter's functions can keep their count nowhere else.
    static SHARED: Cell<Option<Room>> = const { Cell::new(None) };
    static PATTERNS: RefCell<HashMap<String, (Regex, usize)>> = RefCell::default();
}

/// Gives all that `work` evaluates one room to share, unless it is already part of such work.
pub fn metered<T>(work: impl FnOnce() -> T) -> T {
    struct Close;
    impl Drop for Close {
        fn drop(&mut self) {
            SHARED.set(None);
            PATTERNS.with_borrow_mut(HashMap::clear);
        }
    }
    let _close = SHARED.get().is_none().then(|| {
        SHARED.set(Some(Room::FULL));
        Close
    });
    work()
}

pub fn spend(cost: usize) -> Result<(), TooHeavy> {
    let mut room = SHARED.get().unwrap_or(Room::FULL);
    let spent = room.spend(cost);
    SHARED.set(SHARED.get().and(Some(room)));
    spent
}

/// Pays for reading or copying a value. With no room left, it is not even weighed.
pub fn spend_on(value: &Value) -> Result<(), TooHeavy> {
    spend(0).and_then(|()| spend(weight(value)))
}

pub fn weight(value: &Value) -> usize {
    NODE + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(members) => members.iter().map(|(name, member)| NODE + name.len() + weight(member)).sum(),
        _ => 0,
    }
}

/// Nothing if the pattern is not valid, or is too large to compile.
pub fn is_match(pattern: &str, text: &str) -> Result<Option<bool>, TooHeavy> {
    PATTERNS.with_borrow_mut(|known| {
        if !known.contains_key(pattern) {
            let Some(compiled) = compile(pattern)? else { return Ok(None) };
            known.insert(pattern.to_owned(), (compiled, pattern_price(pattern)));
        }
        let (compiled, price) = &known[pattern];
        spend(price.saturating_mul(text.len())).map(|()| Some(compiled.is_match(text)))
    })
}

fn compile(pattern: &str) -> Result<Option<Regex>, TooHeavy> {
    for size in PATTERN_SIZES {
        spend(size * 4 + pattern.len() * PATTERN_CHARACTER)?;
        match RegexBuilder::new(pattern).size_limit(size).dfa_size_limit(size).build() {
            Err(regex::Error::CompiledTooBig(_)) => {}
            built => return Ok(built.ok()),
        }
    }
    Ok(None)
}

/// For each byte of text. At worst, a search steps through every place in the pattern that it can be at.
pub fn pattern_price(pattern: &str) -> usize {
    let places = regex_syntax::parse(pattern).map_or(pattern.len(), |tree| places(&tree, &mut false));
    places.saturating_mul(4).max(1)
}

/// While `is_aligned`, a search has come from the start of the text by one way only, and is at one place.
fn places(tree: &Hir, is_aligned: &mut bool) -> usize {
    match tree.kind() {
        HirKind::Empty => 0,
        HirKind::Look(look) => {
            *is_aligned |= *look == Look::Start;
            1
        }
        HirKind::Literal(_) | HirKind::Class(_) if *is_aligned => 0,
        HirKind::Literal(text) => text.0.len(),
        HirKind::Class(_) => 1,
        HirKind::Capture(group) => places(&group.sub, is_aligned),
        HirKind::Concat(parts) => parts.iter().map(|part| places(part, is_aligned)).fold(0, usize::saturating_add),
        HirKind::Alternation(ways) => {
            let was_aligned = std::mem::take(is_aligned);
            ways.iter().map(|way| places(way, &mut { was_aligned }).max(1)).fold(0, usize::saturating_add)
        }
        HirKind::Repetition(each) => {
            let is_one_way = *is_aligned && matches!(each.sub.kind(), HirKind::Class(_) | HirKind::Literal(_));
            *is_aligned = is_one_way && each.max == Some(each.min);
            let copies = if is_one_way { 1 } else { each.max.unwrap_or(each.min).max(1) as usize };
            places(&each.sub, &mut false).max(1).saturating_mul(copies)
        }
    }
}
