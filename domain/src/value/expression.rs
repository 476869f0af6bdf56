//! CEL expressions: compiled once, with a note of what they read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::{Context, Env, ExecutionError, IdedExpr, extensions};
use serde_json::Value;

use super::screen::Screen;
use super::{Access, EvalError, Scope, Variable, arithmetic, convert, effort, meter, money};
use crate::text::shorten;

const MAX_LENGTH: usize = 2000;
/// Parsing and evaluation recurse, so this bounds their stack.
const MAX_DEPTH: usize = 64;

const MONEY: &str = "money";
const TYPE_NAMES: &[&str] = &["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

pub(super) static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_library(extensions::Strings::default()).expect("added once");
    env.add_library(extensions::Lists::default()).expect("added once");
    Arc::new(env)
});

static FUNCTIONS: LazyLock<Context> = LazyLock::new(|| {
    let mut context = Context::with_env(Arc::clone(&ENV));
    arithmetic::register(&mut context);
    meter::register(&mut context);
    let money = |units: i64, currency: Arc<String>| {
        money::in_words(units, &currency)
            .map(cel::Value::from)
            .ok_or_else(|| ExecutionError::function_error(MONEY, "no currency"))
    };
    context.add_function(MONEY, money).expect("the name is free");
    context
});

#[derive(Clone, Debug)]
pub struct Expression {
    text: Arc<str>,
    tree: Arc<IdedExpr>,
    steps: usize,
    accesses: Box<[Access]>,
    needs: Needs,
    screen: Arc<Screen>,
}

/// The members of each variable that are read, or nothing for all. Only these are converted.
#[derive(Clone, Debug, Default)]
pub struct Needs(BTreeMap<Variable, Option<BTreeSet<String>>>);

pub struct Converted(Context<'static, 'static>);

impl Needs {
    pub fn add(&mut self, accesses: &[Access]) {
        for access in accesses {
            match (self.0.entry(access.variable).or_insert(Some(BTreeSet::new())), access.names.first()) {
                (Some(members), Some(name)) => drop(members.insert(name.clone())),
                (members, _) => *members = None,
            }
        }
    }

    pub fn has(&self, variable: Variable) -> bool {
        self.0.contains_key(&variable)
    }

    /// To be used within one piece of [`effort::metered`] work.
    pub fn convert(&self, scope: &Scope) -> Converted {
        let mut context = FUNCTIONS.new_inner_scope();
        // What is left out for want of room is never missed, since no expression can then run.
        let fits = |value| effort::spend_on(value).is_ok();
        for (variable, members) in &self.0 {
            let converted = match (scope.get(*variable), members) {
                (Some(Value::Object(all)), Some(members)) => {
                    convert::map(members.iter().filter_map(|name| all.get_key_value(name)).filter(|(_, it)| fits(it)))
                }
                (Some(whole), _) if fits(whole) => convert::from_json(whole),
                _ => continue,
            };
            context.add_variable_from_value(<&str>::from(variable), converted);
        }
        Converted(context)
    }
}

impl Expression {
    pub fn parse(source: &str) -> Result<Self, String> {
        if source.chars().count() > MAX_LENGTH {
            return Err(format!("an expression has at most {MAX_LENGTH} characters"));
        }
        let mut tree =
            ENV.parser().max_recursion_depth(MAX_DEPTH as u16).parse(source).map_err(|faults| {
                match faults.errors.first() {
                    Some(fault) if fault.msg.contains("Recursion limit") => {
                        format!("the expression nests deeper than {MAX_DEPTH}")
                    }
                    Some(fault) => format!("{} (at character {})", shorten(&fault.msg, 120), fault.pos.1),
                    None => String::new(),
                }
            })?;
        // The parser has already rounded its literals. What is in quotes is not a number.
        let mut literals = source
            .split(['\'', '"'])
            .step_by(2)
            .flat_map(|code| code.split(|it: char| !it.is_ascii_digit() && it != '.'));
        if let Some(long) =
            literals.find(|it| it.contains('.') && it.parse::<f64>().is_ok() && convert::exact_double(it).is_none())
        {
            return Err(format!("{long} has more digits than an expression can compute with"));
        }
        let mut survey = Survey::default();
        survey.visit(&mut tree, 0)?;
        let mut needs = Needs::default();
        needs.add(&survey.accesses);
        Ok(Self {
            screen: Screen::of(&tree.expr).into(),
            text: source.into(),
            steps: meter::install(&mut tree),
            tree: Arc::new(tree),
            accesses: survey.accesses.into(),
            needs,
        })
    }

    pub fn accesses(&self) -> &[Access] {
        &self.accesses
    }

    pub fn evaluate(&self, scope: &Scope) -> Result<Value, EvalError> {
        effort::metered(|| self.evaluate_in(&self.needs.convert(scope)))
    }

    pub fn holds(&self, scope: &Scope) -> Result<bool, EvalError> {
        self.at_a_glance(scope).map_or_else(|| effort::metered(|| self.holds_in(&self.needs.convert(scope))), Ok)
    }

    /// Whether it holds, if that is plain without the interpreter.
    pub fn at_a_glance(&self, scope: &Scope) -> Option<bool> {
        self.screen.verdict(scope)
    }

    pub fn evaluate_in(&self, variables: &Converted) -> Result<Value, EvalError> {
        convert::to_json(&self.resolve(variables)?).map_err(EvalError::Failed)
    }

    pub fn holds_in(&self, variables: &Converted) -> Result<bool, EvalError> {
        match self.resolve(variables)? {
            cel::Value::Bool(holds) => Ok(holds),
            other => Err(EvalError::Failed(format!("the condition gave a {}, not true or false", other.type_of()))),
        }
    }

    fn resolve(&self, variables: &Converted) -> Result<cel::Value, EvalError> {
        effort::spend(self.steps * meter::STEP)?;
        let resolved = variables.0.resolve(&self.tree);
        // `||` and `exists` can swallow the error of a part that found no room.
        effort::spend(0)?;
        resolved.map_err(|error| describe(error, &self.text))
    }
}

/// The library's own messages quote values, which may be private.
fn describe(error: ExecutionError, expression: &str) -> EvalError {
    EvalError::Failed(match error {
        ExecutionError::NoSuchKey(key) if !expression.contains(key.as_str()) => {
            "a computed key is not in its map".into()
        }
        ExecutionError::NoSuchKey(name) | ExecutionError::UndeclaredReference(name) => {
            return EvalError::Missing(shorten(&name, 64).into());
        }
        ExecutionError::NoSuchOverload(_) => error.to_string(),
        ExecutionError::FunctionError { message, .. } if message == arithmetic::WOULD_ROUND => message,
        ExecutionError::FunctionError { function, .. } => format!("`{function}` cannot take this value"),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => "division by zero".into(),
        ExecutionError::Overflow(..) => "a number is too large".into(),
        ExecutionError::IndexOutOfBounds(_) => "an index is outside its list".into(),
        _ => "a value has the wrong type".into(),
    })
}

/// One walk over a parsed expression: notes what it reads, and makes its arithmetic exact.
#[derive(Default)]
struct Survey {
    accesses: Vec<Access>,
    locals: Vec<String>,
}

impl Survey {
    fn visit(&mut self, tree: &mut IdedExpr, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("the expression nests deeper than {MAX_DEPTH}"));
        }
        if let Some((root, names)) = spelled_out(&tree.expr) {
            return self.access(root, names);
        }
        let outer_locals = self.locals.len();
        let children: Vec<&mut IdedExpr> = match &mut tree.expr {
            Expr::Select(select) => vec![&mut select.operand],
            Expr::List(list) => list.elements.iter_mut().collect(),
            Expr::Map(map) => (map.entries.iter_mut())
                .flat_map(|entry| match &mut entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                    EntryExpr::StructField(field) => vec![&mut field.value],
                })
                .collect(),
            Expr::Call(call) => {
                let is_namespaced = is_namespaced(call);
                let is_operator = !call.func_name.starts_with(char::is_alphabetic);
                if !is_namespaced && !is_operator && call.func_name != MONEY && ENV.function(&call.func_name).is_none()
                {
                    return Err(format!("there is no function `{}`", call.func_name));
                }
                arithmetic::make_exact(call);
                call.target.as_deref_mut().filter(|_| !is_namespaced).into_iter().chain(&mut call.args).collect()
            }
            Expr::Comprehension(each) => {
                self.visit(&mut each.iter_range, depth + 1)?;
                self.locals.extend([&each.iter_var, &each.accu_var].into_iter().chain(&each.iter_var2).cloned());
                vec![&mut each.accu_init, &mut each.loop_cond, &mut each.loop_step, &mut each.result]
            }
            Expr::Struct(_) => return Err("there are no message types; write a map as {'name': value}".into()),
            Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
        };
        children.into_iter().try_for_each(|child| self.visit(child, depth + 1))?;
        self.locals.truncate(outer_locals);
        Ok(())
    }

    fn access(&mut self, root: &str, names: Vec<String>) -> Result<(), String> {
        if names.len() > MAX_DEPTH {
            return Err(format!("the expression nests deeper than {MAX_DEPTH}"));
        }
        if !self.locals.iter().any(|local| local == root) && !TYPE_NAMES.contains(&root) {
            let variable = root.parse().map_err(|_| format!("there is no variable `{root}`"))?;
            self.accesses.push(Access { variable, names });
        }
        Ok(())
    }
}

/// Whether it is like `lists.range(3)`, where the target is no value.
pub(super) fn is_namespaced(call: &CallExpr) -> bool {
    matches!(call.target.as_deref(), Some(IdedExpr { expr: Expr::Ident(space), .. })
        if ENV.function(&format!("{space}.{}", call.func_name)).is_some())
}

/// `a.b['c']` as `a` and `[b, c]`.
fn spelled_out(mut expr: &Expr) -> Option<(&str, Vec<String>)> {
    let mut names = Vec::new();
    loop {
        let (operand, name) = match expr {
            Expr::Ident(root) => return Some((root, names.into_iter().rev().collect())),
            Expr::Select(select) => (&*select.operand, select.field.as_str()),
            Expr::Call(call) if call.func_name == operators::INDEX => match &call.args[..] {
                [operand, IdedExpr { expr: Expr::Literal(LiteralValue::String(name)), .. }] => (operand, name.inner()),
                _ => return None,
            },
            _ => return None,
        };
        names.push(name.to_owned());
        expr = &operand.expr;
    }
}
