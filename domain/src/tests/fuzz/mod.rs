//! Sound inputs with random damage, for each parser that we wrote. `PROPTEST_CASES` makes the run longer.

mod files;
mod mail;
mod scalars;
mod values;

use proptest::prelude::*;
use proptest::sample::{Index, select};

/// One of `sound`, with a few parts dropped, repeated, flipped, or replaced by `tokens`, which `|` separates.
fn damaged(sound: Vec<Vec<u8>>, tokens: &'static str) -> impl Strategy<Value = Vec<u8>> {
    let tokens = Vec::from_iter(tokens.split('|'));
    let edit = (0..8, any::<Index>(), 0..12usize, select(tokens), any::<u8>());
    (select(sound), prop::collection::vec(edit, 1..4)).prop_map(|(mut bytes, edits)| {
        for (kind, place, length, token, byte) in edits {
            let at = place.index(bytes.len() + 1);
            let next = |stops: &[u8], from: usize| (from..bytes.len()).find(|at| stops.contains(&bytes[*at]));
            let near = at..(at + length).min(bytes.len());
            let (span, new) = match kind {
                0 => (near, Vec::new()),
                1 => (at..at, bytes[near].repeat(1 + usize::from(byte % 4) * 30)),
                2 => (at..(at + 1).min(bytes.len()), vec![byte]),
                3 | 4 => (at..at, token.into()),
                // A whole value, so that what is around it can still be read.
                _ => {
                    let start = next(b" ,([", next(b":,(", at).unwrap_or(at)).map_or(at, |at| at + 1);
                    (start..next(b"\n,)]}", start).unwrap_or(bytes.len()), token.into())
                }
            };
            bytes.splice(span, new);
        }
        bytes
    })
}

fn damaged_text(sound: &[&str], tokens: &'static str) -> impl Strategy<Value = String> + use<> {
    let sound = sound.iter().map(|text| text.as_bytes().to_vec()).collect();
    damaged(sound, tokens).prop_map(String::from_utf8_lossy_owned)
}
