//! Gives a flat array the rows that its subscripts imply, where a row's length is a symbolic size.
//!
//! `a[y * width + x]` is not affine while `width` is a name, but `a[y][x]` with rows of `width`
//! is. Each subscript is expanded into a polynomial and divided by the length. That keeps its
//! address, and whether the remainder stays within its row is checked afterwards, as for any array.

use highwater_math::{Affine, Atom, Polynomial, Var, gcd};
use highwater_model::{BinaryOp, Expr, ExprKind, Kernel, Refusal, Span, Type, UnaryOp, VariableId};

/// More dimensions, and products of more terms, are left alone.
const MAX_RANK: usize = 5;
const MAX_TERMS: usize = 256;

/// `kernel`, with rows for each flat array that needs them and can have them.
pub(super) fn with_symbolic_rows(kernel: &Kernel) -> Result<Kernel, Refusal> {
    let mut result = kernel.clone();
    for (id, _) in
        kernel.each_variable().filter(|(_, own)| own.extents.len() == 1 && own.values.is_none())
    {
        let mut expansion = Expansion { kernel, atoms: Vec::new() };
        let Some(Shape { extents, subscripts }) = expansion.shape(id) else { continue };
        result[id].extents = extents;
        for statement in &mut result.body {
            statement.rewrite(&mut |part| {
                let (ExprKind::Load(place)
                | ExprKind::Assign { target: place, .. }
                | ExprKind::Increment { target: place, .. }) = &mut part.kind
                else {
                    return false;
                };
                let known = subscripts
                    .iter()
                    .find(|(flat, _)| place.variable == id && place.subscripts[0] == *flat);
                known.map(|(_, split)| place.subscripts.clone_from(split)).is_some()
            });
        }
    }
    result.validate_rewritten().map(|()| result)
}

struct Shape {
    extents: Vec<Option<Expr>>,
    /// Each flat subscript, and those that take its place.
    subscripts: Vec<(Expr, Vec<Expr>)>,
}

/// Polynomials whose variables stand for the expressions that are no sums or products.
struct Expansion<'k> {
    kernel: &'k Kernel,
    atoms: Vec<&'k Expr>,
}

impl<'k> Expansion<'k> {
    fn shape(&mut self, id: VariableId) -> Option<Shape> {
        let mut flat: Vec<&'k Expr> = Vec::new();
        self.kernel.walk(|statement| {
            statement.expressions().for_each(|expr| collect_subscripts(expr, id, &mut flat))
        });
        let expand =
            |own: &&'k Expr| Some(vec![own.is_control(self.kernel).then(|| self.expand(own))??]);
        let mut split: Vec<Vec<Polynomial>> = flat.iter().map(expand).collect::<Option<_>>()?;
        let mut outer = self.kernel[id].extents[0].as_ref().and_then(|extent| self.expand(extent));
        let mut extents = Vec::new();
        while let Some(length) =
            self.row_length(split.iter().map(|own| &own[0])).filter(|_| extents.len() < MAX_RANK)
        {
            for own in &mut split {
                let (row, column) = self.divide(&own[0], &length)?;
                own.splice(..1, [row, column]);
            }
            outer = outer
                .and_then(|extent| self.divide(&extent, &length))
                .filter(|(_, rest)| rest.is_zero())
                .map(|parts| parts.0);
            extents.insert(0, Some(self.expression(&length)?));
        }
        extents.insert(0, outer.and_then(|extent| self.expression(&extent)));
        let written = |own: &Vec<Polynomial>| {
            own.iter().map(|part| self.expression(part)).collect::<Option<Vec<_>>>()
        };
        let subscripts =
            flat.into_iter().cloned().zip(&split).map(|(flat, own)| Some((flat, written(own)?)));
        Some(Shape { subscripts: subscripts.collect::<Option<_>>()?, extents })
            .filter(|shape| shape.extents.len() > 1)
    }

    fn expand(&mut self, expr: &'k Expr) -> Option<Polynomial> {
        if let Some(value) = expr.constant(self.kernel) {
            return Some(Polynomial::constant(value));
        }
        let expanded = match &expr.kind {
            ExprKind::Cast { operand, .. }
                if expr.ty.bytes() >= operand.ty.bytes().max(4) && keeps_residue(expr, operand) =>
            {
                return self.expand(operand);
            }
            ExprKind::Unary(UnaryOp::Negate, operand) => {
                Polynomial::default().plus_times(&self.expand(operand)?, -1)
            }
            ExprKind::Binary(BinaryOp::Add, left, right) => {
                self.expand(left)?.plus_times(&self.expand(right)?, 1)
            }
            ExprKind::Binary(BinaryOp::Subtract, left, right) => {
                self.expand(left)?.plus_times(&self.expand(right)?, -1)
            }
            ExprKind::Binary(BinaryOp::Multiply, left, right) => {
                self.expand(left)?.times(&self.expand(right)?)
            }
            ExprKind::Select(condition, then, _) if self.holds_for_positive_sizes(condition) => {
                return self.expand(then);
            }
            _ => {
                let known = self
                    .atoms
                    .iter()
                    .position(|atom| atom.same_as(expr))
                    .unwrap_or(self.atoms.len());
                self.atoms.extend((known == self.atoms.len()).then_some(expr));
                Ok(Polynomial::from(&Affine::var(Var(known))))
            }
        };
        expanded.ok().filter(|own| own.terms().count() <= MAX_TERMS)
    }

    /// Whether `condition` is `size > 0`, as in the count of a loop's iterations.
    fn holds_for_positive_sizes(&self, condition: &Expr) -> bool {
        let ExprKind::Binary(BinaryOp::Greater, size, zero) = &condition.kind else { return false };
        matches!(size.kind, ExprKind::Size(size) if self.kernel[size].value.is_none())
            && zero.constant(self.kernel) == Some(0)
    }

    fn is_size(&self, atom: &Atom) -> bool {
        matches!(atom, Atom::Var(var) if matches!(self.atoms[var.0].kind, ExprKind::Size(_)))
    }

    /// The least factor of an iterator that is affine in the sizes and no constant.
    fn row_length<'p>(
        &self,
        subscripts: impl Iterator<Item = &'p Polynomial>,
    ) -> Option<Polynomial> {
        let iterators =
            (0..self.atoms.len()).map(Var).filter(|&var| !self.is_size(&Atom::Var(var)));
        let factors =
            subscripts.flat_map(|own| iterators.clone().filter_map(|var| own.difference(var).ok()));
        let lengths = factors.filter_map(|factor| {
            let is_affine = factor.terms().all(|(monomial, _)| {
                monomial.len() <= 1 && monomial.iter().all(|atom| self.is_size(atom))
            });
            let (_, leading) =
                factor.terms().last().filter(|(monomial, _)| is_affine && !monomial.is_empty())?;
            Some((leading.abs(), Polynomial::default().plus_times(&factor, leading.signum()).ok()?))
        });
        lengths.min().map(|(_, length)| length)
    }

    /// `row` and `column` with `address = row * length + column`.
    fn divide(
        &self,
        address: &Polynomial,
        length: &Polynomial,
    ) -> Option<(Polynomial, Polynomial)> {
        let ([size], leading) = length.terms().last()? else { return None };
        let mut row = Polynomial::default();
        for (monomial, coefficient) in
            address.terms().filter(|term| gcd(term.1, leading) == leading)
        {
            let Some(position) = monomial.iter().position(|atom| atom == size) else { continue };
            let mut others = monomial
                .iter()
                .enumerate()
                .filter(|own| own.0 != position)
                .map(|own| Affine::from(own.1.clone()));
            let term = others
                .try_fold(Polynomial::constant(coefficient / leading), |product, atom| {
                    product.times(&(&atom).into())
                });
            row = row.plus_times(&term.ok()?, 1).ok()?;
        }
        let column = address.plus_times(&row.times(length).ok()?, -1).ok()?;
        // `width - 1 - x` belongs to the row that it ends.
        if !column.is_zero() && column.terms().all(|term| term.1 < 0) {
            return Some((
                row.plus_times(&Polynomial::constant(1), -1).ok()?,
                column.plus_times(length, 1).ok()?,
            ));
        }
        Some((row, column))
    }

    /// `polynomial` as C, if it is affine.
    fn expression(&self, polynomial: &Polynomial) -> Option<Expr> {
        let new = |kind: ExprKind| Expr::new(kind, Type::LONG_LONG, Span::default());
        let binary = |op: BinaryOp, left: Expr, right: Expr| {
            new(ExprKind::Binary(op, left.into(), right.into()))
        };
        polynomial.terms().try_fold(new(ExprKind::Int(0)), |sum, (monomial, coefficient)| {
            let atom = match monomial {
                [] => new(ExprKind::Int(1)),
                [Atom::Var(var)] => {
                    new(ExprKind::Cast { operand: self.atoms[var.0].clone().into(), written: None })
                }
                _ => return None,
            };
            Some(binary(
                BinaryOp::Add,
                sum,
                binary(BinaryOp::Multiply, new(ExprKind::Int(coefficient)), atom),
            ))
        })
    }
}

/// Sums and products in one unsigned type are right modulo its range, which an address that is
/// valid does not leave. That no longer holds of one that is widened and then computed with.
fn keeps_residue(cast: &Expr, operand: &Expr) -> bool {
    !operand.ty.wraps()
        || cast.ty.bytes() == operand.ty.bytes()
        || !operand.any(&mut |part| {
            matches!(
                part.kind,
                ExprKind::Unary(..)
                    | ExprKind::Binary(BinaryOp::Subtract, ..)
                    | ExprKind::Cast { .. }
            )
        })
}

fn collect_subscripts<'k>(expr: &'k Expr, variable: VariableId, found: &mut Vec<&'k Expr>) {
    found.extend(
        expr.place()
            .filter(|place| place.variable == variable)
            .and_then(|place| place.subscripts.first()),
    );
    expr.for_each_operand(|operand| collect_subscripts(operand, variable, found));
}
