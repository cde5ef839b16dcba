//! Closed formulas in some sizes, and their text.

use crate::integer::{add, floor_div};
use crate::{Affine, Atom, Interval, Polyhedron, Polynomial, Result};

/// A value that counts where its guard holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Candidate {
    pub guard: Polyhedron,
    pub value: Polynomial,
}

/// A sum of maxima of guarded quasi-polynomials, which holds from some least sizes on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Formula {
    least: Vec<i128>,
    /// No maximum is negative, so a candidate that does not apply may count as zero.
    maxima: Vec<Vec<Candidate>>,
}

impl Formula {
    pub(crate) fn new(least: Vec<i128>, candidates: Vec<Candidate>) -> Self {
        Self { least, maxima: vec![candidates] }
    }

    /// For each size, the least value for which it holds.
    pub fn least_sizes(&self) -> &[i128] {
        &self.least
    }

    /// Adds `other * factor`, for a factor that is not negative. The sum holds where both do.
    pub fn add_times(&mut self, other: &Self, factor: i128) -> Result<()> {
        self.narrow(&other.least);
        for maximum in &other.maxima {
            let mut scaled = maximum.clone();
            for candidate in &mut scaled {
                candidate.value = Polynomial::default().plus_times(&candidate.value, factor)?;
            }
            self.maxima.push(scaled);
        }
        Ok(())
    }

    /// Whether both are written alike. If so, it is narrowed to the sizes for which both hold.
    pub fn agree_with(&mut self, other: &Self) -> bool {
        let is_alike = self.maxima == other.maxima;
        if is_alike {
            self.narrow(&other.least);
        }
        is_alike
    }

    fn narrow(&mut self, least: &[i128]) {
        self.least.resize(self.least.len().max(least.len()), 1);
        self.least.iter_mut().zip(least).for_each(|(own, &other)| *own = other.max(*own));
    }

    /// Its value at `sizes`.
    pub fn evaluate(&self, sizes: &[i128]) -> Result<i128> {
        self.maxima.iter().try_fold(0, |sum, candidates| {
            let mut greatest = 0;
            for Candidate { guard, value } in candidates {
                if guard.contains(sizes)? {
                    let numerator = Polynomial::default().plus_times(value, value.denominator())?;
                    greatest =
                        greatest.max(floor_div(numerator.evaluate(sizes)?, value.denominator()));
                }
            }
            add(sum, greatest)
        })
    }
}

/// Writes formulas and conditions as C integer expressions, for sizes that are positive.
#[derive(Clone, Copy, Debug)]
pub struct Notation<'a> {
    /// The name of each size.
    pub names: &'a [String],
    /// Whether to write `max(a, b)`, which is shorter but is not C.
    pub with_max: bool,
}

impl Notation<'_> {
    /// The text of `formula`.
    pub fn formula(self, formula: &Formula) -> Result<String> {
        let (mut plain, mut maxima) = (Polynomial::default(), Vec::new());
        for candidates in &formula.maxima {
            let common = common_part(candidates)?;
            plain = plain.plus_times(&common, 1)?;
            let rest = |own: &Candidate| {
                Ok(self.candidate(&own.guard, &own.value.plus_times(&common, -1)?))
            };
            let rests: Vec<_> = candidates.iter().map(rest).collect::<Result<_>>()?;
            maxima.extend(Some(rests).filter(|rests| rests != &["0"]));
        }
        let mut parts = Vec::from_iter(
            (!plain.is_zero() || maxima.is_empty()).then(|| self.polynomial(&plain)),
        );
        parts.extend(maxima.iter().map(|operands| self.maximum(operands)));
        Ok(parts.join(" + "))
    }

    /// The text of the condition that a point is in `polyhedron`.
    pub fn condition(self, polyhedron: &Polyhedron) -> String {
        let tests = polyhedron.constraints().flat_map(|(form, range)| {
            let ends = match range.single() {
                Some(value) => [Some(("==", value)), None],
                None => [range.low.map(|low| (">=", low)), range.high.map(|high| ("<=", high))],
            };
            ends.into_iter()
                .flatten()
                .map(move |(op, end)| format!("{} {op} {end}", self.polynomial(&form.into())))
        });
        let tests: Vec<_> = tests.collect();
        if tests.is_empty() { "1".to_owned() } else { tests.join(" && ") }
    }

    fn candidate(self, guard: &Polyhedron, value: &Polynomial) -> String {
        match guard.constraints().next() {
            None => self.polynomial(value),
            Some(_) => format!("({} ? {} : 0)", self.condition(guard), self.polynomial(value)),
        }
    }

    fn maximum(self, operands: &[String]) -> String {
        match operands {
            [] => "0".to_owned(),
            [only] => only.clone(),
            _ if self.with_max => format!("max({})", operands.join(", ")),
            [first, rest @ ..] => {
                let tests: Vec<_> =
                    rest.iter().map(|other| format!("{first} >= {other}")).collect();
                format!("({} ? {first} : {})", tests.join(" && "), self.maximum(rest))
            }
        }
    }

    fn polynomial(self, polynomial: &Polynomial) -> String {
        let mut terms: Vec<_> = polynomial.terms().collect();
        terms.sort_by_key(|(monomial, coefficient)| {
            (std::cmp::Reverse(monomial.len()), *coefficient < 0)
        });
        let mut text = String::new();
        for (monomial, coefficient) in &terms {
            let size = (coefficient.abs() != 1 || monomial.is_empty())
                .then(|| coefficient.abs().to_string());
            let factors: Vec<_> =
                size.into_iter().chain(monomial.iter().map(|atom| self.atom(atom))).collect();
            text += [["", "-"], [" + ", " - "]][usize::from(!text.is_empty())]
                [usize::from(*coefficient < 0)];
            text += &factors.join(" * ");
        }
        match (terms.len(), polynomial.denominator()) {
            (0, _) => "0".to_owned(),
            (_, 1) => text,
            (_, denominator) => format!("({text}) / {denominator}"),
        }
    }

    /// C's quotient is rounded towards zero, so a dividend that may be negative is corrected.
    fn atom(self, atom: &Atom) -> String {
        let floor = match atom {
            Atom::Var(var) => return self.names.get(var.0).cloned().unwrap_or_default(),
            Atom::Floor(floor) => floor,
        };
        let (dividend, by) = (self.polynomial(&floor.numerator().into()), floor.denominator());
        if floor.numerator().interval(&|_| Interval::at_least(1)).low < Some(0) {
            format!("(({dividend} - (({dividend}) % {by} + {by}) % {by}) / {by})")
        } else if dividend.contains(' ') {
            format!("(({dividend}) / {by})")
        } else {
            format!("({dividend} / {by})")
        }
    }
}

/// What can be taken out of the maximum of `candidates`, with no fraction left behind.
fn common_part(candidates: &[Candidate]) -> Result<Polynomial> {
    match candidates {
        _ if candidates.iter().any(|own| own.guard.constraints().next().is_some()) => {
            return Ok(Polynomial::default());
        }
        [only] => return Ok(only.value.clone()),
        _ => {}
    }
    let mut common = Polynomial::default();
    for (monomial, _) in candidates.iter().take(1).flat_map(|first| first.value.terms()) {
        let whole = |own: &Candidate| {
            let coefficient =
                own.value.terms().find(|term| term.0 == monomial).map_or(0, |term| term.1);
            (coefficient / own.value.denominator()).max(0)
        };
        let mut product = Polynomial::constant(candidates.iter().map(whole).min().unwrap_or(0));
        for atom in monomial {
            product = product.times(&Polynomial::from(&Affine::from(atom.clone())))?;
        }
        common = common.plus_times(&product, 1)?;
    }
    Ok(common)
}
