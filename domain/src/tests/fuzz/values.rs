//! Paths and expressions.

use serde_json::{Value, json};
use serde_json_path::JsonPath;

use super::*;
use crate::tests::seeded;
use crate::value::{Expression, Path, Scope, Variable};

const PATHS: &[&str] =
    &["$.a.b", "$['a'][\"b\"]", "$.list[0].b", "$.list[*].b", "$.list[?@.b > 1 && @.b != 'x'].b", "$.é['a b']"];
const PATH_TOKENS: &str = ".|a|.a|[|]|'|\"|*|?|@|$|-1|:|(|)| |\t|\n|\\|\\u0061|é|['a']|[0]|..|9007199254740993";
const EXPRESSIONS: &[&str] = &[
    "args.n > 5 && args.text == 'x' || args.n in [1, 2]",
    "args.list.map(it, it.b * 1.5).exists(it, it / args.n > 0)",
    "has(args.a.b) ? money(args.n, 'usd') : args.password.replace('h', 'j', 1).split('t', 2)[1]",
    "{'k': [size(args.text), double(args.n), int(args.password)], args.password: lists.range(3).sort()}",
    "timestamp('2027-01-01T00:00:00Z') + duration('1h') > timestamp(args.password) || '%s'.format([args.n]).matches('7')",
];
const EXPRESSION_TOKENS: &str = "args.password|args.list|args.a|args.n|0|-1|0.1|1e308|9223372036854775807|-9223372036854775808|\
    1u|null|''|b'a'|[]|{}|.|?|(|)|-|!| + | / | % |.join()|.distinct()|.size()|size()|lists.range()|matches()|.charAt(1)|[0.5]|'é'";

fn arguments() -> Value {
    json!({"a": {"b": 1, "a": 2}, "é": {"a b": 3}, "list": [{"b": 1}, {"b": 2}], "n": 7, "text": "x", "password": "hunter2"})
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn a_path_picks_what_the_library_finds_and_its_names_lead_there(text in damaged_text(PATHS, PATH_TOKENS)) {
        let (Ok(path), root) = (Path::parse(&text), arguments()) else { return Ok(()) };
        let found = Vec::from_iter(JsonPath::parse(&text).unwrap().query(&root).into_iter().cloned());
        let picked = path.pick(&root).map(|it| it.into_owned());
        prop_assert!(picked == Some(found.clone().into()) || (found.len() <= 1 && picked.as_ref() == found.first()));
        if path.is_names_only() {
            prop_assert_eq!(path.names().iter().try_fold(&root, |value, name| value.get(name)), picked.as_ref());
        }
    }

    #[test]
    fn an_expression_agrees_with_its_screen_and_its_errors_quote_no_value(
        text in damaged_text(EXPRESSIONS, EXPRESSION_TOKENS),
    ) {
        let (Ok(expression), arguments) = (Expression::parse(&text), arguments()) else { return Ok(()) };
        let scope = Scope::default().with(Variable::Args, &arguments);
        let outcome = expression.evaluate(&scope).map_err(|error| error.to_string());
        prop_assert!(expression.at_a_glance(&scope).is_none_or(|verdict| outcome == Ok(verdict.into())), "{:?}", outcome);
        prop_assert!(!outcome.as_ref().is_err_and(|error| error.contains("hunter2")), "{:?}", outcome);
    }
}
