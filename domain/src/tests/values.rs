//! Expressions: exact numbers, and bounds on their work.

use serde_json::Value;

use crate::value::{Expression, Scope, Variable};

fn evaluate(source: &str) -> Result<String, String> {
    let arguments = r#"{"price": 19.99, "two": 2.0, "odd": 9007199254740993, "long": 123456789012345678901234567890.5, "tags": ["a", "b"], "password": "hunter2"}"#;
    let arguments: Value = serde_json::from_str(arguments).unwrap();
    let value = Expression::parse(source)?.evaluate(&Scope::default().with(Variable::Args, &arguments));
    value.map(|value| value.to_string()).map_err(|error| error.to_string())
}

#[test]
fn arithmetic_is_decimal_and_numbers_pass_through_whole() {
    for (source, wanted) in [
        ("int(args.price * 100)", "1999"),
        ("0.1 + 0.2", "0.3"),
        (
            "[money(123456789, 'usd'), money(-5, 'EUR'), money(1050, 'jpy'), money(1050, 'KWD')]",
            r#"["1,234,567.89 USD","-0.05 EUR","1,050 JPY","1.050 KWD"]"#,
        ),
        ("args.two + 1", "3"),
        ("7 / 2", "3.5"),
        ("args.two / 4", "0.5"),
        ("args.odd / 3", "3002399751580331"),
        ("'a-b'.replace('-', '+')", "\"a+b\""),
        ("args.odd + 2", "9007199254740995"),
        ("args.odd > 9007199254740992", "true"),
        ("args.price <= 100", "true"),
        ("[args.long]", "[123456789012345678901234567890.5]"),
        ("args.long == args.long && args.long != 1", "true"),
        ("'n' + string(args.two)", "\"n2\""),
        ("args.tags.map(tag, tag.upperAscii() + '!').join(',')", "\"A!,B!\""),
        ("args.tags + ['c']", r#"["a","b","c"]"#),
        ("{'at': timestamp('2027-01-01T00:00:00Z') - duration('1h')}", r#"{"at":"2026-12-31T23:00:00+00:00"}"#),
        ("has(args.note) ? args.note : 'none'", "\"none\""),
    ] {
        assert_eq!(evaluate(source).as_deref(), Ok(wanted), "{source}");
    }
}

#[test]
fn what_would_round_or_run_away_is_an_error() {
    let long_chain = format!("1{}", "+1".repeat(900));
    let doubling = format!("['x']{}", ".map(s, s + s + s + s + s + s + s + s)".repeat(9));
    let brackets = format!("{}1{}", "(".repeat(900), ")".repeat(900));
    for (source, cause) in [
        ("double(args.odd)", "rounded"),
        ("args.odd + 0.5", "rounded"),
        ("10.0 / 3.0", "rounded"),
        ("1.0 / 0.0", "division by zero"),
        ("args.long > 1", ""),
        ("args.odd * args.odd", "too large"),
        ("args.note", "`note` is missing"),
        ("lists.range(1000).map(a, lists.range(1000).map(b, b))", "too much time or memory"),
        ("argz.price", "no variable `argz`"),
        ("shout(args.price)", "no function `shout`"),
        (&long_chain, "nests deeper"),
        (&brackets, "nests deeper"),
        ("10 / 3", "rounded"),
        ("0.12345678901234567890123", "more digits"),
        (&doubling, "too much time or memory"),
        (&"1".repeat(2001), "2000 characters"),
    ] {
        assert!(evaluate(source).is_err_and(|error| error.contains(cause)), "{source}: {:?}", evaluate(source));
    }
}

#[test]
fn an_error_never_quotes_a_value() {
    for source in ["int(args.password)", "args.password + 1", "args.password < 1", "args.tags[args.password]"] {
        assert!(!evaluate(source).unwrap_err().contains("hunter2"), "{source}");
    }
}
