//! Judges a condition by its comparisons with literals, without the interpreter.
//!
//! Most conditions are thresholds. In CEL, `a && b` is false if either side is, even where the other
//! cannot be evaluated, so one false comparison settles the whole. Whatever is not certain from such
//! comparisons is left to the interpreter.

use std::cmp::Ordering;

use cel::IdedExpr;
use cel::common::ast::{Expr, LiteralValue, operators};

use super::{Access, Scope};

#[derive(Clone, Debug)]
pub enum Screen {
    /// Only the interpreter can tell.
    Open,
    All(Vec<Screen>),
    Any(Vec<Screen>),
    Compare(Comparison),
}

#[derive(Clone, Debug)]
pub struct Comparison {
    access: Access,
    accepts: fn(Ordering) -> bool,
    literal: Literal,
}

#[derive(Clone, Debug)]
enum Literal {
    Whole(i64),
    Text(String),
}

impl Screen {
    pub fn of(condition: &Expr) -> Self {
        let Expr::Call(call) = condition else { return Self::Open };
        let sides = || call.args.iter().map(|side| Self::of(&side.expr)).collect();
        let compare = |operator, left, right| Comparison::of(operator, left, right).map_or(Self::Open, Self::Compare);
        match (call.func_name.as_str(), &call.args[..]) {
            (operators::LOGICAL_AND, _) => Self::All(sides()),
            (operators::LOGICAL_OR, _) => Self::Any(sides()),
            (operators::IN, [left, IdedExpr { expr: Expr::List(list), .. }]) if !list.elements.is_empty() => {
                Self::Any(list.elements.iter().map(|item| compare(operators::EQUALS, &left.expr, &item.expr)).collect())
            }
            (operator, [left, right]) => compare(operator, &left.expr, &right.expr),
            _ => Self::Open,
        }
    }

    /// Nothing if only the interpreter can tell.
    pub fn verdict(&self, scope: &Scope) -> Option<bool> {
        match self {
            Self::Open => None,
            Self::All(parts) => {
                let mut verdict = Some(true);
                for part in parts {
                    match part.verdict(scope) {
                        Some(false) => return Some(false),
                        other => verdict = verdict.and(other),
                    }
                }
                verdict
            }
            Self::Any(parts) => parts.iter().try_fold(false, |any, part| Some(part.verdict(scope)? || any)),
            Self::Compare(comparison) => comparison.holds(scope),
        }
    }
}

impl Comparison {
    fn of(operator: &str, left: &Expr, right: &Expr) -> Option<Self> {
        let accepts = match operator {
            operators::GREATER => Ordering::is_gt,
            operators::GREATER_EQUALS => Ordering::is_ge,
            operators::LESS => Ordering::is_lt,
            operators::LESS_EQUALS => Ordering::is_le,
            operators::EQUALS => Ordering::is_eq,
            operators::NOT_EQUALS => Ordering::is_ne,
            _ => return None,
        };
        let literal = match right {
            Expr::Literal(LiteralValue::Int(number)) => Literal::Whole(*number.inner()),
            Expr::Literal(LiteralValue::String(text)) => Literal::Text(text.inner().to_owned()),
            _ => return None,
        };
        Some(Self { access: member(left)?, accepts, literal })
    }

    /// Nothing unless the value is there, and of the literal's type.
    fn holds(&self, scope: &Scope) -> Option<bool> {
        let value = self.access.names.iter().try_fold(scope.get(self.access.variable)?, |it, name| it.get(name))?;
        Some((self.accepts)(match &self.literal {
            Literal::Whole(number) => value.as_i64()?.cmp(number),
            Literal::Text(text) => value.as_str()?.cmp(text),
        }))
    }
}

fn member(expr: &Expr) -> Option<Access> {
    match expr {
        Expr::Ident(name) => Some(Access { variable: name.parse().ok()?, names: Vec::new() }),
        Expr::Select(select) if !select.test => {
            let mut access = member(&select.operand.expr)?;
            access.names.push(select.field.clone());
            Some(access)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use crate::value::{Expression, Scope, Variable};

    #[test]
    fn the_interpreter_agrees_with_every_verdict() {
        let values =
            r#"[4, 5, 6, -0, 5.0, 5.5, 5e0, 99999999999999999999, "5", "é", "f", "", null, true, [], {"n": 5}]"#;
        let mut verdicts = [0, 0];
        for shape in [
            "args.a @",
            "args.a.n @",
            "has(args.a) @",
            "args.b > 1 && args.a @",
            "args.a @ || true",
            "args.a @ || args.b > 1",
            "args.a @ || args.a in [4, 6]",
            "args.a in ['f', 5] && args.a @",
            "args.a in [] || args.a @",
            "(args.b > 1 && args.a @) || args.a == 5",
            "args.a in [4, 5, 0] && args.a @",
            "!(args.a @)",
        ] {
            for test in ["<", "<=", ">", ">=", "==", "!="]
                .map(|it| ["5", "'é'", "5.0", "-1"].map(|to| format!("{it} {to}")))
                .concat()
            {
                let condition = Expression::parse(&shape.replace('@', &test)).unwrap();
                for value in serde_json::from_str::<Vec<Value>>(values).unwrap() {
                    let arguments = serde_json::json!({"a": value});
                    let scope = Scope::default().with(Variable::Args, &arguments);
                    if let Some(verdict) = condition.at_a_glance(&scope) {
                        assert_eq!(
                            condition.evaluate(&scope).ok(),
                            Some(verdict.into()),
                            "{shape} {test} of {arguments}"
                        );
                        verdicts[usize::from(verdict)] += 1;
                    }
                }
            }
        }
        assert!(verdicts.iter().all(|&count| count > 50), "{verdicts:?}");
    }
}
