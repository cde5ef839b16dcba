//! isl's AST generator, with its result as plain data.
//!
//! Forms have the parameters as their first variables, and then the dimensions of time.

use highwater_math::{Affine, Var};
use highwater_model::affine::Condition;
use isl_rs::UnionMap;

use super::ast_handles::*;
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

/// `isl_ast_expr_op_type`, in the order of its values.
const OPERATORS: [&str; 23] = [
    "&&", "&&", "||", "||", "max", "min", "negate", "+", "-", "*", "/", "/", "/", "%", "%", "?",
    "?", "==", "<=", "<", ">=", ">", "call",
];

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
    let options = UnionMap::read_from_str(&context.raw, &options)?;
    let known = from_statement(&Map::new(known.clone(), parameters)?, parameters, 0)?.params()?;
    let root = build(context, known, options, all)?;
    Reader { context, parameters }.trees(&root)
}

struct Reader<'c> {
    context: &'c Context,
    parameters: usize,
}

/// An operator and its operands.
type Operation<'a> = (&'static str, Vec<Owned<'a, Expr>>);

fn operation(of: &Expr) -> Result<Option<Operation<'_>>> {
    if isl_ast_expr_get_type(of) != 0 {
        return Ok(None);
    }
    let operator = OPERATORS.get(isl_ast_expr_op_get_type(of) as usize).ok_or_else(unexpected)?;
    let operands =
        (0..isl_ast_expr_op_get_n_arg(of)).map(|index| present(isl_ast_expr_op_get_arg(of, index)));
    Ok(Some((operator, operands.collect::<Result<_>>()?)))
}

/// The letter and the number of a name such as `c3`.
fn name(of: &Expr) -> Result<(u8, usize)> {
    let id = present(isl_ast_expr_id_get_id(of))?;
    let (letter, digits) =
        id.name().and_then(|name| name.split_at_checked(1)).ok_or_else(unexpected)?;
    Ok((letter.as_bytes()[0], digits.parse().map_err(|_| unexpected())?))
}

impl Reader<'_> {
    fn trees(&self, of: &Node) -> Result<Vec<Tree>> {
        let body = |node: Option<Owned<'_, Node>>| self.trees(&*present(node)?);
        Ok(vec![match isl_ast_node_get_type(of) {
            1 => Tree::For {
                dimension: name(&*present(isl_ast_node_for_get_iterator(of))?)?.1,
                start: self.value(&*present(isl_ast_node_for_get_init(of))?)?,
                condition: self.condition(&*present(isl_ast_node_for_get_cond(of))?)?,
                step: self.constant(&*present(isl_ast_node_for_get_inc(of))?)?,
                body: body(isl_ast_node_for_get_body(of))?,
            },
            2 => {
                let has_else = isl_ast_node_if_has_else_node(of) == 1;
                let otherwise =
                    has_else.then(|| body(isl_ast_node_if_get_else_node(of))).transpose()?;
                let condition = self.condition(&*present(isl_ast_node_if_get_cond(of))?)?;
                Tree::If(
                    condition,
                    body(isl_ast_node_if_get_then_node(of))?,
                    otherwise.unwrap_or_default(),
                )
            }
            3 => {
                let list = present(isl_ast_node_block_get_children(of))?;
                let children = (0..isl_ast_node_list_size(&list))
                    .map(|at| body(isl_ast_node_list_get_at(&list, at)));
                return Ok(children.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect());
            }
            _ => {
                let call = present(isl_ast_node_user_get_expr(of))?;
                let (_, operands) = operation(&call)?.ok_or_else(unexpected)?;
                let (statement, arguments) = operands.split_first().ok_or_else(unexpected)?;
                Tree::Run(
                    name(statement)?.1,
                    arguments.iter().map(|operand| self.value(operand)).collect::<Result<_>>()?,
                )
            }
        }])
    }

    fn constant(&self, of: &Expr) -> Result<i128> {
        self.form(of)?.as_constant().ok_or_else(unexpected)
    }

    fn form(&self, of: &Expr) -> Result<Affine> {
        let Some((operator, operands)) = operation(of)? else {
            if isl_ast_expr_get_type(of) == 1 {
                let (letter, number) = name(of)?;
                return Ok(Affine::var(Var(if letter == b'p' {
                    number
                } else {
                    self.parameters + number
                })));
            }
            return Ok(Affine::constant(of.integer(self.context)?));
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

    fn value(&self, of: &Expr) -> Result<Value> {
        Ok(match operation(of)? {
            Some((operator @ ("min" | "max"), operands)) => Value::Extreme {
                greatest: operator == "max",
                of: operands.iter().map(|operand| self.value(operand)).collect::<Result<_>>()?,
            },
            Some(("?", operands)) if operands.len() == 3 => {
                let arms = Box::new([self.value(&operands[1])?, self.value(&operands[2])?]);
                Value::Choice(self.condition(&operands[0])?, arms)
            }
            _ => Value::Form(self.form(of)?),
        })
    }

    fn condition(&self, of: &Expr) -> Result<Condition> {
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
            let parts = of.into_iter().map(|part| at_most(form, part)).collect::<Result<_>>()?;
            Ok(if greatest { Condition::Any(parts) } else { Condition::All(parts) })
        }
        Value::Choice(condition, arms) => {
            let [then, otherwise] = *arms;
            let otherwise = condition.negated()?.and(at_most(form, otherwise)?);
            Ok(condition.and(at_most(form, then)?).or(otherwise))
        }
    }
}
