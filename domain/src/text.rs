//! Text from agents and upstreams, made fit for people to read, or for an address or a header.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use unicode_general_category::{GeneralCategory as Category, get_general_category};

/// Everything but RFC 3986's unreserved characters.
pub(crate) const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// At most `most` characters, and an ellipsis if there were more.
pub fn shorten(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((cut, _)) => format!("{}…", &text[..cut]).into(),
        None => text.into(),
    }
}

/// Whether a character draws nothing, passes for a plain space, or changes the direction of text.
pub fn is_invisible(character: char) -> bool {
    match character {
        ' ' | '\n' | '\t' => false,
        // Default-ignorable or blank, though Unicode files them under letters, marks and symbols.
        '\u{34f}'
        | '\u{115f}'
        | '\u{1160}'
        | '\u{17b4}'
        | '\u{17b5}'
        | '\u{180b}'..='\u{180f}'
        | '\u{2800}'
        | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}'
        | '\u{ffa0}'
        | '\u{e0100}'..='\u{e01ef}' => true,
        _ => matches!(
            get_general_category(character),
            Category::Control
                | Category::Format
                | Category::SpaceSeparator
                | Category::LineSeparator
                | Category::ParagraphSeparator
                | Category::PrivateUse
                | Category::Unassigned
        ),
    }
}

/// As one line, with each invisible character as its code, for where there is no markup to point them out.
pub fn spell_out(text: &str) -> String {
    let spell =
        |it: char| if is_invisible(it) || it.is_control() { format!("[U+{:04X}]", u32::from(it)) } else { it.into() };
    text.chars().map(spell).collect()
}

/// Text that no spreadsheet takes for a formula, even one that splits cells at semicolons.
pub fn spreadsheet_cell(text: &str) -> String {
    let defuse = |piece: &str| {
        let is_formula = piece.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{piece}", if is_formula { "'" } else { "" })
    };
    let line = |line: &str| String::from_iter(spell_out(line).split_inclusive(';').map(defuse));
    Vec::from_iter(text.lines().map(line)).join("\n")
}

/// Whether it reads the same wherever it is shown: one line, with nothing hidden in it.
pub fn is_plain_line(text: &str) -> bool {
    !text.contains(|character: char| character.is_control() || is_invisible(character))
}

/// With each invisible character as its code, so that the text can neither hide nor move a terminal's cursor.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_invisible(character) { shown.extend(character.escape_unicode()) } else { shown.push(character) }
    }
    shown
}

pub(crate) fn is_header_text(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_are_told_from_ordinary_ones() {
        assert!("\u{202e}\u{200b}\u{2066}\u{a0}\r\u{1b}\u{feff}\u{e0041}\u{3164}\u{fe0f}".chars().all(is_invisible));
        assert!(!"a é\n\tنعم漢🙂".chars().any(is_invisible));
    }

    #[test]
    fn no_part_of_a_cell_begins_a_formula() {
        assert_eq!(spreadsheet_cell("=1+1; \"@a\n-b\t=c"), "'=1+1;' \"@a\n'-b[U+0009]=c");
        assert_eq!(spreadsheet_cell("a-b, é"), "a-b, é");
    }

    #[test]
    fn shortening_counts_characters() {
        assert_eq!([shorten("ééé", 3), shorten("éééé", 3)], ["ééé", "ééé…"]);
    }
}
