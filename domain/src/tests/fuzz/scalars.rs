//! JSON, numbers, times and ids.

use bigdecimal::BigDecimal;
use serde_json::Value;

use super::*;
use crate::document::{self, Problems};
use crate::fingerprint::fingerprint;
use crate::id::{ConfirmationId, OperationId};
use crate::json::{self, Decimal, without_bom};
use crate::tests::seeded;
use crate::time::{Timestamp, duration};

const JSON: &[&str] = &[
    r#"{"a": [1, -0, 2.50, 1e3, 123456789012345678901234567890], "b": {"a": null, "é": true}, "c": "\u00e9\n\ud83d\ude00"}"#,
    r#"[[], {}, "", 0.1, -1E-7, false, {"k": "a: b #c"}]"#,
];
const JSON_TOKENS: &str = r#""a"|"a": 1,|\u0000|\ud800|\/|1e400|1e401|-|0|00|.|e|+|[|]|{|}|,|"|null|	|"<<"|"\u0085\u2028\u007f"|"$serde_json::private::Number"|9223372036854775808|-9223372036854775809"#;
/// Why valid JSON may be refused.
const LIMITS: [&str; 5] = ["is repeated", "U+0000", "deeper than", "400 digits", "no member whose name"];

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn json_is_read_as_serde_json_reads_it_or_refused_by_a_stated_limit(text in damaged_text(JSON, JSON_TOKENS)) {
        match (json::parse(text.as_bytes()), serde_json::from_slice::<Value>(without_bom(text.as_bytes()))) {
            (Ok(ours), theirs) => {
                prop_assert_eq!(Some(&ours), theirs.as_ref().ok());
                prop_assert_eq!(Some(ours.clone()), json::parse_answer(text.as_bytes()));
                prop_assert_eq!(fingerprint(&json::parse(ours.to_string().as_bytes()).unwrap()), fingerprint(&ours));
            }
            (Err(refusal), Ok(_)) => prop_assert!(LIMITS.iter().any(|it| refusal.detail.contains(it)), "{}", refusal),
            (Err(_), Err(_)) => {}
        }
    }

    #[test]
    fn json_means_the_same_to_the_yaml_reader(text in damaged_text(JSON, JSON_TOKENS)) {
        let problems = Problems::default();
        let as_yaml = document::parse(text.as_bytes(), &problems).map(|root| root.to_json());
        if let (Ok(as_json), Ok(_)) = (json::parse(text.as_bytes()), problems.finish()) {
            prop_assert_eq!(as_yaml, Some(as_json));
        }
    }

    #[test]
    fn a_number_has_the_value_that_bigdecimal_gives_it(
        text in "-?(0|[1-9][0-9]{0,40})(\\.0{0,3}[0-9]{1,30}0{0,3})?([eE][-+]?0?[0-9]{1,2})?",
    ) {
        let (ours, theirs) = (Decimal::parse(&text).unwrap(), text.parse::<BigDecimal>().unwrap());
        let spelled = format!("{}0{}e{}", if ours.is_negative { "-" } else { "" }, ours.digits, ours.exponent);
        prop_assert_eq!(&spelled.parse::<BigDecimal>().unwrap(), &theirs);
        prop_assert!(ours.to_integer().is_none_or(|whole| theirs == whole));
    }

    #[test]
    fn a_duration_reads_back_and_moves_time_forward(
        text in damaged_text(&["10m", "1h 30m", "500ms", "1.5d"], "M|y|ns|-|.|0|18446744073709551615|999999999ns|1e9|é| "),
    ) {
        if let Some(span) = duration(&text) {
            prop_assert_eq!(duration(&humantime::format_duration(span).to_string()), Some(span));
            prop_assert!(Timestamp::from_millis(1) + span >= Timestamp::from_millis(1));
        }
    }

    #[test]
    fn a_time_reads_back(
        text in damaged_text(&["2027-03-01", "2027-03-01T09:30", "9999-12-31T23:59:60.5-01:00"], "0000|9999|T|Z|+|:60|é"),
    ) {
        if let Ok(time) = text.parse::<Timestamp>() {
            prop_assert_eq!(time.to_string().parse(), Ok(time));
        }
    }

    #[test]
    fn an_id_reads_back(
        text in damaged_text(&[&format!("op_{:032}", 7), &format!("cf_{:048}", 7)], "é|+|-|F|{|urn:uuid:"),
    ) {
        prop_assert!(text.parse::<OperationId>().iter().all(|id| id.to_string().parse().ok() == Some(*id)));
        prop_assert!(text.parse::<ConfirmationId>().iter().all(|id| id.to_string().parse().ok() == Some(*id)));
    }
}
