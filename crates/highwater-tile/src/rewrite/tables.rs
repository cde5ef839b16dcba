//! Transfers from a constant table, as a DMA engine takes them, where loops would need dozens of nests.

use highwater_math::{Affine, Interval, Var};
use highwater_model::{
    BinaryOp, Expr, ExprKind, ForLoop, Integer, Kernel, Place, Refusal, Scope, Span, Statement,
    StatementKind, Type, Variable, VariableId,
};

use super::phases::Tile;
use super::transfers::{Transfers, is_contiguous};
use super::{add_control, named, statement};
use crate::listing::are_tangled;
use crate::sets::ArraySets;

/// A table may have so many transfers, and be for so many tiles.
const MAX_ROWS: usize = 2048;

/// A read-only array of the rewritten kernel.
struct Table {
    id: VariableId,
    /// The values in each column.
    ranges: Vec<Interval>,
}

impl Table {
    /// `values` are rows of `width`. With a width of 1 the table has one dimension.
    fn new(kernel: &mut Kernel, name: &str, values: Vec<i128>, width: usize) -> Self {
        let column =
            |at: usize| values.iter().skip(at).step_by(width).map(|&it| Interval::new(it, it));
        let ranges = Vec::from_iter((0..width).filter_map(|at| column(at).reduce(Interval::hull)));
        let narrow =
            [(8, false), (16, true), (32, true)].map(|(bits, signed)| Type::Int { bits, signed });
        let fits = |ty: &Type| {
            ty.range().is_some_and(|(low, high)| {
                ranges.iter().all(|&it| Interval::new(low, high).contains(it))
            })
        };
        let ty = narrow.into_iter().find(fits).unwrap_or(Type::Int { bits: 64, signed: true });
        let extents = [values.len() / width].into_iter().chain((width > 1).then_some(width));
        let extents =
            extents.map(|extent| Some(Integer::from(extent as i128).into_expr())).collect();
        let mut table = Variable::new(kernel.fresh_name(name), ty, extents, Scope::Local);
        (table.constant, table.set_before, table.values) = (true, true, Some(values));
        kernel.variables.push(table);
        Self { id: VariableId(kernel.variables.len() - 1), ranges }
    }

    fn entry(&self, kernel: &Kernel, row: Integer, column: usize) -> Integer {
        let subscripts =
            [row].into_iter().chain((self.ranges.len() > 1).then(|| (column as i128).into()));
        let place =
            Place::new(self.id, subscripts.map(Integer::into_expr).collect(), Span::default());
        let operand =
            Box::new(Expr::new(ExprKind::Load(place), kernel[self.id].ty, Span::default()));
        let (promoted, range) = (ExprKind::Cast { operand, written: None }, self.ranges[column]);
        Integer::new(Expr::new(promoted, Integer::type_for(range), Span::default()), range)
    }
}

impl Tile<'_, '_> {
    /// The loads or the stores of the tile that is `ahead` of this one, if a table serves better than loops.
    pub(super) fn listed_transfers(
        &self,
        kernel: &mut Kernel,
        sets: &ArraySets<'_>,
        is_store: bool,
        ahead: i128,
    ) -> Result<Option<Vec<Statement>>, Refusal> {
        let local = &self.locals[&sets.slot()];
        let (Some((sizes, modulus)), None) = (self.numbers(local), self.phase) else {
            return Ok(None);
        };
        if !sets.is_far_from_convex()? {
            let exact = sets.exact()?;
            let moved = exact.moved(is_store);
            if !are_tangled(&[&moved.wanted, &moved.elsewhere])? {
                return Ok(None);
            }
        }
        let (Some(stays), Some((number, steps))) = (sets.stays(&sizes)?, self.step_number(&sizes)?)
        else {
            return Ok(None);
        };

        // Each step's rows are the subscripts of a first element, and a count. One ends with its buffer's row.
        let (rank, joins) = (sets.bounds.len(), is_contiguous(&kernel[sets.variable]));
        let mut rows = vec![Vec::<Vec<i128>>::new(); steps];
        for stay in &stays {
            let Some(tile) = stay.transfers()[usize::from(is_store)] else { continue };
            let numbers = stay.strip.iter().copied().chain([tile - ahead]);
            let origin = Vec::from_iter(numbers.zip(&sizes).map(|(number, size)| number * size));
            let step =
                usize::try_from(number.evaluate(&origin)?).ok().and_then(|step| rows.get_mut(step));
            let step =
                step.ok_or_else(|| Refusal::internal("a transfer is in no tile", kernel.span))?;
            let (line, column) = (&stay.element[..rank - 1], stay.element[rank - 1]);
            match step.last_mut().filter(|_| joins && column % modulus != 0) {
                Some(row) if row.starts_with(line) && row[rank - 1] + row[rank] == column => {
                    row[rank] += 1
                }
                _ => step.push([stay.element, &[1]].concat()),
            }
        }
        let mut starts = vec![0];
        rows.iter().for_each(|step| starts.push(starts[starts.len() - 1] + step.len() as i128));
        match starts[steps] {
            0 => return Ok(Some(Vec::new())),
            count if count > MAX_ROWS as i128 => return Ok(None),
            _ => {}
        }

        let (array, what) =
            (kernel[sets.variable].name.clone(), if is_store { "store" } else { "load" });
        let firsts = Table::new(kernel, &format!("{array}_first_{what}"), starts, 1);
        let table =
            Table::new(kernel, &format!("{array}_{what}s"), rows.concat().concat(), rank + 1);
        let step = Integer::from_form(&number, &|var| self.origins[var.0].clone());
        let (iterator, row) = add_control(kernel, what, firsts.ranges[0]);
        let (mut body, mut subscripts) = (Vec::new(), Vec::new());
        for at in 0..rank {
            let index = table.entry(kernel, row.clone(), at);
            subscripts.push(named(kernel, &format!("x{at}"), index, &mut body));
        }
        let (column, count) = (
            local.coordinate(rank - 1, subscripts[rank - 1].clone()),
            table.entry(kernel, row.clone(), rank),
        );
        body.push(Transfers::new(kernel, sets.variable, local, is_store).call(
            &subscripts,
            column,
            count,
        ));
        let [start, end] =
            [0, 1].map(|next| firsts.entry(kernel, step.clone().plus(next.into()), 0));
        let goes_on = row.compare(BinaryOp::Less, end).into_expr();
        let header = ForLoop::new(iterator, start.into_expr(), goes_on, 1, body);
        Ok(Some(vec![statement(StatementKind::For(Box::new(header)))]))
    }

    /// How many steps of all strips come before the one at an origin, and how many there are, if few.
    fn step_number(&self, sizes: &[i128]) -> Result<Option<(Affine, usize)>, Refusal> {
        let (mut number, mut steps) = (Affine::default(), 1_i128);
        for (at, (origin, &size)) in self.origins.iter().zip(sizes).enumerate() {
            let Some((first, last)) = origin.range().ends() else { return Ok(None) };
            let count = (last - first) / size + 1;
            steps = steps.saturating_mul(count);
            if count > 1 {
                number = Affine::var(Var(at))
                    .offset(-first)?
                    .floor_div(size)?
                    .plus_times(&number, count)?;
            }
        }
        Ok(usize::try_from(steps)
            .ok()
            .filter(|&steps| steps <= MAX_ROWS)
            .map(|steps| (number, steps)))
    }
}
