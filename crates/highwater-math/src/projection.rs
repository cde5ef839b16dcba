//! Bounds on a form over a polyhedron, by Fourier-Motzkin elimination.
//!
//! Each floor is a variable of its own, tied to its numerator by two inequalities. Every derived
//! inequality is divided by the gcd of its coefficients and rounded, which holds at all integer
//! points. An inequality that overflows, or that is one too many, is dropped. So the result
//! holds every value, and may hold more.

use crate::integer::{add, floor_div, gcd, mul};
use crate::polyhedron::Row;
use crate::{Affine, Atom, Interval};

/// Elimination can square the number of inequalities in each step.
const MAX_INEQUALITIES: usize = 160;

pub(crate) fn range_over(rows: &[Row], objective: &Affine) -> Option<Interval> {
    let is_variable = |form: &Affine| form.terms.len() == 1 && !form.has_floor();
    if !objective.has_floor() && rows.iter().all(|row| is_variable(&row.form)) {
        return Some(objective.interval(&|var| {
            let row = rows.iter().find(|row| row.form.coefficient(var) != 0);
            row.map_or_else(Interval::default, |row| row.range)
        }));
    }
    let mut system = System::new(rows, objective);
    while let Some(column) = system.cheapest_column() {
        system = system.eliminate(column);
    }
    system.objective_range()
}

/// Inequalities `row . (atoms, objective, 1) >= 0`, one after the other in `cells`.
struct System {
    width: usize,
    cells: Vec<i128>,
    contradiction: bool,
}

impl System {
    fn new(rows: &[Row], objective: &Affine) -> Self {
        let mut atoms: Vec<&Atom> = Vec::with_capacity(8);
        for form in rows.iter().map(|row| &row.form).chain([objective]) {
            form.visit_atoms(&mut |atom| {
                if !atoms.contains(&atom) {
                    atoms.push(atom);
                }
            });
        }
        let width = atoms.len() + 2;
        let cells = Vec::with_capacity(width * 2 * (rows.len() + 2));
        let mut system = Self { width, cells, contradiction: false };
        for row in rows {
            system.push_range(&atoms, &row.form, None, row.range);
        }
        for (column, atom) in atoms.iter().enumerate() {
            if let Atom::Floor(floor) = atom {
                let quotient = Some((column, -floor.denominator()));
                let remainder = Interval::new(0, floor.denominator() - 1);
                system.push_range(&atoms, floor.numerator(), quotient, remainder);
            }
        }
        system.push_range(&atoms, objective, Some((atoms.len(), -1)), Interval::new(0, 0));
        system
    }

    /// Adds that `form` plus an `extra` multiple of one column lies in `range`.
    fn push_range(
        &mut self,
        atoms: &[&Atom],
        form: &Affine,
        extra: Option<(usize, i128)>,
        range: Interval,
    ) {
        for (end, sign) in [(range.low, 1), (range.high, -1)] {
            let Some(constant) = end.and_then(|end| add(form.constant, -end).ok()) else {
                continue;
            };
            let start = self.cells.len();
            self.cells.resize(start + self.width, 0);
            let columns = form.terms.iter().filter_map(|(atom, coefficient)| {
                Some((atoms.iter().position(|known| *known == atom)?, *coefficient))
            });
            for (column, value) in columns.chain(extra).chain([(self.width - 1, constant)]) {
                self.cells[start + column] = sign * value;
            }
            self.settle_last();
        }
    }

    /// Tightens the last inequality, and drops it unless it says something new.
    fn settle_last(&mut self) {
        let (start, constant) = (self.cells.len() - self.width, self.width - 1);
        let (earlier, row) = self.cells.split_at_mut(start);
        let common = row[..constant].iter().fold(0, |common, &value| gcd(common, value));
        if common > 1 {
            row.iter_mut().for_each(|value| *value = floor_div(*value, common));
        }
        let mut earlier_rows = earlier.chunks_exact_mut(self.width);
        if common == 0 {
            self.contradiction |= row[constant] < 0;
        } else if let Some(twin) = earlier_rows.find(|twin| twin[..constant] == row[..constant]) {
            twin[constant] = twin[constant].min(row[constant]);
        } else if start < MAX_INEQUALITIES * self.width {
            return;
        }
        self.cells.truncate(start);
    }

    fn rows(&self) -> impl Iterator<Item = &[i128]> {
        self.cells.chunks_exact(self.width)
    }

    /// The atom to eliminate next: one that loses no integer precision, and adds fewest rows.
    fn cheapest_column(&self) -> Option<usize> {
        let cost = |column: usize| {
            let (mut counts, mut rounded) = ([0_isize; 2], [false; 2]);
            for value in self.rows().map(|row| row[column]).filter(|&value| value != 0) {
                counts[usize::from(value > 0)] += 1;
                rounded[usize::from(value > 0)] |= value.abs() > 1;
            }
            let growth = counts[0] * counts[1] - counts[0] - counts[1];
            (counts != [0, 0]).then_some((rounded == [true; 2], growth, column))
        };
        let cheapest = (0..self.width - 2).filter_map(cost).min();
        cheapest.filter(|_| !self.contradiction).map(|(.., column)| column)
    }

    fn eliminate(&self, column: usize) -> Self {
        let mut cells = Vec::with_capacity(self.cells.len() + 4 * self.width);
        self.rows().filter(|row| row[column] == 0).for_each(|row| cells.extend_from_slice(row));
        let mut next = Self { cells, ..*self };
        for lower in self.rows().filter(|row| row[column] > 0) {
            for upper in self.rows().filter(|row| row[column] < 0) {
                let start = next.cells.len();
                next.cells.extend(lower.iter().zip(upper).map_while(|(&a, &b)| {
                    add(mul(a, -upper[column]).ok()?, mul(b, lower[column]).ok()?).ok()
                }));
                if next.cells.len() == start + self.width {
                    next.settle_last();
                } else {
                    next.cells.truncate(start);
                }
            }
        }
        next
    }

    fn objective_range(&self) -> Option<Interval> {
        if self.contradiction {
            return None;
        }
        let range = self.rows().fold(Interval::default(), |range, row| {
            let (coefficient, constant) = (row[self.width - 2], row[self.width - 1]);
            range.intersect(if coefficient > 0 {
                Interval::at_least(-constant)
            } else {
                Interval::at_most(constant)
            })
        });
        (!range.is_empty()).then_some(range)
    }
}
