//! The kernel with load, compute and store phases.

mod cases;
mod parallel;
mod phases;
mod processes;
mod tables;
mod transfers;

use std::collections::{BTreeMap, BTreeSet};

use highwater_math::{Interval, Var};
use highwater_model::pragma::{Family, Pragma};
use highwater_model::{
    BinaryOp, BlockId, Control, ControlId, Expr, ExprKind, ForLoop, Integer, Kernel, Place,
    Refusal, Scope, Span, Statement, StatementKind, Variable, VariableId,
};
use phases::Tile;

use crate::formulas::{cells, greatest, size_value};
use crate::{SymbolicTiling, Tiler};

/// What a size that is a macro is, unless the compiler's flags say otherwise.
const DEFAULT_SIZE: i128 = 16;

/// The hooks, with what they do unless the user defines them.
const HOOKS: [(&str, &str); 4] = [
    (
        "HIGHWATER_LOAD",
        "(local, memory, count) do { int at_; for (at_ = 0; at_ < (count); at_++) (local)[at_] = (memory)[at_]; } while (0)",
    ),
    (
        "HIGHWATER_STORE",
        "(memory, local, count) do { int at_; for (at_ = 0; at_ < (count); at_++) (memory)[at_] = (local)[at_]; } while (0)",
    ),
    ("HIGHWATER_FENCE", "() ((void)0)"),
    ("HIGHWATER_WAIT", "() ((void)0)"),
];

/// Where one band keeps the elements of an array.
#[derive(Clone)]
struct Local {
    buffer: VariableId,
    moduli: Vec<Integer>,
    bounds: Vec<Interval>,
    /// Whether the buffer has one dimension, since bands give it different shapes.
    is_flat: bool,
}

impl Local {
    /// The coordinate of a subscript of `dimension`.
    fn coordinate(&self, dimension: usize, index: Integer) -> Integer {
        let (modulus, index) = (&self.moduli[dimension], index.within(self.bounds[dimension]));
        match (modulus.range().single(), self.bounds[dimension].low) {
            (Some(1), _) => 0.into(),
            (Some(modulus), _) => index.modulo(modulus),
            (None, Some(low @ ..0)) => index.minus(low.into()).remainder(modulus.clone()),
            (None, _) => index.remainder(modulus.clone()),
        }
    }

    fn cell(&self, coordinates: Vec<Integer>) -> Place {
        let join = |outer: Integer, (inner, modulus): (Integer, &Integer)| {
            if outer.range().single() == Some(0) {
                inner
            } else {
                outer.product(modulus.clone()).plus(inner)
            }
        };
        let subscripts = if self.is_flat {
            vec![coordinates.into_iter().zip(&self.moduli).fold(0.into(), join)]
        } else {
            coordinates
        };
        Place::new(
            self.buffer,
            subscripts.into_iter().map(Integer::into_expr).collect(),
            Span::default(),
        )
    }
}

fn statement(kind: StatementKind) -> Statement {
    Statement::new(kind, Span::default())
}

/// A new control scalar, and its value as C.
fn add_control(kernel: &mut Kernel, name: &str, range: Interval) -> (ControlId, Integer) {
    let (id, ty) = (ControlId(kernel.controls.len()), Integer::type_for(range));
    kernel.controls.push(Control::new(name, ty));
    (id, Integer::new(Expr::new(ExprKind::Control(id), ty, Span::default()), range))
}

/// Adds to `before` a statement that sets a new control scalar to `value`, and returns the scalar.
fn named(kernel: &mut Kernel, name: &str, value: Integer, before: &mut Vec<Statement>) -> Integer {
    let (id, scalar) = add_control(kernel, name, value.range());
    before.push(statement(StatementKind::Set(id, value.into_type(kernel[id].ty))));
    scalar
}

fn define(kernel: &mut Kernel, name: &str, rest: &str) {
    kernel.surroundings.directives.extend([
        format!("#ifndef {name}"),
        format!("#define {name}{rest}"),
        "#endif".to_owned(),
    ]);
}

impl Tiler<'_> {
    /// The kernel, tiled with `sizes`. Those of its own sizes that have a value are pinned.
    pub fn rewrite(&self, sizes: &[i128]) -> Result<Kernel, Refusal> {
        let moduli = self.all_moduli(sizes)?;
        self.assemble(
            self.kernel().clone(),
            &Vec::from_iter(sizes.iter().map(|&size| size.into())),
            &moduli,
        )
    }

    /// The bytes of all buffers, in terms of the kernel's sizes that have a range.
    pub fn bytes_formula(&self, sizes: &[i128]) -> Result<Expr, Refusal> {
        let moduli = self.all_moduli(sizes)?;
        let bytes = self.buffered().into_iter().map(|slot| {
            let each = self
                .arrays
                .iter()
                .flatten()
                .zip(moduli.iter().flatten())
                .filter(|it| it.0.slot() == slot);
            (greatest(each.map(|it| cells(it.1))), self.kernel()[slot.0].ty.bytes().into())
        });
        Ok(Integer::sum(bytes, 0).into_expr())
    }

    /// For each band, the moduli of each of its arrays.
    fn all_moduli(&self, sizes: &[i128]) -> Result<Vec<Vec<Vec<Integer>>>, Refusal> {
        self.require_sizes(sizes)?;
        let (kernel, values) = (self.kernel(), self.program.parameter_values());
        let moduli = |sets: &crate::sets::ArraySets<'_>| {
            self.program.context().renew_work();
            if values.is_empty() {
                return Ok(sets.moduli(sizes)?.into_iter().map(Integer::from).collect());
            }
            let forms = sets.modulus_formulas(sizes)?;
            let mut sizes = self.program.parameters().iter().enumerate();
            match sizes.find(|&(at, &size)| {
                !kernel[size].compile_time && forms.iter().any(|it| it.uses(Var(at)))
            }) {
                Some((_, &size)) => {
                    Err(Refusal::needs_maximum(&kernel[sets.variable], &kernel[size]))
                }
                None => Ok(forms
                    .iter()
                    .map(|form| Integer::from_form(form, &|var| values[var.0].clone()))
                    .collect()),
            }
        };
        self.arrays.iter().map(|band| band.iter().map(moduli).collect()).collect()
    }

    /// The kernel, tiled with sizes that are macros.
    pub fn rewrite_symbolically(&self, tiling: &SymbolicTiling) -> Result<Kernel, Refusal> {
        let mut kernel = tiling.kernel.clone();
        for name in
            BTreeSet::from_iter(&tiling.sizes).into_iter().map(|&size| &tiling.kernel[size].name)
        {
            define(&mut kernel, name, &format!(" {DEFAULT_SIZE}"));
            let check = [
                format!("#if {name} < 1"),
                format!("#error {name} must be at least 1"),
                "#endif".to_owned(),
            ];
            kernel.surroundings.directives.extend(check);
        }
        self.assemble(
            kernel,
            &tiling.sizes.iter().copied().map(size_value).collect::<Vec<_>>(),
            &tiling.moduli,
        )
    }

    fn assemble(
        &self,
        mut kernel: Kernel,
        sizes: &[Integer],
        moduli: &[Vec<Vec<Integer>>],
    ) -> Result<Kernel, Refusal> {
        let hooks = HOOKS.iter().filter(|_| !self.options.processes);
        hooks.for_each(|(name, rest)| define(&mut kernel, name, rest));
        let is_passive = |statement: &Statement| match self.kernel().pragma(statement) {
            Some(pragma) if pragma.family == Family::Hls => {
                !pragma.is_dataflow() && !pragma.speaks_of_dependences()
            }
            Some(pragma) => pragma.sets_arithmetic() || pragma.has(&["threadprivate"]),
            None => matches!(statement.kind, StatementKind::Declare(_)),
        };
        let mut body: Vec<_> =
            std::mem::take(&mut kernel.body).into_iter().filter(is_passive).collect();
        let mut buffers = BTreeMap::new();
        for slot @ (variable, _) in self.buffered() {
            let each = self
                .arrays
                .iter()
                .flatten()
                .zip(moduli.iter().flatten())
                .filter(|(sets, _)| sets.slot() == slot);
            let shapes: Vec<_> = each.map(|(_, moduli)| moduli).collect();
            let extents = if let [only] = shapes[..] {
                only.clone()
            } else {
                vec![greatest(shapes.iter().map(|moduli| cells(moduli)))]
            };
            let extents = extents.into_iter().map(|extent| Some(extent.into_expr())).collect();
            let mut buffer = Variable::new(
                kernel.fresh_name(&format!("{}_tile", kernel[variable].name)),
                kernel[variable].ty,
                extents,
                Scope::Local,
            );
            buffer.type_name.clone_from(&kernel[variable].type_name);
            buffer.attributes = kernel[variable].attributes.of_elements();
            buffers.insert(slot, (VariableId(kernel.variables.len()), shapes.len() > 1));
            body.push(statement(StatementKind::Declare(VariableId(kernel.variables.len()))));
            kernel.variables.push(buffer);
        }
        for ((band, arrays), moduli) in self
            .bands
            .iter()
            .zip(&self.arrays)
            .zip(moduli)
            .filter(|((band, _), _)| !band.items.is_empty())
        {
            let local = |(sets, moduli): (&crate::sets::ArraySets<'_>, &Vec<Integer>)| {
                let (buffer, is_flat) = buffers[&sets.slot()];
                (
                    sets.slot(),
                    Local { buffer, moduli: moduli.clone(), bounds: sets.bounds.clone(), is_flat },
                )
            };
            let sizes = &band.sizes(sizes);
            let mut tile = Tile {
                program: &self.program,
                band,
                arrays,
                locals: arrays.iter().zip(moduli).map(local).collect(),
                sizes,
                origins: self.program.parameter_values(),
                parallel: if self.options.parallel { self.parallel_dimension(band)? } else { None },
                phase: None,
                fifos: Default::default(),
            };
            body.extend(self.scan(&mut kernel, &mut tile)?);
        }
        kernel.body = body;
        self.shapes.flatten(&mut kernel);
        self.program.restore_iterators(&mut kernel);
        kernel.pin_sizes();
        kernel.validate_rewritten()?;
        Ok(kernel)
    }

    /// The loops over the tiles of a band, from the first dimension that has no origin yet.
    fn scan(
        &self,
        kernel: &mut Kernel,
        tile: &mut Tile<'_, '_>,
    ) -> Result<Vec<Statement>, Refusal> {
        let dimension = tile.origins.len();
        let is_strip = dimension + 1 == tile.band.depth && !tile.arrays.is_empty();
        if self.options.processes && is_strip && tile.phase.is_none() {
            let region = StatementKind::Block(BlockId(usize::MAX - 2), self.region(kernel, tile)?);
            return Ok(vec![statement(region)]);
        }
        let Some((size, (low, high))) = tile
            .sizes
            .get(dimension)
            .cloned()
            .zip(tile.band.ranges.get(dimension).and_then(|range| range.ends()))
        else {
            return tile.phases(kernel, self.options.double_buffer);
        };
        // A step before a strip starts its first loads, and one after it makes its last stores.
        let spare = i128::from(self.options.double_buffer && dimension + 1 == tile.band.depth);
        let (name, span) =
            (format!("tile{}", dimension + 1 - tile.band.named.len()), Span::default());
        let (header, mut body) = match size.range().single() {
            Some(size) => {
                let (first, last) = ((low.div_euclid(size) - spare) * size, high + spare * size);
                let (id, origin) = add_control(kernel, &name, Interval::new(first, last + size));
                let (mut start, mut end) = (Integer::from(first), Integer::from(last + 1));
                if !tile.band.named.is_empty() {
                    let [low, high] =
                        [-1, 1].map(|sign| tile.band.end(tile.program, dimension, sign));
                    let forms = [
                        low?.floor_div(size)?.offset(-spare)?.times(size)?,
                        high?.offset(spare * size + 1)?,
                    ];
                    let [earliest, latest] = forms
                        .map(|form| Integer::from_form(&form, &|var| tile.origins[var.0].clone()));
                    // A bound may lie beyond the times of any size, for which the origin's range is too narrow.
                    start = if earliest.range().low < Some(first) {
                        earliest.max(start)
                    } else {
                        earliest
                    };
                    end =
                        if latest.range().high > Some(last + 1) { latest.min(end) } else { latest };
                }
                let goes_on = origin.clone().compare(BinaryOp::Less, end);
                tile.origins.push(origin.within(Interval::new(first, last)));
                (
                    ForLoop::new(
                        id,
                        start.into_type(kernel[id].ty),
                        goes_on.into_expr(),
                        size,
                        Vec::new(),
                    ),
                    Vec::new(),
                )
            }
            None => {
                let quotient = |dividend: Integer| {
                    let kind = ExprKind::Binary(
                        BinaryOp::Divide,
                        Box::new(dividend.clone().into_expr()),
                        Box::new(size.clone().into_type(dividend.ty())),
                    );
                    Integer::new(Expr::new(kind, dividend.ty(), span), Interval::at_least(0))
                };
                let first = if low < 0 {
                    quotient(size.clone().plus((-low - 1).into())).times(-1)
                } else {
                    0.into()
                }
                .minus(spare.into());
                let (id, number) = add_control(
                    kernel,
                    &format!("{name}_number"),
                    Interval::new(low.min(0) - spare, high.max(0) + 1 + spare),
                );
                let goes_on = number
                    .clone()
                    .compare(BinaryOp::LessEqual, quotient(high.max(0).into()).plus(spare.into()));
                let least = (low >= 0 && spare == 0).then_some(0);
                let (start, origin) = add_control(
                    kernel,
                    &name,
                    Interval { low: least, high: (spare == 0).then_some(high.max(0)) },
                );
                tile.origins.push(origin);
                let set = statement(StatementKind::Set(
                    start,
                    number.product(size).into_type(kernel[start].ty),
                ));
                (
                    ForLoop::new(
                        id,
                        first.into_type(kernel[id].ty),
                        goes_on.into_expr(),
                        1,
                        Vec::new(),
                    ),
                    vec![set],
                )
            }
        };
        body.extend(self.scan(kernel, tile)?);
        let (mut header, is_parallel) = (header, tile.parallel == Some(dimension));
        header.body = if is_parallel { self.with_private_copies(kernel, tile, body) } else { body };
        header.parallel = is_parallel;
        let pragma = is_parallel.then(|| Pragma::parse("omp parallel for").into_statement(span));
        Ok(pragma.into_iter().chain([statement(StatementKind::For(Box::new(header)))]).collect())
    }
}
