//! Flat arrays whose rows are as long as a size that stays a name, as in `in[y * w + x]`.
//!
//! Such a subscript is not affine, and `in[y][x]` is. The two mean the same as long as each column
//! is within its row, which the caller must show.

use std::collections::BTreeMap;

use highwater_math::{Interval, gcd};

use crate::{BinaryOp, Expr, ExprKind, Integer, Kernel, Known, SizeId, Sum, VariableId};

/// The arrays that have been given rows, each with the extents that it had and that it got.
#[derive(Clone, Debug, Default)]
pub struct SymbolicRows(BTreeMap<VariableId, [Vec<Option<Expr>>; 2]>);

/// A subscript as `size * (rows + whole) + columns + constant`.
struct Split<'e> {
    rows: Vec<(&'e Expr, i128)>,
    whole: i128,
    columns: Vec<(&'e Expr, i128)>,
    constant: i128,
}

/// The size with no value that `expr` is a multiple of, and the factor.
fn multiple(kernel: &Kernel, expr: &Expr) -> Option<(SizeId, i128)> {
    match Sum::of_values(kernel, expr, Some(8 * expr.ty.bytes()))? {
        Sum { terms, constant: 0 } => match terms[..] {
            [(Expr { kind: ExprKind::Size(size), .. }, factor)] => Some((*size, factor)),
            _ => None,
        },
        _ => None,
    }
}

/// The ways to read `term` as a size, a factor and the rest.
fn products<'e>(kernel: &Kernel, term: &'e Expr) -> Vec<(SizeId, i128, &'e Expr)> {
    let ExprKind::Binary(BinaryOp::Multiply, left, right) = &term.kind else { return Vec::new() };
    let reading = |(size, rest): (&Expr, &'e Expr)| {
        multiple(kernel, size).map(|(size, factor)| (size, factor, rest))
    };
    [(&**right, &**left), (left, right)].into_iter().filter_map(reading).collect()
}

impl<'e> Split<'e> {
    fn new(kernel: &Kernel, index: &'e Expr, size: SizeId) -> Option<Self> {
        let Sum { terms, constant } = Sum::of_values(kernel, index, Some(8 * index.ty.bytes()))?;
        let mut split = Self { rows: Vec::new(), whole: 0, columns: Vec::new(), constant };
        for (term, factor) in terms {
            match products(kernel, term).into_iter().find(|it| it.0 == size) {
                Some((_, scale, rest)) => split.rows.push((rest, factor.checked_mul(scale)?)),
                None if term.kind == ExprKind::Size(size) => split.whole = factor,
                None => split.columns.push((term, factor)),
            }
        }
        Some(split)
    }

    /// The row and the column, if a row is `unit` times `size`.
    fn subscripts(mut self, size: &Integer, unit: i128) -> [Expr; 2] {
        let integer = |(term, factor): (&Expr, i128)| {
            (Integer::new(term.clone(), Interval::default()), factor)
        };
        // A column that could only be negative counts from the end of the row before.
        let counts_back = self.constant < 0 && self.columns.iter().all(|it| it.1 < 0);
        let spare = match self.whole.rem_euclid(unit) {
            0 if counts_back => unit,
            rest => rest,
        };
        self.rows.iter_mut().for_each(|term| term.1 /= unit);
        let columns =
            [(size.clone(), spare)].into_iter().chain(self.columns.into_iter().map(integer));
        let row = Integer::sum(self.rows.into_iter().map(integer), (self.whole - spare) / unit);
        [row, Integer::sum(columns, self.constant)].map(Integer::into_expr)
    }
}

impl Kernel {
    /// Splits the outermost dimension of each array for as long as its subscripts multiply by a size.
    pub fn recover_symbolic_rows(&mut self) -> SymbolicRows {
        let mut recovered = SymbolicRows::default();
        for id in (0..self.variables.len()).map(VariableId) {
            let former = self[id].extents.clone();
            while self[id].extents.len() < former.len() + self.sizes.len()
                && self.split_rows(id).is_some()
            {}
            if self[id].extents.len() > former.len() {
                recovered.0.insert(id, [former, self[id].extents.clone()]);
            }
        }
        recovered
    }

    fn split_rows(&mut self, id: VariableId) -> Option<()> {
        let (mut indices, mut is_plain) = (Vec::new(), true);
        for statement in &self.body {
            statement.walk_expressions(&mut |part| {
                if let Some(place) = part.place().filter(|place| place.variable == id) {
                    is_plain &= !matches!(part.kind, ExprKind::Address { .. });
                    indices.extend(
                        place.subscripts.first().filter(|it| it.is_control(self)).or_else(|| {
                            is_plain = false;
                            None
                        }),
                    );
                }
            });
        }
        let sums = indices
            .iter()
            .filter_map(|index| Sum::of_values(self, index, Some(8 * index.ty.bytes())));
        let size = sums
            .flat_map(|sum| sum.terms)
            .find_map(|(term, _)| Some(products(self, term).first()?.0))
            .filter(|_| is_plain)?;
        let splits = indices
            .iter()
            .map(|index| Split::new(self, index, size))
            .collect::<Option<Vec<_>>>()?;
        let unit =
            splits.iter().flat_map(|it| &it.rows).fold(0, |unit, term| gcd(unit, term.1)).max(1);
        let (length, names) = (self.size_value(size, Interval::default()), self.clone());
        let declared =
            self[id].extents.first()?.as_ref().and_then(|extent| Split::new(self, extent, size));
        let is_whole = |it: &Split<'_>| {
            it.columns.is_empty()
                && it.constant == 0
                && it.whole % unit == 0
                && it.rows.iter().all(|term| term.1 % unit == 0)
        };
        let rows = declared.filter(is_whole).map(|it| it.subscripts(&length, unit)[0].clone());
        self[id].extents.splice(..1, [rows, Some(length.clone().times(unit).into_expr())]);
        for statement in &mut self.body {
            statement.rewrite(&mut |part| {
                let Some(place) = part.place_mut().filter(|place| place.variable == id) else {
                    return false;
                };
                let both = Split::new(&names, &place.subscripts[0], size)
                    .map(|it| it.subscripts(&length, unit));
                place.subscripts.splice(..1, both.into_iter().flatten());
                true
            });
        }
        Some(())
    }
}

impl SymbolicRows {
    /// Gives each array of `instance` that has no number of rows as many as it was declared with room for.
    pub fn count_rows(&self, instance: &mut Kernel) {
        for (&id, [former, shaped]) in self.0.iter().filter(|(_, [_, shaped])| shaped[0].is_none())
        {
            let value =
                |extent: &Option<Expr>| extent.as_ref()?.constant(instance).filter(|&it| it > 0);
            let mut inner = shaped[1..=shaped.len() - former.len()].iter();
            let rows = value(&former[0])
                .and_then(|all| inner.try_fold(all, |all, it| Some(all / value(it)?)));
            if instance[id].extents == *shaped {
                instance[id].extents[0] = rows.map(|rows| Integer::from(rows).into_expr());
            }
        }
    }

    /// Makes those arrays flat again that still have their rows in `kernel`, which is a rewrite of
    /// the one that they were recovered in.
    pub fn flatten(&self, kernel: &mut Kernel) {
        let names = kernel.clone();
        for (&id, [former, shaped]) in
            self.0.iter().filter(|(id, [_, shaped])| names[**id].extents == *shaped)
        {
            let (added, mut body) = (shaped.len() - former.len(), std::mem::take(&mut kernel.body));
            Known::new(&names).rewrite(&mut body, &mut |known, part| {
                let Some(place) =
                    part.place_mut().filter(|it| it.variable == id && it.subscripts.len() > added)
                else {
                    return false;
                };
                // An address that C could hold before still fits in the type of its parts.
                let integer = |expr: &Expr| {
                    Integer::new(expr.clone(), Interval { low: known.range(expr).low, high: None })
                };
                let mut address = integer(&place.subscripts[0]);
                for (index, extent) in
                    place.subscripts[1..=added].iter().zip(shaped[1..].iter().flatten())
                {
                    address = address.product(integer(extent)).plus(integer(index));
                }
                place.subscripts.splice(..=added, [address.into_expr()]);
                true
            });
            (kernel.body, kernel[id].extents) = (body, former.clone());
        }
    }
}
