//! Makes an expression pay for its [`effort`], by calls that are put into its tree.
//!
//! Every operand is weighed on its way in, which covers whatever takes time and memory in proportion to its
//! inputs. Loops pay for all their rounds at the start, and the few functions that can do more pay first.

use std::mem::take;

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::common::types::{CelBool, CelBytes, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelOptional, CelString};
use cel::common::value::{CowVal, Val};
use cel::{Context, ExecutionError, FunctionContext, IdedExpr};

use super::effort::{self, NODE, TooHeavy};
use super::expression::is_namespaced;

/// Of evaluating one part of an expression.
pub const STEP: usize = 256;

const OPERAND: &str = "@operand";
const ROUNDS: &str = "@rounds";
const INDEX: &str = "@position";
const COUNT: &str = "@count";
const SIZED: &str = "@sized";
/// Each has a stand-in, with `@` before its name, that pays and then calls it.
const COSTLY: [&str; 9] =
    ["distinct", "format", "indexOf", "join", "lastIndexOf", "matches", "replace", "sort", "split"];

type Called<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;
type Function = Box<dyn for<'b, 'v> Fn(&mut FunctionContext<'b, 'v>) -> Called<'b, 'v> + Send + Sync>;

impl From<TooHeavy> for ExecutionError {
    fn from(heavy: TooHeavy) -> Self {
        Self::function_error(OPERAND, heavy)
    }
}

/// Returns how many steps one evaluation takes, apart from its loops.
pub fn install(tree: &mut IdedExpr) -> usize {
    paying(tree, OPERAND)
}

fn paying(tree: &mut IdedExpr, payment: &str) -> usize {
    let steps = inside(tree);
    let is_free = match &tree.expr {
        Expr::Literal(LiteralValue::String(text)) => text.len() <= STEP,
        Expr::Literal(LiteralValue::Double(_) | LiteralValue::Bytes(_)) => false,
        Expr::Literal(_) => payment != COUNT,
        Expr::Call(call) if call.func_name.starts_with(['_', '!']) => {
            ![operators::CONDITIONAL, operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT]
                .contains(&&*call.func_name)
                && payment == OPERAND
        }
        _ => is_accumulator(tree),
    };
    if !is_free {
        wrap(tree, payment, None);
    }
    steps
}

fn wrap(tree: &mut IdedExpr, payment: &str, more: Option<IdedExpr>) {
    let args = [take(tree)].into_iter().chain(more).collect();
    tree.expr = Expr::Call(CallExpr { func_name: payment.into(), target: None, args });
}

fn is_accumulator(tree: &IdedExpr) -> bool {
    matches!(&tree.expr, Expr::Ident(name) if name.starts_with('@'))
}

fn inside(tree: &mut IdedExpr) -> usize {
    1 + match &mut tree.expr {
        Expr::Select(select) => inside(&mut select.operand),
        Expr::List(list) => list.elements.iter_mut().map(install).sum(),
        Expr::Map(map) => (map.entries.iter_mut())
            .map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => install(&mut entry.key) + install(&mut entry.value),
                EntryExpr::StructField(field) => install(&mut field.value),
            })
            .sum(),
        Expr::Call(call) => inside_call(call),
        Expr::Comprehension(each) => {
            let once = inside(&mut each.iter_range) + install(&mut each.accu_init) + inside(&mut each.result);
            let round = LiteralValue::Int((inside(&mut each.loop_step) as i64).into());
            wrap(&mut each.iter_range, ROUNDS, Some(IdedExpr { id: 0, expr: Expr::Literal(round) }));
            once
        }
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => 0,
    }
}

fn inside_call(call: &mut CallExpr) -> usize {
    let payment = match (call.func_name.as_str(), &mut call.args[..]) {
        (operators::INDEX | operators::OPT_INDEX, [all, index]) => return inside(all) + paying(index, INDEX),
        // These pass a value on without reading it. The interpreter knows a macro's `+` by its shape.
        (operators::CONDITIONAL | operators::LOGICAL_AND | operators::LOGICAL_OR | operators::ADD, parts) => {
            return parts.iter_mut().map(inside).sum();
        }
        ("range", parts) => return parts.iter_mut().map(|count| paying(count, COUNT)).sum(),
        ("size", _) => SIZED,
        _ => OPERAND,
    };
    let is_namespaced = is_namespaced(call);
    if COSTLY.contains(&call.func_name.as_str()) {
        call.func_name.insert(0, '@');
    }
    let target = call.target.as_deref_mut().filter(|_| !is_namespaced);
    target.into_iter().chain(&mut call.args).map(|operand| paying(operand, payment)).sum()
}

pub fn register(context: &mut Context) {
    for name in [OPERAND, ROUNDS, INDEX, COUNT, SIZED] {
        context.add_function(name, Box::new(pay) as Function).expect("the name is free");
    }
    for name in COSTLY {
        context.add_function(&format!("@{name}"), Box::new(pay_and_call) as Function).expect("the name is free");
    }
}

fn pay<'b, 'v>(call: &mut FunctionContext<'b, 'v>) -> Called<'b, 'v> {
    effort::spend(0)?;
    let value = call.args.swap_remove(0);
    effort::spend(match call.name {
        SIZED => text(&*value).len(),
        COUNT => whole(&*value).saturating_mul(NODE),
        ROUNDS => weight(&*value) + length(&*value) * whole(&*call.args[0]) * STEP,
        // The interpreter's own error would hold a copy of the list.
        INDEX if value.downcast_ref::<CelDouble>().is_some_and(|it| it.fract() != 0.0 || it.abs() > 1e18) => {
            return Err(ExecutionError::IndexOutOfBounds(cel::Value::Null));
        }
        _ => weight(&*value),
    })?;
    Ok(value)
}

fn pay_and_call<'b, 'v>(call: &mut FunctionContext<'b, 'v>) -> Called<'b, 'v> {
    let (name, args) = (&call.name[1..], Vec::from_iter(call.this.take().into_iter().chain(take(&mut call.args))));
    let unfit = || ExecutionError::function_error(name, "unfit");
    let (this, other) = (&**args.first().ok_or_else(unfit)?, |at: usize| args.get(at).map_or("", |it| text(&**it)));
    let occurrences = || text(this).matches(other(1)).count() + 1;
    effort::spend(match name {
        "matches" => {
            if args.len() != 2 || args.iter().any(|it| it.downcast_ref::<CelString>().is_none()) {
                return Err(unfit());
            }
            let is_match = effort::is_match(other(1), text(this))?.ok_or_else(unfit)?;
            return Ok(CowVal::owned(CelBool::from(is_match)));
        }
        "distinct" => length(this).saturating_mul(weight(this)) / 8,
        "format" => args.iter().map(|it| weight(&**it)).sum::<usize>() * 32,
        "join" => length(this).saturating_mul(other(1).len()),
        "replace" => occurrences().saturating_mul(other(2).len() + NODE),
        "sort" => weight(this) * 8,
        "split" => occurrences() * NODE * 4,
        _ => text(this).len().saturating_mul(8 + other(1).len() / 4),
    })?;
    call_method(call.ptx, name, args)
}

/// The library lends out its methods only to expressions.
fn call_method<'b, 'v>(context: &Context<'_, 'v>, name: &str, values: Vec<CowVal<'_, 'v>>) -> Called<'b, 'v> {
    let (mut scope, mut args) = (context.new_inner_scope(), Vec::new());
    for (position, value) in values.into_iter().enumerate() {
        let variable = format!("@{position}");
        scope.add_variable_as_val(&variable, value.into_owned());
        args.push(IdedExpr { id: 0, expr: Expr::Ident(variable) });
    }
    let target = Some(args.remove(0).into());
    let method = IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: name.into(), target, args }) };
    Ok(CowVal::Owned(cel::Value::resolve_val(&method, &scope)?.into_owned()))
}

fn text<'b>(value: &'b (dyn Val + '_)) -> &'b str {
    value.downcast_ref::<CelString>().map_or("", |text| text.inner())
}

fn whole(value: &dyn Val) -> usize {
    value.downcast_ref::<CelInt>().and_then(|number| usize::try_from(*number.inner()).ok()).unwrap_or(0)
}

fn length(value: &dyn Val) -> usize {
    value.as_sizer().map_or(0, |sized| *sized.size().inner() as usize)
}

fn weight(value: &dyn Val) -> usize {
    NODE + if let Some(list) = value.downcast_ref::<CelList>() {
        list.iter().map(|item| weight(&**item)).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        let of_name = |name: &CelMapKey| if let CelMapKey::String(name) = name { name.len() } else { 0 };
        map.iter().map(|(name, member)| NODE + of_name(name) + weight(&**member)).sum()
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.inner().map_or(0, weight)
    } else {
        value.downcast_ref::<CelBytes>().map_or(text(value).len(), |bytes| bytes.inner().len())
    }
}
