//! A schema takes and refuses what its document says, or a note says where it does not.

use super::*;

/// The tool `post`, whose input `it` has the schema `It`.
fn with_schemas(version: &str, schemas: &str) -> Made {
    of_version(
        version,
        &format!(
            r##"
paths: {{/a: {{post: {{operationId: post, requestBody: {{content: {{application/json: {{schema: {{properties: {{it: {{$ref: "#/components/schemas/It"}}}}}}}}}}}}}}}}}}
components:
  schemas:
    {schemas}"##
        ),
    )
}

#[track_caller]
fn tells_apart(made: &Made, taken: Value, refused: Value) {
    for (values, is_taken) in [(taken, true), (refused, false)] {
        for value in values.as_array().unwrap() {
            assert_eq!(made.takes("post", json!({"it": value})), is_taken, "{value} in {}", made.imported.text);
        }
    }
}

#[test]
fn each_versions_own_spellings_keep_their_meaning() {
    let to_text = "{$ref: '#/components/schemas/Text'";
    for (version, schema, taken, refused) in [
        (
            "3.0.3",
            "{type: string, enum: [a, no, 1], nullable: true}".to_owned(),
            json!(["a", "no", "1", null]),
            json!(["b", 1]),
        ),
        (
            "3.0.3",
            "{type: number, minimum: .5, exclusiveMinimum: true, maximum: '2'}".into(),
            json!([0.6, 2]),
            json!([0.5, 3, null]),
        ),
        (
            "3.0.3",
            "{type: integer, maximum: 9223372036854775807}".into(),
            json!([i64::MAX]),
            json!([i64::MAX as u64 + 1]),
        ),
        ("3.0.3", format!("{{allOf: [{to_text}}}], nullable: true}}"), json!(["ab", null]), json!([1])),
        ("3.0.3", format!("{to_text}, maxLength: 1}}"), json!(["ab"]), json!([1])),
        ("3.1.0", format!("{to_text}, maxLength: 1}}"), json!(["a"]), json!(["ab", 1])),
        ("3.1.0", "{type: [integer, 'null'], exclusiveMaximum: 2}".into(), json!([1, null]), json!([2])),
        (
            "3.1.0",
            format!("{{prefixItems: [{to_text}}}, {to_text}}}], items: false}}"),
            json!([["a", "b"]]),
            json!([["a", 1], ["a", "b", "c"]]),
        ),
        (
            "3.1.0",
            "{properties: {$ref: {const: {$ref: '#/nowhere'}}}}".into(),
            json!([{"$ref": {"$ref": "#/nowhere"}}]),
            json!([{"$ref": 1}]),
        ),
    ] {
        let made = with_schemas(version, &format!("Text: {{type: string}}\n    It: {schema}"));
        tells_apart(&made, taken, refused);
        assert!(made.imported.notes.iter().all(|note| note.kind != Kind::Loosened), "{schema}");
    }
}

#[test]
fn what_cannot_be_checked_is_said_and_the_rest_still_is() {
    for (schema, words, taken, refused) in [
        ("{type: string, pattern: '^(?!x)'}", "(?!x)", json!(["x"]), json!([1])),
        ("{type: money, minimum: 1}", "money", json!(["x", 1]), json!([0])),
        ("{type: array, items: {$ref: 'money.yaml'}}", "in another file", json!([[1]]), json!([1])),
        ("{not: {type: string, pattern: '^(?!x)'}}", "`not`", json!(["x"]), json!([])),
        ("{oneOf: [{type: string, pattern: '^(?!x)'}, {enum: [x]}]}", "several", json!(["x", "y"]), json!([1])),
    ] {
        let made = with_schemas("3.0.3", &format!("It: {schema}"));
        tells_apart(&made, taken, refused);
        made.notes(Kind::Loosened, "post", words);
    }
}

#[test]
fn recursion_is_cut_where_a_schema_meets_itself() {
    let made = with_schemas(
        "3.0.3",
        "It: {type: object, properties: {name: {type: string}, parts: {type: array, items: {$ref: '#/components/schemas/It'}}}}",
    );
    tells_apart(&made, json!([{"parts": [{"parts": [{"name": "a"}]}]}]), json!([{"name": 1}, {"parts": [1]}]));
    made.notes(Kind::Loosened, "post", "`It` contains itself");
    assert!(!made.imported.text.contains("$ref"));
    with_schemas("3.0.3", "It: {$ref: '#/components/schemas/It'}").notes(Kind::Loosened, "post", "contains itself");
}

#[test]
fn references_that_double_at_each_step_or_never_end_stay_small() {
    let chain = |step: &dyn Fn(String) -> String| {
        let links =
            (0..2000).map(|n| format!("\n    S{n}: {}", step(format!("{{$ref: '#/components/schemas/S{}'}}", n + 1))));
        with_schemas("3.0.3", &format!("It: {{$ref: '#/components/schemas/S0'}}{}", String::from_iter(links)))
    };
    let doubling = chain(&|next| format!("{{type: object, properties: {{a: {next}, b: {next}}}}}"));
    tells_apart(&doubling, json!([{"a": {"b": {}}}]), json!([{"a": {"b": 1}}]));
    doubling.notes(Kind::Loosened, "post", "too deep");
    assert!(doubling.imported.text.len() < 10_000);
    chain(&|next| next).notes(Kind::Loosened, "post", "lead too far");
}
