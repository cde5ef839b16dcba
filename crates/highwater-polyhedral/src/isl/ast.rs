//! isl's AST generator, which `isl-rs` does not bind, with its result as plain data.
//!
//! Forms have the parameters as their first variables, and then the dimensions of time.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};

use highwater_math::{Affine, Var};
use highwater_model::affine::Condition;
use isl_rs::{UnionMap, Val};

use super::named::from_statement;
use super::{Context, Map, Set};
use crate::{Error, Result};

pub enum Tree {
    For {
        dimension: usize,
        start: Value,
        condition: Condition,
        step: i128,
        body: Vec<Tree>,
    },
    If(Condition, Vec<Tree>, Vec<Tree>),
    /// One run of a statement, with its iterators.
    Run(usize, Vec<Value>),
}

pub enum Value {
    Form(Affine),
    Extreme { greatest: bool, of: Vec<Value> },
    Choice(Condition, Box<[Value; 2]>),
}

// Every argument is a handle that isl checks for null, or a plain integer. A function that takes
// ownership, or that returns a string, is not marked safe.
unsafe extern "C" {
    safe fn isl_options_set_ast_build_scale_strides(context: usize, value: c_int) -> c_int;
    safe fn isl_options_set_ast_build_atomic_upper_bound(context: usize, value: c_int) -> c_int;
    fn isl_ast_build_from_context(known: usize) -> usize;
    fn isl_ast_build_set_options(build: usize, options: usize) -> usize;
    fn isl_ast_build_node_from_schedule_map(build: usize, schedule: usize) -> usize;
    fn isl_ast_build_free(build: usize) -> usize;
    fn isl_ast_node_free(node: usize) -> usize;
    fn isl_ast_node_list_free(list: usize) -> usize;
    fn isl_ast_expr_free(expr: usize) -> usize;
    fn isl_id_free(id: usize) -> usize;
    fn isl_id_get_name(id: usize) -> *const c_char;
    safe fn isl_ast_node_get_type(node: usize) -> c_int;
    safe fn isl_ast_node_for_get_iterator(node: usize) -> usize;
    safe fn isl_ast_node_for_get_init(node: usize) -> usize;
    safe fn isl_ast_node_for_get_cond(node: usize) -> usize;
    safe fn isl_ast_node_for_get_inc(node: usize) -> usize;
    safe fn isl_ast_node_for_get_body(node: usize) -> usize;
    safe fn isl_ast_node_if_get_cond(node: usize) -> usize;
    safe fn isl_ast_node_if_get_then_node(node: usize) -> usize;
    safe fn isl_ast_node_if_has_else_node(node: usize) -> c_int;
    safe fn isl_ast_node_if_get_else_node(node: usize) -> usize;
    safe fn isl_ast_node_block_get_children(node: usize) -> usize;
    safe fn isl_ast_node_user_get_expr(node: usize) -> usize;
    safe fn isl_ast_node_list_size(list: usize) -> c_int;
    safe fn isl_ast_node_list_get_at(list: usize, index: c_int) -> usize;
    safe fn isl_ast_expr_get_type(expr: usize) -> c_int;
    safe fn isl_ast_expr_op_get_type(expr: usize) -> c_int;
    safe fn isl_ast_expr_op_get_n_arg(expr: usize) -> c_int;
    safe fn isl_ast_expr_op_get_arg(expr: usize, index: c_int) -> usize;
    safe fn isl_ast_expr_id_get_id(expr: usize) -> usize;
    safe fn isl_ast_expr_int_get_val(expr: usize) -> usize;
}

/// `isl_ast_expr_op_type`, in the order of its values.
const OPERATORS: [&str; 23] = [
    "&&", "&&", "||", "||", "max", "min", "negate", "+", "-", "*", "/", "/", "/", "%", "%", "?",
    "?", "==", "<=", "<", ">=", ">", "call",
];

/// An object of isl's that is owned here, and is not null.
struct Handle(usize, unsafe extern "C" fn(usize) -> usize);

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: each constructor below pairs a new object with the function that frees its type.
        unsafe { self.1(self.0) };
    }
}

fn owned(pointer: usize, free: unsafe extern "C" fn(usize) -> usize) -> Result<Handle> {
    if pointer == 0 { Err(Error::WorkLimit) } else { Ok(Handle(pointer, free)) }
}

fn node(pointer: usize) -> Result<Handle> {
    owned(pointer, isl_ast_node_free)
}

fn expr(pointer: usize) -> Result<Handle> {
    owned(pointer, isl_ast_expr_free)
}

fn unexpected() -> Error {
    Error::Isl("a generated loop has an unexpected form".into())
}

/// Loops that run each statement at its times. `known` holds the parameters. The dimensions that
/// are `atomic` get one loop each, with guards inside, where isl would split it.
pub fn generate<'c>(known: &Set<'c>, schedules: &[Map<'c>], atomic: &[usize]) -> Result<Vec<Tree>> {
    let (context, parameters) = (known.context(), known.dimensions());
    let mut all = UnionMap::empty_ctx(&context.raw)?;
    for (index, schedule) in schedules.iter().enumerate() {
        context.require_same(schedule.pairs().context())?;
        all = all.add_map(from_statement(schedule, parameters, index)?)?;
    }
    let time: Vec<_> =
        (0..schedules.first().map_or(0, Map::outputs)).map(|at| format!("t{at}")).collect();
    let options = atomic.iter().map(|at| format!("[{}] -> atomic[{at}]", time.join(", ")));
    let options = format!("{{ {} }}", options.collect::<Vec<_>>().join("; "));
    let mut options = UnionMap::read_from_str(&context.raw, &options)?;
    let mut known =
        from_statement(&Map::new(known.clone(), parameters)?, parameters, 0)?.params()?;
    isl_options_set_ast_build_scale_strides(context.raw.ptr, 0);
    isl_options_set_ast_build_atomic_upper_bound(context.raw.ptr, 1);
    (known.should_free_on_drop, options.should_free_on_drop, all.should_free_on_drop) =
        (false, false, false);
    // SAFETY: isl takes the three objects, which are no longer freed here, and passes on a null.
    let root = unsafe {
        let build = isl_ast_build_set_options(isl_ast_build_from_context(known.ptr), options.ptr);
        let root = isl_ast_build_node_from_schedule_map(build, all.ptr);
        isl_ast_build_free(build);
        root
    };
    Reader { context, parameters }.trees(&node(root)?)
}

struct Reader<'c> {
    context: &'c Context,
    parameters: usize,
}

/// The operator and the operands of `of`, if it is an operation.
fn operation(of: &Handle) -> Result<Option<(&'static str, Vec<Handle>)>> {
    if isl_ast_expr_get_type(of.0) != 0 {
        return Ok(None);
    }
    let operator = OPERATORS.get(isl_ast_expr_op_get_type(of.0) as usize).ok_or_else(unexpected)?;
    let operands = (0..isl_ast_expr_op_get_n_arg(of.0))
        .map(|index| expr(isl_ast_expr_op_get_arg(of.0, index)));
    Ok(Some((operator, operands.collect::<Result<_>>()?)))
}

/// The letter and the number of a name such as `c3`.
fn name(of: &Handle) -> Result<(u8, usize)> {
    let id = owned(isl_ast_expr_id_get_id(of.0), isl_id_free)?;
    // SAFETY: every identifier here has a name, which lives as long as `id`.
    let text = unsafe { CStr::from_ptr(isl_id_get_name(id.0)) }.to_string_lossy();
    let number = text.get(1..).and_then(|digits| digits.parse().ok()).ok_or_else(unexpected)?;
    Ok((text.as_bytes()[0], number))
}

impl Reader<'_> {
    fn trees(&self, of: &Handle) -> Result<Vec<Tree>> {
        let body = |pointer: usize| self.trees(&node(pointer)?);
        Ok(vec![match isl_ast_node_get_type(of.0) {
            1 => Tree::For {
                dimension: name(&expr(isl_ast_node_for_get_iterator(of.0))?)?.1,
                start: self.value(&expr(isl_ast_node_for_get_init(of.0))?)?,
                condition: self.condition(&expr(isl_ast_node_for_get_cond(of.0))?)?,
                step: self.constant(&expr(isl_ast_node_for_get_inc(of.0))?)?,
                body: body(isl_ast_node_for_get_body(of.0))?,
            },
            2 => {
                let has_else = isl_ast_node_if_has_else_node(of.0) == 1;
                let otherwise =
                    has_else.then(|| body(isl_ast_node_if_get_else_node(of.0))).transpose()?;
                let condition = self.condition(&expr(isl_ast_node_if_get_cond(of.0))?)?;
                Tree::If(
                    condition,
                    body(isl_ast_node_if_get_then_node(of.0))?,
                    otherwise.unwrap_or_default(),
                )
            }
            3 => {
                let list = owned(isl_ast_node_block_get_children(of.0), isl_ast_node_list_free)?;
                let children = (0..isl_ast_node_list_size(list.0))
                    .map(|at| body(isl_ast_node_list_get_at(list.0, at)));
                return Ok(children.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect());
            }
            _ => {
                let (_, operands) =
                    operation(&expr(isl_ast_node_user_get_expr(of.0))?)?.ok_or_else(unexpected)?;
                let (statement, arguments) = operands.split_first().ok_or_else(unexpected)?;
                Tree::Run(
                    name(statement)?.1,
                    arguments.iter().map(|own| self.value(own)).collect::<Result<_>>()?,
                )
            }
        }])
    }

    fn constant(&self, of: &Handle) -> Result<i128> {
        self.form(of)?.as_constant().ok_or_else(unexpected)
    }

    fn form(&self, of: &Handle) -> Result<Affine> {
        let Some((operator, operands)) = operation(of)? else {
            if isl_ast_expr_get_type(of.0) == 1 {
                let (letter, number) = name(of)?;
                return Ok(Affine::var(Var(if letter == b'p' {
                    number
                } else {
                    self.parameters + number
                })));
            }
            let ptr = Some(isl_ast_expr_int_get_val(of.0))
                .filter(|&ptr| ptr != 0)
                .ok_or(Error::WorkLimit)?;
            return Ok(Affine::constant(
                self.context.integer(Val { ptr, should_free_on_drop: true })?,
            ));
        };
        Ok(match (operator, &operands[..]) {
            ("negate", [operand]) => self.form(operand)?.times(-1)?,
            ("+", [left, right]) => self.form(left)?.plus(&self.form(right)?)?,
            ("-", [left, right]) => self.form(left)?.minus(&self.form(right)?)?,
            ("*", [left, right]) => match self.constant(left) {
                Ok(factor) => self.form(right)?.times(factor)?,
                Err(_) => self.form(left)?.times(self.constant(right)?)?,
            },
            ("/", [left, right]) => self.form(left)?.floor_div(self.constant(right)?)?,
            ("%", [left, right]) => self.form(left)?.modulo(self.constant(right)?)?,
            _ => return Err(unexpected()),
        })
    }

    fn value(&self, of: &Handle) -> Result<Value> {
        Ok(match operation(of)? {
            Some((operator @ ("min" | "max"), operands)) => Value::Extreme {
                greatest: operator == "max",
                of: operands.iter().map(|own| self.value(own)).collect::<Result<_>>()?,
            },
            Some(("?", operands)) if operands.len() == 3 => {
                let arms = Box::new([self.value(&operands[1])?, self.value(&operands[2])?]);
                Value::Choice(self.condition(&operands[0])?, arms)
            }
            _ => Value::Form(self.form(of)?),
        })
    }

    fn condition(&self, of: &Handle) -> Result<Condition> {
        let Some((operator, operands)) = operation(of)? else {
            return Ok(if self.constant(of)? == 0 { Condition::FALSE } else { Condition::TRUE });
        };
        match (operator, &operands[..]) {
            ("&&", [left, right]) => Ok(self.condition(left)?.and(self.condition(right)?)),
            ("||", [left, right]) => Ok(self.condition(left)?.or(self.condition(right)?)),
            ("==", [left, right]) => {
                Ok(Condition::Zero(self.form(left)?.minus(&self.form(right)?)?))
            }
            ("<=" | "<", [low, high]) | (">=" | ">", [high, low]) => {
                at_most(&self.form(low)?.offset((operator.len() == 1).into())?, self.value(high)?)
            }
            _ => Err(unexpected()),
        }
    }
}

/// `form <= bound`, with no quotient where it can be multiplied out.
fn at_most(form: &Affine, bound: Value) -> Result<Condition> {
    match bound {
        Value::Form(bound) => {
            let slack = bound.minus(form)?;
            let mut floors = slack
                .terms()
                .iter()
                .filter(|(atom, _)| matches!(atom, highwater_math::Atom::Floor(_)));
            Ok(Condition::NonNegative(match (floors.next(), floors.next()) {
                (Some((atom @ highwater_math::Atom::Floor(floor), 1)), None) => {
                    floor
                        .numerator()
                        .plus_times(&slack.minus(&atom.clone().into())?, floor.denominator())?
                }
                _ => slack.clone(),
            }))
        }
        Value::Extreme { greatest, of } => {
            let parts = of.into_iter().map(|own| at_most(form, own)).collect::<Result<_>>()?;
            Ok(if greatest { Condition::Any(parts) } else { Condition::All(parts) })
        }
        Value::Choice(condition, arms) => {
            let [then, otherwise] = *arms;
            let otherwise = condition.negated()?.and(at_most(form, otherwise)?);
            Ok(condition.and(at_most(form, then)?).or(otherwise))
        }
    }
}
