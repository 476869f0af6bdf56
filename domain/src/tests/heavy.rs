//! What a tenant writes, applied to the largest call: it is answered, or refused before the work is done.

use super::*;
use crate::compile::load_policies;
use crate::refusal::Code;
use crate::tool::InputSchema;
use crate::value::{Expression, Path, Scope, Variable};

const TOO_HEAVY: &str = "too much time or memory";

/// Nearly 1 MiB.
fn large_call() -> Value {
    let lines = Vec::from_iter((0..5000).map(|at| json!({"sku": format!("sku-{at}"), "price": 19.99, "count": 2})));
    json!({"text": "ab".repeat(300_000), "lines": lines, "zeros": vec![0; 20_000]})
}

fn evaluate(source: &str, arguments: &Value) -> Result<Value, String> {
    Expression::parse(source)?.evaluate(&Scope::default().with(Variable::Args, arguments)).map_err(|it| it.to_string())
}

#[test]
fn ordinary_expressions_still_run_on_a_large_call() {
    let call = large_call();
    for source in [
        "args.lines.all(line, line.count > 0 && line.sku.matches('^sku-[0-9]{1,8}$'))",
        "size(args.lines.map(line, line.price * line.count)) == 5000",
        "lists.range(size(args.lines)).all(at, args.lines[at].count < size(args.lines))",
        "size(args.lines.map(line, line.sku).sort().join(',').split(',')) == 5000",
        "size(args.lines.slice(0, 1000).map(line, line.sku).distinct()) == 1000",
        "!args.text.matches('(?i)secret|token') && !matches(args.text, 'c') && args.text.indexOf('ba') == 1",
        "size(args.text.replace('ab', 'c', 5) + args.text) > 0 && '%d'.format([1]) == '1'",
        "args.lines.sortBy(line, line.sku)[1.0].sku == 'sku-1' && args.lines.exists_one(it, it.sku == 'sku-7')",
    ] {
        assert_eq!(evaluate(source, &call), Ok(json!(true)), "{source}");
    }
}

#[test]
fn an_expression_that_multiplies_its_work_is_stopped() {
    let call = large_call();
    for source in [
        &format!("[args.text]{}", ".map(it, it + it)".repeat(20)),
        &format!("[args.zeros]{}", ".map(it, [it, it])".repeat(20)),
        "args.zeros.map(it, bytes(args.text))",
        &format!("[args.text]{}", ".map(it, {'a': it, 'b': it})".repeat(20)),
        &format!("[args.text]{}", ".map(it, strings.quote(it + '\"'))".repeat(40)),
        &format!("args.zeros.map(it, '{}')", "x".repeat(1900)).replace("args.zeros", "(args.zeros + args.zeros)"),
        &format!("args.zeros.exists(it, {} false)", "it.no || ".repeat(50)),
        "args.zeros.map(it, args.text)",
        "args.zeros.map(it, true ? args.text : '')",
        "args.zeros.map(it, [args.text][0])",
        "args.zeros.exists(it, args.text.contains('c')) || true",
        "args.zeros.exists(it, size(args.text) == 0)",
        "args.zeros.all(a, args.zeros.all(b, true))",
        "args.zeros.all(it, args.lines == args.lines)",
        "args.zeros.all(it, 1e300 + 1e-300 > 0 || true)",
        "args.lines.map(line, line.sku).join(args.text)",
        "args.text.replace('', args.text)",
        "args.text.replace('a', args.text, -1)",
        "args.text.split('')",
        "args.text.indexOf(args.text.substring(300000) + 'c')",
        "args.text.matches('a[ab]{900}c')",
        "args.text.matches(args.text)",
        "args.lines.exists(line, 'x'.matches(line.sku))",
        "lists.range(100000).distinct()",
        "lists.range(3).map(it, lists.range(1000000))",
        "lists.range(9000000000000000000)",
    ] {
        let outcome = evaluate(source, &call).map(drop);
        assert!(outcome.as_ref().is_err_and(|error| error.contains(TOO_HEAVY)), "{outcome:?}: {source}");
    }
}

#[test]
fn a_path_that_could_visit_a_value_many_times_does_not_compile() {
    let many_tests = format!("$[?{}@.z]", "@.a || ".repeat(6));
    for path in ["$..a", "$[*,*]", "$[?@..a]", "$[?$.a[*]]", "$[?match(@, 'a')]", "$[?search(@, 'a')]", &many_tests] {
        assert!(Path::parse(path).unwrap_err().contains("use an `expr`"), "{path}");
    }
    for path in ["$['a..b,$']", r"$['it\'s, $']", "$.lines[?@.price > 1.5 && @.sku != '$'].sku", "$.a[1:3]"] {
        assert!(Path::parse(path).is_ok(), "{path}");
    }
}

#[test]
fn all_the_values_and_policies_of_one_decision_share_its_room() {
    let arguments = json!({"extra": "x".repeat(1 << 20)});
    let copies = |count| Value::from_iter((0..count).map(|at| (format!("copy{at}"), "$.extra")));
    let admit = |change| Bench::admit(tool(&[change]), arguments.clone()).map(drop).map_err(|it| it.detail);
    assert_eq!(admit(json!({"request": {"map": {"body": copies(3)}}})), Ok(()));
    assert!(admit(json!({"request": {"map": {"body": copies(100)}}})).unwrap_err().contains(TOO_HEAVY));
    // A var that is missing for want of room must not just be left out of the request.
    let body = json!({"kept": {"source": "vars", "path": "$.copy99"}});
    assert!(admit(json!({"vars": copies(100), "request": {"map": {"body": body}}})).unwrap_err().contains(TOO_HEAVY));

    let mut bench = Bench::admit(tool(&[reviewed()]), arguments.clone()).unwrap();
    let policy = |at| json!({"name": format!("p{at}"), "when": "args.extra.contains('y')", "deny": "No."});
    bench.config.policies = load_policies(&json!({"policies": Vec::from_iter((0..100).map(policy))}), 1).unwrap();
    assert!(bench.woken().operation.trouble().unwrap().contains(TOO_HEAVY));
}

fn check(schema: Value, definitions: Value, value: Value) -> Result<(), Code> {
    let schema = InputSchema::compile(json!({"properties": {"it": schema}, "$defs": definitions})).unwrap();
    schema.accept(&json!({"it": value})).map(drop).map_err(|refusal| refusal.code)
}

#[test]
fn a_schema_that_multiplies_its_work_refuses_the_call() {
    let to = |name: &str| json!({"$ref": format!("#/$defs/{name}")});
    let fanning = |keyword: &str| {
        let level = |at: usize| (at.to_string(), json!({keyword: vec![to(&(at + 1).to_string()); 20]}));
        Value::from_iter((0..6).map(level).chain([("6".into(), json!({"type": "string"}))]))
    };
    let (zeros, text) = (json!(vec![0; 100_000]), json!("ab".repeat(400_000)));
    let huge = Value::from(vec![serde_json::from_str::<Value>("1e400").unwrap(); 100_000]);
    for (schema, definitions, value) in [
        (json!({"items": to("0")}), fanning("anyOf"), zeros.clone()),
        (json!({"items": to("0")}), fanning("allOf"), json!(vec!["a"; 100_000])),
        (json!({"allOf": vec![json!({"uniqueItems": true}); 100]}), json!({}), zeros.clone()),
        (json!({"items": {"enum": Vec::from_iter((0..5000).map(|at| [at]))}}), json!({}), zeros),
        (json!({"allOf": vec![json!({"minLength": 1}); 1000]}), json!({}), text.clone()),
        (json!({"pattern": "a[ab]{900}c"}), json!({}), text),
        (json!({"items": {"multipleOf": 0.7}}), json!({}), huge),
        (
            json!({"items": {"properties": {"a": {"default": "x".repeat(100_000)}}}}),
            json!({}),
            json!(vec![json!({}); 9000]),
        ),
    ] {
        assert_eq!(check(schema.clone(), definitions, value), Err(Code::TooLarge), "{schema:.100}");
    }
}

#[test]
fn an_ordinary_schema_still_checks_and_explains_a_large_call() {
    let line = json!({"type": "object", "required": ["sku"], "properties": {
        "sku": {"type": "string", "pattern": "^sku-[0-9]{1,64}$"},
        "price": {"type": "number", "minimum": 0, "multipleOf": 0.01},
        "unit": {"enum": ["box", "crate"], "default": "box"},
    }});
    let lines = json!({"uniqueItems": true, "items": {"$ref": "#/$defs/line"}});
    let schema =
        json!({"properties": {"lines": lines, "text": {"pattern": "^[a-z]*$"}, "zeros": {}}, "$defs": {"line": line}});
    let (schema, mut call) = (InputSchema::compile(schema).unwrap(), large_call());
    assert_eq!(schema.accept(&call).unwrap()["lines"][4999]["unit"], "box");
    call["lines"][4999]["price"] = (-1).into();
    assert!(schema.accept(&call).unwrap_err().detail.contains("/lines/4999/price"));
}

/// This relies on the validator remembering what it has found of a reference. Without that it never ends.
#[test]
fn alternatives_that_refer_to_themselves_are_checked_once_for_each_value() {
    let branch = json!({"items": {"$ref": "#/$defs/node"}, "type": "array"});
    for (keyword, outcome) in [("allOf", Ok(())), ("anyOf", Err(Code::InputSchemaViolation))] {
        let nested = (0..60).fold(if outcome.is_ok() { json!([]) } else { json!(1) }, |inner, _| json!([inner]));
        let definitions = json!({"node": {keyword: vec![&branch; 4]}});
        assert_eq!(check(json!({"$ref": "#/$defs/node"}), definitions, nested), outcome);
    }
    let looping = json!({"dependencies": {"a": {"$ref": "#"}}});
    assert!(InputSchema::compile(looping).unwrap_err().1.contains("form a loop"));
}
