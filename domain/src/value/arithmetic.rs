//! Decimal arithmetic for expressions.
//!
//! In binary floating point `19.99 * 100.0` is 1998.9999999999998, and `int()` of that loses a cent.
//! Wherever a double takes part, or a division leaves a remainder, the operators work on decimal
//! digits instead, and a result that a double cannot hold exactly is an error.

use std::ops::{Add, Div, Mul, Sub};

use bigdecimal::{BigDecimal, Zero};
use cel::common::ast::{CallExpr, Expr, operators};
use cel::{Context, ExecutionError, ResolveResult, Value};

use super::convert::exact_double;
use super::effort;

pub const WOULD_ROUND: &str = "the result would have to be rounded";

type Exact = fn(BigDecimal, BigDecimal) -> Option<BigDecimal>;
type Builtin = fn(Value, Value) -> ResolveResult;

/// Each operator, the function that replaces it, and how that computes with and without a double.
const OPERATORS: [(&str, &str, Exact, Builtin); 4] = [
    (operators::ADD, "@add", |a, b| Some(a + b), Value::add),
    (operators::SUBSTRACT, "@subtract", |a, b| Some(a - b), Value::sub),
    (operators::MULTIPLY, "@multiply", |a, b| Some(a * b), Value::mul),
    (operators::DIVIDE, "@divide", |a, b| (!b.is_zero()).then(|| a / b), Value::div),
];
const TO_DOUBLE: &str = "@double";
/// The effort of one operation on decimals, and of each digit by which they are shifted or a quotient is worked out.
const OPERATION: usize = 1024;
const DIGIT: usize = 64;
const QUOTIENT_DIGITS: u64 = 100;

pub fn make_exact(call: &mut CallExpr) {
    // Macros add to their accumulator with `+`, in a way that the interpreter makes fast.
    let is_accumulating =
        matches!(call.args.first().map(|first| &first.expr), Some(Expr::Ident(name)) if name.starts_with('@'));
    if call.func_name == "double" && call.target.is_none() {
        call.func_name = TO_DOUBLE.into();
    } else if let Some((_, name, ..)) =
        OPERATORS.iter().find(|(operator, ..)| *operator == call.func_name && !is_accumulating)
    {
        call.func_name = (*name).into();
    }
}

pub fn register(context: &mut Context) {
    for (operator, name, exact, builtin) in OPERATORS {
        let function = move |a: Value, b: Value| {
            let is_decimal = match (&a, &b) {
                (Value::Float(_), _) | (_, Value::Float(_)) => true,
                // `10.0` reaches an expression as the int 10, and its author expects a quarter of it to be 2.5.
                (Value::Int(a), Value::Int(b)) => {
                    operator == operators::DIVIDE && a.checked_rem(*b).is_some_and(|rest| rest != 0)
                }
                _ => false,
            };
            match is_decimal.then(|| decimal(&a).zip(decimal(&b))).flatten() {
                Some((x, y)) => {
                    let shift = x.fractional_digit_count().unsigned_abs() + y.fractional_digit_count().unsigned_abs();
                    let digits = shift + if operator == operators::DIVIDE { QUOTIENT_DIGITS } else { 0 };
                    effort::spend(OPERATION + digits as usize * DIGIT)?;
                    double(&exact(x, y).ok_or(ExecutionError::DivisionByZero(a))?.to_string())
                }
                // The operands are copied on their way in, and again on their way out.
                None => effort::spend(3 * (bulk(&a) + bulk(&b))).map_err(Into::into).and_then(|()| builtin(a, b)),
            }
        };
        context.add_function(name, function).expect("the name is free");
    }
    let to_double = |value: Value| match &value {
        Value::String(text) => double(text),
        _ => double(
            &decimal(&value).ok_or_else(|| ExecutionError::function_error("double", "not a number"))?.to_string(),
        ),
    };
    context.add_function(TO_DOUBLE, to_double).expect("the name is free");
}

fn bulk(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::List(items) => items.len() * effort::NODE,
        _ => 0,
    }
}

fn decimal(value: &Value) -> Option<BigDecimal> {
    match value {
        Value::Int(number) => Some((*number).into()),
        Value::UInt(number) => Some((*number).into()),
        Value::Float(number) => format!("{number:e}").parse().ok(),
        _ => None,
    }
}

fn double(digits: &str) -> ResolveResult {
    exact_double(digits).map(Value::Float).ok_or_else(|| ExecutionError::function_error("double", WOULD_ROUND))
}
