//! The subscripts of rings. The slot of a row is found outside each loop that does not change it.

use std::collections::BTreeMap;

use highwater_math::Interval;
use highwater_model::{
    BinaryOp, ControlId, Expr, ExprKind, Integer, Kernel, Known, Statement, StatementKind, Sum,
    VariableId,
};

use crate::axes::Axes;
use crate::{Buffer, nest};

/// The dimension and the length of each ring.
pub struct Rings(BTreeMap<VariableId, (usize, i128)>);

/// A loop around the place that is being addressed, or the stage's row.
#[derive(Default)]
struct Level {
    iterator: Option<(ControlId, Interval)>,
    /// The values that its body starts by finding, each with its control scalar.
    found: Vec<(Expr, ControlId, Integer)>,
}

struct Addresser<'a> {
    rings: &'a Rings,
    kernel: &'a mut Kernel,
    levels: Vec<Level>,
}

impl Rings {
    pub fn new(axes: &Axes<'_>, buffers: &[Buffer]) -> Self {
        let ring = |buffer: &Buffer| {
            Some((buffer.variable, (*axes.dimensions.get(&buffer.variable)?, buffer.rows? as i128)))
        };
        Self(buffers.iter().filter_map(ring).collect())
    }

    /// Sends the accesses of `body` to the rings. `row` is the iterator of its axis.
    pub fn address(
        &self,
        kernel: &mut Kernel,
        body: &mut Vec<Statement>,
        row: Option<(ControlId, Interval)>,
    ) {
        if !self.0.is_empty() {
            Addresser { rings: self, kernel, levels: Vec::new() }.level(body, row);
        }
    }
}

impl Addresser<'_> {
    /// What the loops alone show. A guard is of no use to a value that is found before it.
    fn known(&self) -> Known<'_> {
        let iterators = self.levels.iter().filter_map(|level| level.iterator);
        iterators.fold(Known::new(self.kernel), |known, (id, range)| known.with(id, range))
    }

    fn level(&mut self, body: &mut Vec<Statement>, iterator: Option<(ControlId, Interval)>) {
        self.levels.push(Level { iterator, found: Vec::new() });
        self.list(body);
        let found = self.levels.pop().unwrap_or_default().found;
        body.splice(
            ..0,
            found.into_iter().map(|(value, id, _)| nest::new(StatementKind::Set(id, value))),
        );
    }

    fn list(&mut self, body: &mut [Statement]) {
        for statement in body {
            match &mut statement.kind {
                StatementKind::For(header) => {
                    let range = self.known().inside(header).iterator(header.iterator);
                    self.level(&mut header.body, Some((header.iterator, range)));
                    continue;
                }
                StatementKind::Operation(expr)
                | StatementKind::If { condition: expr, .. }
                | StatementKind::While { condition: expr, .. } => {
                    expr.rewrite(&mut |part| self.access(part));
                }
                _ => {}
            }
            statement.bodies_mut().into_iter().for_each(|inner| self.list(inner));
        }
    }

    fn access(&mut self, access: &mut Expr) -> bool {
        let Some(place) = access.place_mut() else { return false };
        let (ring, mut changed) = (self.rings.0.get(&place.variable).copied(), false);
        let name =
            self.kernel[place.variable].name.rsplit('.').next().unwrap_or_default().to_owned();
        for (dimension, index) in place.subscripts.iter_mut().enumerate() {
            let has_cases = index.any(&mut |part| matches!(part.kind, ExprKind::Select(..)));
            let new = match (ring.filter(|ring| ring.0 == dimension), self.level_of(index)) {
                (Some((_, 1)), _) => continue,
                (Some((_, length)), Some(level)) => self.slot(index, length, level, &name),
                // A subscript that is within its array is not negative.
                (Some((_, length)), None) => {
                    Integer::new(index.clone(), Interval::at_least(0)).modulo(length)
                }
                (None, Some(level)) if has_cases && index.spelling.is_none() => {
                    let value = Integer::new(index.clone(), self.known().range(index));
                    self.named(value, level, "index")
                }
                _ => continue,
            };
            (*index, changed) = (new.into_expr(), true);
        }
        if let Some((dimension, 1)) = ring {
            place.subscripts.remove(dimension);
        }
        changed || ring.is_some()
    }

    /// The innermost level that `index` changes in, if it can be found there whatever guards say.
    fn level_of(&self, index: &Expr) -> Option<usize> {
        let mut level = Some(0);
        index.walk(&mut |part| match &part.kind {
            ExprKind::Control(id) => {
                let position =
                    self.levels.iter().rposition(|it| it.iterator.is_some_and(|it| it.0 == *id));
                level = level.zip(position).map(|(known, position)| known.max(position));
            }
            ExprKind::Binary(
                BinaryOp::Divide | BinaryOp::Remainder | BinaryOp::ShiftLeft | BinaryOp::ShiftRight,
                _,
                right,
            ) if right.constant(self.kernel).is_none() => level = None,
            ExprKind::Load(_) => level = None,
            _ => {}
        });
        let is_small =
            |part: &Expr| Interval::new(-(1 << 30), 1 << 30).contains(self.known().range(part));
        level.filter(|_| index.is_control(self.kernel) && is_small(index))
    }

    /// `value` as a control scalar that the body at `level` starts by setting.
    fn named(&mut self, value: Integer, level: usize, name: &str) -> Integer {
        let expr = value.clone().into_expr();
        if matches!(expr.kind, ExprKind::Int(_) | ExprKind::Control(_)) {
            return value;
        }
        if let Some((.., known)) = self.levels[level].found.iter().find(|it| it.0.same_as(&expr)) {
            return known.clone();
        }
        let (id, named) = nest::add_control(self.kernel, name, value.range());
        let expr = if expr.ty == named.ty() { expr } else { value.into_type(named.ty()) };
        self.levels[level].found.push((expr, id, named.clone()));
        named
    }

    fn slot(&mut self, index: &Expr, length: i128, level: usize, array: &str) -> Integer {
        let (known, name) = (self.known(), format!("{array}_row"));
        let sum = known.linear(index);
        let whole = sum.as_ref().map_or_else(
            || Integer::new(index.clone(), known.range(index)),
            |sum| known.integer(sum),
        );
        // In a window, the slot is that of its first row plus less than one turn, which needs no division.
        let window = sum.filter(|_| level > 0 && length.count_ones() > 1).and_then(|sum| {
            let (mut outer, mut inner) = (Sum::default(), Sum::default());
            (outer.terms, inner.terms) =
                sum.terms.iter().partition(|term| self.level_of(term.0) == Some(0));
            let (low, high) = known.range_of_sum(&inner).ends()?;
            (outer.constant, inner.constant) = (sum.constant + low, -low);
            (high - low <= length).then(|| (known.integer(&outer), known.integer(&inner)))
        });
        let value = match window {
            Some((first, within)) => {
                let place =
                    self.named(first.modulo(length), 0, &format!("{array}_top")).plus(within);
                let wrapped = place.clone().minus(length.into());
                place.clone().compare(BinaryOp::Less, length.into()).select(place, wrapped)
            }
            None => whole.modulo(length),
        };
        self.named(value.within(Interval::new(0, length - 1)), level, &name)
    }
}
